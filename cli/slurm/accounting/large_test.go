package accounting

import (
	"bufio"
	"errors"
	"runtime"
	"strings"
	"testing"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
)

func TestWaitingElementsAreListedAmongTheOthers(t *testing.T) {
	d := startDaemon(t)
	d.Jobs = []*job.Job{slurmtest.WaitingArray(t, 1, "1,3-4,7"), slurmtest.WaitingArray(t, 2, "0")}
	for i, element := range slurmtest.Elements(slurmtest.WaitingArray(t, 1, "0,2,5-6,8")) {
		element.ID = job.ID(20 - i)
		d.Jobs = append(d.Jobs, element)
	}
	got := d.Run(t, "sacct --array -nP -j 2,1 -o JobID", "").Stdout
	slurmtest.Equal(t, "ids", strings.Fields(got), strings.Fields("1_0 1_1 1_2 1_3 1_4 1_5 1_6 1_7 1_8 2_0"))
}

func TestARunThatHistoryRepeatsIsReplaced(t *testing.T) {
	d := startDaemon(t)
	failed := d.Jobs[0]
	corrected := *failed
	corrected.State = job.Completed
	d.Reply(string(api.History), api.JobList{Now: slurmtest.Noon, Jobs: []*job.Job{failed, &corrected}})
	slurmtest.Equal(t, "all", d.Run(t, "sacct -XnP -j 5 -o State", "").Stdout, "COMPLETED\n")
	slurmtest.Equal(t, "failed", d.Run(t, "sacct -XnP -j 5 -s F -o State", "").Stdout, "")
}

// closedPipe fails as a pipe does whose reader has gone.
type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, errors.New("broken pipe") }

func TestElementsAreMadeOnlyAsTheyAreWritten(t *testing.T) {
	d := startDaemon(t)
	d.Jobs = []*job.Job{slurmtest.WaitingArray(t, 1, "1-1000000")}
	inv := d.Invocation(t, "sacct --array -j 1", "")
	inv.Stdout = bufio.NewWriter(closedPipe{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	slurmtest.Equal(t, "status", Sacct().Main(inv), 1)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Errorf("sacct allocated %d bytes", allocated)
	}
}

func TestHugeFormatsAreRefused(t *testing.T) {
	d := startDaemon(t)
	d.MustRefuse(t, "sacct -o "+strings.Repeat("ALL,", 100), "over 1000 columns")
	d.MustRefuse(t, "sacct -o ALL%65536", "over the limit of 1048576")
}
