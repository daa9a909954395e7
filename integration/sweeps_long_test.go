//go:build long

package integration

import (
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestSweepsAcrossAnUpgradeAndBack(t *testing.T) {
	t.Parallel()
	const onlyN1Leads = "[[nodes]]\nnames = 'n2'\nvoter = false"
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Top: "keep_ended = '1s'", Tables: onlyN1Leads, Unstarted: true})
	old := []string{lab.Released(t)}
	for _, name := range lab.Names(2) {
		c.StartDaemonAs(old, name)
	}
	c.AwaitIdle()
	leader := c.Host("n1")
	const other = "n2"
	restart := func(program []string, name string) {
		c.Signal(name, syscall.SIGTERM)
		c.StartDaemonAs(program, name)
	}
	const array = "-o /dev/null -a 1,2,9 --wrap 'exit $((SLURM_ARRAY_TASK_ID % 2))'"
	const failed = " | grep -o '1 completed and 2 failed (1,9)' || true"
	first := leader.Submit("-b now+2 " + array)
	leader.Says("skerry wait "+first+failed, "2 failed")
	leader.Refuses("skerry wait 999", "999")
	leader.Refuses("skerry rerun "+first, "upgrade skerry")

	// The other node holds the cluster at format 1.
	restart([]string{"skerry"}, leader.Name)
	leader.Becomes("squeue -h -t all | wc -l", "0")
	leader.Says("skerry wait "+first+failed, "2 failed")
	leader.Refuses("skerry rerun "+first, "was not kept")
	held := leader.Submit("-H " + array)
	again := leader.Must("skerry rerun --parsable " + held)
	c.Host(other).Says("skerry wait "+again+failed, "2 failed")

	restart(old, leader.Name)
	leader.Becomes("sacct -nX -j "+first+","+again+" | wc -l", "6")
	leader.Prints("skerry status | grep -c history || true", "0")

	restart([]string{"skerry"}, leader.Name)
	restart([]string{"skerry"}, other)
	leader.ComesToSay("skerry events", "format 2")
	leader.Says("scontrol release "+held+"; skerry wait "+held+failed, "2 failed")
	leader.Becomes("squeue -h -t all | wc -l", "0")
	leader.Says("skerry wait $(skerry rerun --parsable --failed "+held+") || true", "0 completed and 2 failed (1,9)")

	c.Configure(lab.Options{Top: "keep_history = '1s'", Tables: onlyN1Leads})
	leader.Must("skerry reload --yes")
	leader.Becomes("sacct -B -j "+held+" 2>&1 | grep -c exit || true", "0")
}
