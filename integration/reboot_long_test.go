//go:build long

package integration

import (
	"testing"

	"skerry/integration/lab"
)

func TestTheOnlyVoterPassesItsVoteOnBeforeItReboots(t *testing.T) {
	t.Parallel()
	c := startRebootable(t, 2, "")
	leader := c.AwaitLeader("n1", 1).Leader
	h := c.Host(c.Other(leader))

	h.Must("touch broken; scontrol reboot " + h.Name)
	h.As(4001).ComesToSay("skerry status", h.Name+": its reboot_command failed (exit status 1)")
	h.Must("rm broken; scontrol cancel_reboot " + h.Name)

	h.Must("scontrol reboot nextstate=DOWN reason=fan " + leader)
	c.StartDaemon(cutPowerOfNext(t, c))
	h.Becomes("sinfo -h -n "+leader+" -o '%t %E'", "down fan : reboot complete")
}

func TestARebootThatDoesNotEndIsAProblemAndHoldsUpTheOtherVoters(t *testing.T) {
	t.Parallel()
	c := startRebootable(t, 3, "node_timeout = '10s'")
	leader := c.AwaitLeader("n1", 3).Leader
	first := c.Other(leader)
	h := c.Host(c.Other(leader, first))
	h.Must("scontrol reboot " + first)
	cutPowerOfNext(t, c)
	h.Must("scontrol reboot " + h.Name)
	h.ComesToSay("skerry status", first+": has not come back from its reboot within 0:20")
	h.Prints("sinfo -h -n "+h.Name+" -o %t; ls reboot.* 2>/dev/null || true", "boot")

	c.StartDaemon(first)
	h.Becomes("ls reboot.*", "reboot."+h.Name)
	h.Prints("sinfo -h -n "+first+" -o %t", "idle")
	h.ComesToSay("skerry status", h.Name+": has not rebooted within 0:20")
	h.Must("scontrol update NodeName=" + h.Name + " State=RESUME")
	c.AwaitIdle()
}

func TestAClusterOfOneRebootsItself(t *testing.T) {
	t.Parallel()
	c := startRebootable(t, 1, "")
	h := c.Host("n1")
	h.Must("scontrol reboot ALL")
	h.Becomes("ls reboot.*", "reboot.n1")
	waiting := h.Submit(countingJob)
	c.Reboot("n1")
	requireRanOnce(h, waiting)
}

func TestWorkstationsVoteOnlyUntilAnotherNodeJoins(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), Tables: "[[nodes]]\nnames = 'n[1-3]'\nworkstation = true"})
	c.AwaitLeader("n1", 3)
	h := c.Host("n1")
	sentinel := h.Submit("--hold " + countingJob)
	c.AddHost("server")
	c.StartDaemon("server")
	h.Becomes("skerry status --json | jq -c '[.leader, .voters]'", `["server",["server"]]`)
	h.Must("scontrol release " + sentinel)
	requireRanOnce(h, sentinel)
}

func TestAWaitingSrunDoesNotHoldUpTheRebootThatItWaitsFor(t *testing.T) {
	t.Parallel()
	c := startRebootable(t, 1, "")
	h := c.Host("n1")
	running := h.Submit("--exclusive --wrap 'echo ran >>ran.$SLURM_JOB_ID; gate go'")
	h.Reaches(running, "RUNNING")
	h.Must("scontrol reboot ASAP ALL; srun true >/dev/null 2>&1 &")
	h.Becomes("squeue -h -t pending -o %j", "true")
	waiting := h.Submit(countingJob)
	h.Must("touch go")
	h.Becomes("ls reboot.*", "reboot.n1")
	c.Reboot("n1")
	requireRanOnce(h, running, waiting)
	h.Becomes("sacct -XnP --name true -o State", "CANCELLED")
}

func TestNoVoterRebootsUntilAnotherThatIsDownIsBack(t *testing.T) {
	t.Parallel()
	c := startRebootable(t, 3, "")
	leader := c.AwaitLeader("n1", 3).Leader
	down := c.Other(leader)
	h := c.Host(c.Other(leader, down))
	c.Crash(down)
	h.Must("scontrol reboot " + h.Name)
	h.ComesToSay("skerry status", h.Name+": its reboot waits, since the other voters that answer are no majority")
	h.Prints("ls reboot.* 2>/dev/null || true", "")
	c.StartDaemon(down)
	h.Becomes("ls reboot.*", "reboot."+h.Name)
}
