package integration

import (
	"fmt"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

// upgradedNode is n2 of a cluster that n1 holds at the last release, whose commands both use.
type upgradedNode struct {
	*lab.Host
	cluster *lab.Cluster
	t       *testing.T
	// The binaries. Later is this tree's under another name, which makes it another build.
	released, current, later string
}

func startOnTheLastRelease(t *testing.T) *upgradedNode {
	t.Helper()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Unstarted: true})
	n := &upgradedNode{
		Host: c.Host("n2"), cluster: c, t: t,
		released: lab.Released(t), current: lab.Binary(t), later: c.Path("later/skerry"),
	}
	n.Must(fmt.Sprintf(`mkdir ../later; cp %s ../later/skerry
		for name in ../bin/*; do if [[ -L $name ]]; then ln -sf %s $name; fi; done`, n.current, n.released))
	c.Write("work/job.sh", upgradeScript)
	c.Configure(lab.Options{Nodes: "\n[[nodes]]\nnames = \"n2\"\nvoter = false"})
	c.StartDaemonAs([]string{n.released}, "n1")
	c.StartDaemonAs([]string{n.released}, "n2")
	c.AwaitIdle()
	return n
}

// upgradeScript says which supervisor it and its later step have, and fails in a way that only it can.
const upgradeScript = `#!/bin/bash
#SBATCH -w n2 -o %x.out --open-mode=append --no-requeue
name=$SLURM_JOB_NAME
trap 'echo signalled' USR1
readlink /proc/$PPID/exe
echo $PPID >$name.supervisor; echo $$ >$name.pid; touch $name.began
until [[ -e $name.go ]]; do sleep 0.05; done
srun sh -c 'readlink /proc/$PPID/exe'
exit 5
`

func (n *upgradedNode) switchTo(binary string, stop syscall.Signal) {
	n.t.Helper()
	n.cluster.Signal("n2", stop)
	n.cluster.StartDaemonAs([]string{binary}, "n2")
}

func (n *upgradedNode) begin(name string) (id string) {
	n.t.Helper()
	id = n.Submit("-J " + name + " job.sh")
	n.Must("gate " + name + ".began")
	return id
}

// finish requires that a job is still served in every way, and only ever by one supervisor of this binary.
func (n *upgradedNode) finish(id, name, binary string) {
	n.t.Helper()
	n.Becomes("sstat -nP -o JobID -j "+id+".batch", id+".batch")
	n.Must("scancel -b -s USR1 " + id)
	n.Becomes("tail -1 "+name+".out", "signalled")
	n.Must("touch " + name + ".go")
	n.Reaches(id, "FAILED")
	n.Prints("cat "+name+".out; sacct -DXnP -o ExitCode -j "+id, binary+"\nsignalled\n"+binary+"\n5:0")
}

func (n *upgradedNode) awaitSupervisorGone(name string) {
	n.t.Helper()
	n.Becomes("grep -sv ') Z' /proc/$(<"+name+".supervisor)/stat || echo gone", "gone")
}

// requireLost requires that a job ended with its node, is dead, and began only once.
func (n *upgradedNode) requireLost(id, name, binary string) {
	n.t.Helper()
	n.Reaches(id, "NODE_FAIL")
	n.Prints("grep -sv ') Z' /proc/$(<"+name+".pid)/stat || true; grep '/skerry$' "+name+".out", binary)
}

func TestNewJobsGetTheNewSupervisorWhileOlderOnesFinishTheirs(t *testing.T) {
	t.Parallel()
	n := startOnTheLastRelease(t)
	first := n.begin("first")
	n.switchTo(n.current, syscall.SIGTERM)
	second := n.begin("second")
	n.switchTo(n.later, syscall.SIGTERM)
	third := n.begin("third")
	n.switchTo(n.later, syscall.SIGKILL)

	n.finish(first, "first", n.released)
	n.awaitSupervisorGone("first")
	n.finish(second, "second", n.current)
	n.awaitSupervisorGone("second")
	n.finish(third, "third", n.later)

	n.switchTo(n.later, syscall.SIGTERM)
	n.Becomes("cd ../state/n2/runs; echo journal* [0-9]*", "journal 0.supervisor.lock 0.supervisor.sock")
}

func TestTheDeathOfOneSupervisorSparesTheJobsOfAnother(t *testing.T) {
	t.Parallel()
	n := startOnTheLastRelease(t)
	first := n.begin("first")
	n.switchTo(n.current, syscall.SIGTERM)
	second := n.begin("second")
	n.Must("kill -KILL $(<second.supervisor)")
	n.requireLost(second, "second", n.current)
	n.Prints("squeue -h -o %T -j "+first+"; kill -0 $(<first.pid)", "RUNNING")

	third := n.begin("third")
	n.cluster.Signal("n2", syscall.SIGKILL)
	n.Must("kill -KILL $(<first.supervisor)")
	n.cluster.StartDaemonAs([]string{n.current}, "n2")
	n.requireLost(first, "first", n.released)
	n.finish(third, "third", n.current)
}

func TestANodeGoesBackToTheLastReleaseUnderItsJobs(t *testing.T) {
	t.Parallel()
	n := startOnTheLastRelease(t)
	first := n.begin("first")
	n.switchTo(n.current, syscall.SIGTERM)
	n.switchTo(n.released, syscall.SIGTERM) // The new supervisor has no job yet.
	n.Becomes("sstat -nP -o JobID -j "+first+".batch", first+".batch")
	n.switchTo(n.current, syscall.SIGTERM)
	second := n.begin("second")
	n.switchTo(n.released, syscall.SIGKILL)
	n.finish(first, "first", n.released)
	n.switchTo(n.released, syscall.SIGTERM)
	n.finish(second, "second", n.current)

	// After a reboot, the last release cannot read the record of the second supervisor.
	third := n.begin("third")
	n.cluster.Crash("n2")
	n.cluster.StartDaemonAs([]string{n.released}, "n2")
	n.requireLost(third, "third", n.current)

	fourth := n.begin("fourth")
	n.switchTo(n.current, syscall.SIGTERM)
	fifth := n.begin("fifth")
	n.finish(fourth, "fourth", n.released)
	n.finish(fifth, "fifth", n.current)
}

func TestALostRecordEndsTheJobsOfEverySupervisorBeforeTheyAreGivenUp(t *testing.T) {
	t.Parallel()
	for _, lost := range []string{"runs/journal.1", "runs"} {
		n := startOnTheLastRelease(t)
		first := n.begin("first")
		n.switchTo(n.current, syscall.SIGTERM)
		second := n.begin("second")
		n.cluster.Signal("n2", syscall.SIGKILL)
		n.Must("kill -KILL $(<second.supervisor)")
		n.awaitSupervisorGone("second")
		n.Must("rm -r ../state/n2/" + lost)
		n.cluster.StartDaemonAs([]string{n.current}, "n2")
		n.requireLost(first, "first", n.released)
		n.requireLost(second, "second", n.current)
	}
}
