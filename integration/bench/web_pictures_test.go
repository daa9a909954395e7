//go:build long

package bench

import (
	"strings"
	"testing"
)

// TestWebPagesOfABusyCluster takes the manual's pictures, if $SKERRY_SCREENSHOTS names a directory.
func TestWebPagesOfABusyCluster(t *testing.T) {
	c := startInstitute(t, 20_000, "")
	login := c.Host("login")
	c.AwaitLeader("login", 3)
	submit := func(uid int, options string) string {
		return login.As(uid).Submit("--comment=24h --wrap true " + options)
	}
	login.Reaches(submit(4001, "-J ocean-spinup -N3 --exclusive -t 6:00:00"), "RUNNING")
	submit(4002, "-J finetune-7b --gpus=a100:4 -c16 --mem=200G -t 8:00:00")
	submit(4004, "-J segment-mri --gpus=a100:2 -c8 --mem=64G -t 3:00:00")
	submit(4007, "-J notebook --gpus=l40s:1 -c4 --mem=32G -t 4:00:00")
	submit(4006, "-J assemble-wheat -w cpu04 -c24 --mem=250G -t 5:00:00")
	login.Reaches(submit(4003, "-J align -w cpu05 -c20 --mem=60G -t 1:30:00 -a 1-120%2")+"_2", "RUNNING")
	waiting := submit(4005, "-J reanalysis -N4 --exclusive -t 4:00:00")

	b := login.Browse()
	b.Visit(instituteAddress)
	b.Screenshots("cluster")
	if verdict := b.Run("document.querySelector('#verdict').innerText"); !strings.HasPrefix(verdict, "All is well") {
		t.Error(verdict)
	}
	for name, path := range map[string]string{
		"jobs": "/jobs", "usage": "/usage", "node": "/nodes/gpu01?days=7", "nodes": "/nodes", "large-array": "/jobs/1",
		"waiting": "/jobs/" + waiting, "sign-in": "/sign-in",
	} {
		b.Visit(instituteAddress + path)
		b.Reads("#notice", "")
		b.Screenshots(name)
	}

	// Any job of history is some clicks away, and so is any element of a large array.
	b.Visit(instituteAddress + "/jobs?state=ended")
	b.Click("#next")
	b.Reads("#found tr:nth-child(2) .id", "19950")
	b.Visit(instituteAddress + "/jobs/1")
	b.Click("#map .bad")
	b.Says("h1", "2 elements")
	b.Click("#map .bad")
	b.Reads("h1", "align failed")
}
