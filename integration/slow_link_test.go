package integration

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// largeScript writes large.sh, of 3.9 MB.
const largeScript = `{ printf '#!/bin/sh\nexit 0\n'; head -c 2900000 /dev/urandom | base64; } > large.sh`

func TestALargeScriptCrossesASlowLinkOnceForEachNode(t *testing.T) {
	t.Parallel()
	const nodes, scriptBytes = 7, 3_900_000
	c := lab.Start(t, lab.Options{Hosts: lab.Names(nodes), CPUs: 4})
	leader := c.Host(c.AwaitLeader("n1", 3).Leader)
	leader.LimitRate(100)
	h := c.Host(c.Other(leader.Name))
	h.Must(largeScript)
	array := h.As(4001).Submit("-H -a 1-100 -o /dev/null large.sh")

	before := leader.SentBytes()
	h.Must("scontrol release " + array)
	h.As(4002).Prints("srun echo bystander", "bystander")
	h.Reaches(array, "COMPLETED")
	// The second follower may still have been receiving the submission, and packets have headers.
	if sent := leader.SentBytes() - before; sent > (nodes+2)*scriptBytes {
		t.Errorf("the leader sent %d bytes, which is the script %d times", sent, sent/scriptBytes)
	}
	h.Prints("sacct -DXn -j "+array+" | wc -l", "100")
}

func TestALargeScriptRunsInEveryMixWithTheLastRelease(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Unstarted: true})
	for _, name := range lab.Names(3) {
		c.StartDaemonAs([]string{lab.Released(t)}, name)
	}
	c.AwaitIdle()
	oldLeader := c.AwaitLeader("n1", 3).Leader
	upgraded := c.Other(oldLeader)
	stillOld := c.Other(oldLeader, upgraded)
	upgradeAndSubmit := func(name string) {
		c.Signal(name, syscall.SIGTERM)
		c.StartDaemon(name)
		for _, node := range []string{upgraded, stillOld} {
			c.Host(node).Must(largeScript + "; sbatch -W -o /dev/null -w " + node + " large.sh")
		}
	}
	upgradeAndSubmit(upgraded)
	upgradeAndSubmit(oldLeader)
}

func TestOneUsersScriptsCannotFillTheQueue(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	h := c.Host("n1")
	h.Must(largeScript + "; chmod 666 large.sh")
	submit := func(count int) string {
		return fmt.Sprintf("for i in $(seq %d); do echo '#' >> large.sh; sbatch -H large.sh; done", count)
	}
	h.As(4001).Refuses(submit(50), "and one user may have 160M", "keep data in files")
	if held := strings.Count(h.Must("squeue -h"), "\n") + 1; held != 42 {
		t.Errorf("%d jobs were accepted", held)
	}
	h.As(4002).Must(submit(1))
	h.As(4001).Must("scancel --me; " + submit(1))
}
