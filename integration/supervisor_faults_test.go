package integration

import (
	"testing"

	"skerry/integration/lab"
)

func TestANodeThatLostItsRecordsStartsNothingAgain(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	for _, harm := range []string{
		": >journal",
		"rm journal",
		"truncate -s 120 journal",
		"printf x | dd of=journal bs=1 seek=120 conv=notrunc status=none",
	} {
		id := n1.Submit("--no-requeue --wrap 'echo ran >>ran.$SLURM_JOB_ID; exec sleep 1000'")
		n1.Becomes("cat ran."+id, "ran")
		c.Crash("n1")
		n1.Must("cd ../state/n1/runs; " + harm)
		c.StartDaemon("n1")
		n1.Reaches(id, "NODE_FAIL")
		requireRanOnce(n1, n1.Submit(countingJob))
		n1.Prints("cat ran."+id, "ran")
	}
}

func TestJobsThatDieWithTheirSupervisorRunAgain(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	c.Write("work/job.sh", `#!/bin/bash
		echo run
		[[ $SLURM_RESTART_COUNT ]] && exit
		case $SLURM_ARRAY_TASK_ID in 2) trap 'exit 143' TERM;; 3) trap 'exit 1' TERM;; esac
		sleep 1000 &
		echo $PPID >supervisor; echo $$ $! >pids.$SLURM_ARRAY_TASK_ID
		wait`)
	for round := range 6 {
		id := n1.Submit("-a 1-3 job.sh")
		n1.Becomes("cat pids.* | wc -l", "3")
		order := []string{"pids.* supervisor", "supervisor pids.*"}[round%2]
		n1.Must("kill -TERM $(cat " + order + ") || true") // The supervisor may be the first to kill one.
		n1.Must("rm pids.*")
		n1.Reaches(id, "COMPLETED")
		n1.Prints("cat slurm-"+id+"_*.out | grep -cx run", "6")
	}
}

func TestAStoppedSupervisorIsNamedAndItsNodeTakesNoJobs(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	pid := n1.Must("srun sh -c 'echo $PPID'")
	n1.Must("kill -STOP " + pid)
	n1.ComesToSay("skerry status", "its supervisor (pid "+pid+")", "does not answer", "kill -CONT "+pid)
	id := n1.Submit(countingJob)
	n1.Becomes("squeue -h -o '%T %r' -j "+id+" | grep -vc 'RUNNING\\|None'", "1")
	n1.Must("kill -CONT " + pid)
	requireRanOnce(n1, id)
	n1.Becomes("skerry status | grep -c supervisor || true", "0")
}

func TestALaunchThatFailsOnceDrainsNoNode(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Nodes: `scratch = "/var/tmp/scratch/jobs"`})
	n1 := c.Host("n1")
	fail := func() {
		t.Helper()
		n1.Refuses("srun true")
		n1.Becomes("squeue -h", "")
		n1.Says("skerry why $(sacct -XnP -o JobID | tail -1)", "cannot make a scratch directory")
	}
	n1.Must("touch /var/tmp/scratch")
	fail()
	fail()
	n1.Prints("sinfo -h -o %T", "idle")
	fail()
	n1.Becomes("sinfo -h -o %T", "drained")
}
