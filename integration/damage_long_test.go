//go:build long

package integration

import (
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// The last release ignores the checksums of this one, and this one must not take its changes for damage.
func TestANodeGoesBackToTheLastReleaseAndForwardAgain(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	n1 := c.Host("n1")
	released := lab.Released(t)
	for _, h := range c.Hosts() {
		c.StartDaemonAs([]string{released}, h.Name)
	}
	c.AwaitIdle()
	ids := []string{n1.Submit(countingJob)}
	for _, binary := range []string{"skerry", released, "skerry"} {
		for _, name := range []string{"n1", "n2"} {
			c.Signal(name, syscall.SIGTERM)
			c.StartDaemonAs([]string{binary}, name)
			ids = append(ids, n1.Submit("-w "+name+" "+countingJob))
			requireRanOnce(n1, ids...)
			n1.ComesToSay("skerry status", "it can take 1 failure")
		}
	}
	c.Crash("n3")
	requireRanOnce(n1, ids...)
	n1.Prints("find ../state -name '*.damaged*' -o -name '*.aside*'", "")
}

func TestStatusFailsOnceTheReserveIsUsedUp(t *testing.T) {
	t.Parallel()
	c := startOnSmallDisks(t)
	withSpace := c.Host(c.AwaitLeader("n1", 3).Leader)
	full := without(lab.Names(3), withSpace.Name)
	id := withSpace.Submit("-H " + countingJob)
	// Only cancels are still recorded, and a long name makes each one large.
	longName := strings.Repeat("x", 4000)
	sweep := withSpace.Submit("-H -a 1-4000 -J " + longName + " --wrap true")
	for _, name := range full {
		c.Host(name).Refuses("cat /dev/zero >../state/$HOSTNAME/filler", "No space left")
	}
	withSpace.Must(`for i in 1 2 3 4 5 6 7 8; do
		for index in $(seq $i 8 4000); do timeout 10 scancel -n ` + longName + ` ` + sweep + `_$index || break; done &
	done; wait`)
	r := withSpace.Run("skerry status")
	if r.Status != 1 || !strings.Contains(r.Stdout, "is full on "+strings.Join(full, ", ")) {
		t.Errorf("got %s", r)
	}
	withSpace.Refuses("scontrol ping", "is full on")
	for _, name := range full {
		c.Host(name).Must("rm ../state/$HOSTNAME/filler")
	}
	withSpace.Becomes("scontrol release "+id, "")
	requireRanOnce(withSpace, id)
}
