package integration

import (
	"fmt"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/job"
	"skerry/node/api"
)

// longQueue is how many jobs fillQueue submits. Their listing takes a stream, and several pages.
const longQueue = 400

func fillQueue(h *lab.Host) {
	h.Must(fmt.Sprintf(`comment=$(head -c 1000 /dev/zero | tr '\0' c)
		seq %d | xargs -P4 -I{} sbatch -H -J job{} --comment=$comment --wrap true`, longQueue))
}

// listsWholeQueue takes what stands before the name of a command, such as the directory of another release.
func listsWholeQueue(h *lab.Host, prefix string) {
	all := fmt.Sprintf("-j $(seq -s, %d)", longQueue)
	for _, listing := range []string{"squeue -h -t all -S i -o '%i|%k'", "sacct -anXP -o jobid,comment " + all} {
		h.Must(fmt.Sprintf("diff <(seq %d) <(%s%s | cut -d'|' -f1) | head; exit $PIPESTATUS",
			longQueue, prefix, listing))
	}
}

func TestLongListingsPassBetweenReleases(t *testing.T) {
	t.Parallel()
	released := []string{lab.Released(t)}
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Unstarted: true})
	for _, host := range lab.Names(2) {
		c.StartDaemonAs(released, host)
	}
	c.AwaitIdle()
	n1 := c.Host("n1")
	n1.Must(fmt.Sprintf("mkdir old; ln -s %s old/squeue; ln -s %[1]s old/sacct", released[0]))
	fillQueue(n1)
	n1.Must(fmt.Sprintf("scancel $(seq 100 %d)", longQueue))
	listEverywhere := func() {
		for _, h := range c.Hosts() {
			listsWholeQueue(h, "")
			listsWholeQueue(h, "old/")
		}
	}

	oldLeader := c.AwaitLeader("n1", 1).Leader
	upgraded := c.Other(oldLeader)
	c.Signal(upgraded, syscall.SIGTERM)
	c.StartDaemon(upgraded)
	listEverywhere()

	c.Signal(oldLeader, syscall.SIGTERM) // It hands over as it stops.
	c.StartDaemonAs(released, oldLeader)
	c.AwaitLeader(oldLeader, 1, oldLeader)
	listEverywhere()
}

func TestAStoppedReaderHoldsUpNobodyAndStillGetsOneView(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	h := c.Host(c.Other(c.AwaitLeader("n1", 1).Leader))
	fillQueue(h)
	client := api.Client{Socket: fmt.Sprintf("/proc/%d/root%s", c.PID(h.Name), api.DefaultSocket)}
	var pages int
	var last job.ID
	err := api.Jobs.EachPage(t.Context(), client, api.JobFilter{}, func(page api.JobList) error {
		pages++
		if pages == 1 {
			listsWholeQueue(h, "")
			h.Must("scancel --me")
		}
		for _, j := range page.Jobs {
			if j.ID != last+1 || j.State != job.Pending {
				return fmt.Errorf("after job %d comes job %d, which is %s", last, j.ID, j.State)
			}
			last = j.ID
		}
		return nil
	})
	if err != nil || pages < 2 || last != longQueue {
		t.Errorf("%d pages went up to job %d: %v", pages, last, err)
	}
}
