package launch

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/checksum"
	"skerry/internal/testneed"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/journal"
	"skerry/launch/protocol"
)

func TestJobsOutliveTheDaemon(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	short := n.start(n.job(), "echo $$ >short; until [[ -e go ]]; do sleep 0.02; done; exit 7")
	long := n.start(n.job(), "echo $$ >long; until [[ -e stop ]]; do sleep 0.02; done; exit 8")
	n.pid("long")
	pid := n.pid("short")
	must(t, n.Close())
	n.touch("go")
	n.until("the short job is gone", func() bool { return !alive(pid) })

	batch := []job.StepID{job.BatchStep}
	want := []contract.RecordedRun{
		{Run: short.Run(), UID: n.user.UID, Steps: batch},
		{Run: long.Run(), UID: n.user.UID, Steps: batch},
	}
	if recorded := n.open(); !reflect.DeepEqual(recorded, want) {
		t.Errorf("it has %+v, want %+v", recorded, want)
	}
	equal(t, "the exit that happened meanwhile", n.stepEnd(short, job.BatchStep).Exit, job.Exit{Code: 7})
	n.end(short)
	n.Forget(short.Run())
	must(t, n.Close())

	// With its last job, the supervisor goes too, and the journal alone knows the result.
	n.touch("stop")
	n.until("the supervisor is gone", n.unsupervised)
	equal(t, "the cgroups left", len(n.cgroups()), 0)
	equal(t, "the number of runs recorded", len(n.open()), 1)
	equal(t, "the exit on record", n.stepEnd(long, job.BatchStep).Exit, job.Exit{Code: 8})
	equal(t, "its cause", n.end(long).Cause, nil)
	n.Forget(long.Run())
	must(t, n.Close())
	equal(t, "whether an idle node's Close ended the supervisor", n.unsupervised(), true)
	equal(t, "the number of runs recorded", len(n.open()), 0)
}

func (n *node) unsupervised() bool {
	lives, err := n.current.hasSupervisor()
	must(n.t, err)
	return !lives
}

func TestRunsOfADeadSupervisorAreKilledAndReportedLost(t *testing.T) {
	t.Parallel()
	for _, daemonToo := range []bool{false, true} {
		n := newNode(t)
		j := n.start(n.job(), "setsid sleep 600 & echo $! >child; echo $PPID >supervisor; wait")
		supervisor := n.pid("supervisor")
		n.SetControl(j.Run(), contract.RunControl{Suspended: true})
		n.run(n.job(), "true") // Its result is synced after everything above.
		if daemonToo {
			must(t, n.Close())
		}
		must(t, unix.Kill(supervisor, unix.SIGKILL))
		if daemonToo {
			equal(t, "the number of runs recorded", len(n.open()), 2)
		}
		equal(t, "the step's cause", kind(n.stepEnd(j, job.BatchStep).Cause), job.ByNodeLoss)
		equal(t, "the run's cause", kind(n.end(j).Cause), job.ByNodeLoss)
		equal(t, "whether its child lives", alive(n.pid("child")), false)
		equal(t, "what is left of scratch", len(n.scratch()), 0)
		n.contains("out", "DUE TO NODE FAILURE", "Job 1 was lost with node n1")
		step, _ := n.run(n.job(), "exit 4")
		equal(t, "the exit of the next job", step.Exit, job.Exit{Code: 4})
	}
}

func TestRunThatTheSupervisorNeverReadIsReportedLost(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	first := n.job()
	n.run(first, "echo $PPID >supervisor")
	must(t, unix.Kill(n.pid("supervisor"), unix.SIGSTOP))
	n.awaitStopped(n.pid("supervisor"))
	n.Forget(first.Run())
	j := n.start(n.job(), "touch ran")
	n.until("the commands are sent", func() bool { return n.current.commands.Len() == 0 })
	must(t, unix.Kill(n.pid("supervisor"), unix.SIGKILL))
	equal(t, "the cause", kind(n.end(j).Cause), job.ByNodeLoss)
	equal(t, "whether it ran", n.exists("ran"), false)
	must(t, n.Close())
	equal(t, "the number of runs recorded", len(n.open()), 0)
}

func (n *node) awaitStopped(pid int) {
	n.until("all of its threads have stopped", func() bool {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
		return !slices.ContainsFunc(threads, func(path string) bool {
			stat, _ := os.ReadFile(path)
			return !strings.Contains(string(stat), ") T ")
		})
	})
}

func TestLeaseKillsWithoutADaemon(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.start(n.job(), "trap '' TERM; echo $$ >ready; exec sleep 600")
	n.Renew(j.Run(), time.Hour)
	pid := n.pid("ready")
	n.SetControl(j.Run(), contract.RunControl{Suspended: true})
	n.Renew(j.Run(), 300*time.Millisecond)
	must(t, n.Close())
	n.until("it is killed", func() bool { return !alive(pid) })
	n.open()
	equal(t, "the exit", n.stepEnd(j, job.BatchStep).Exit, job.Exit{Signal: 9})
	equal(t, "the cause", kind(n.end(j).Cause), job.ByLease)
}

func TestShutdownLeavesNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.start(n.job(), "trap '' TERM; echo $$ >ready; exec sleep 600")
	pid := n.pid("ready")
	must(t, n.Shutdown())
	equal(t, "whether the job lives", alive(pid), false)
	equal(t, "what is left", len(n.cgroups())+len(n.scratch()), 0)
	n.open()
	equal(t, "the cause on record", kind(n.end(j).Cause), job.ByNodeLoss)
}

func TestIdleSupervisorExitsAndComesBack(t *testing.T) {
	before := idleTimeout
	t.Cleanup(func() { idleTimeout = before })
	idleTimeout = 20 * time.Millisecond
	n := newNode(t)
	for range 3 {
		n.until("the supervisor is gone", n.unsupervised)
		j := n.job()
		step, _ := n.run(j, "exit 6")
		equal(t, "the exit", step.Exit, job.Exit{Code: 6})
		n.Forget(j.Run())
	}
}

func TestNewerJournalIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	body := wire.Marshal(journal.Record{Format: protocol.Format + 1})
	frame := checksum.IEEE.Append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body)
	must(t, os.WriteFile(filepath.Join(dir, protocol.Slot(0).JournalName()), frame, 0o600))
	_, _, err := Open(Config{Dir: dir, Cluster: "c", Node: testNode})
	if err == nil || !strings.Contains(err.Error(), "run the newer release") {
		t.Errorf("Open gave %v", err)
	}
}

func TestUnwritableJournalFailsTheStartAndNotTheNode(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	must(t, os.Symlink("/dev/full", filepath.Join(n.config.Dir, protocol.Slot(0).JournalName()+".new")))
	j := n.job()
	n.StartRun(j, n.host, contract.RunControl{}, 0)
	equal(t, "the reason to drain", n.end(j).Drain, "")
	cause := n.end(j).Cause
	if kind(cause) != job.ByNodeFault || !strings.Contains(cause.Detail, "no space left on device") {
		t.Errorf("the cause is %+v", cause)
	}
	step, _ := n.run(n.job(), "exit 5") // The failed rewrite took the link away, as if room had been made.
	equal(t, "the exit of the next job", step.Exit, job.Exit{Code: 5})
}

func TestProcessThatWillNotDieKeepsItsRun(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.need("freezer")
	j := n.start(n.job(), "sleep 600 & echo $! >child; until [[ -e go ]]; do sleep 0.02; done")
	pid := n.pid("child")
	var states []string
	for _, tree := range n.cgroups() {
		found, _ := filepath.Glob(tree + "/job_1/freezer.state")
		states = append(states, found...)
	}
	if len(states) == 0 {
		testneed.Lacks(t, "cgroup v1, whose freezer can hold off KILL")
	}
	frozenDir := filepath.Dir(states[0]) + "/frozen"
	must(t, os.Mkdir(frozenDir, 0o755))
	must(t, os.WriteFile(frozenDir+"/cgroup.procs", fmt.Append(nil, pid), 0))
	must(t, os.WriteFile(frozenDir+"/freezer.state", []byte("FROZEN"), 0))
	n.touch("go")
	stuck := *n.event(j, "Stuck", func(e contract.Event) bool { return e.Stuck != nil }).Stuck
	equal(t, "the events so far", len(n.seen)+len(n.Events()), 1)
	must(t, os.WriteFile(frozenDir+"/freezer.state", []byte("THAWED"), 0))
	if !strings.Contains(stuck, fmt.Sprintf("(pid %d)", pid)) {
		t.Errorf("it names %s", stuck)
	}
	n.end(j)
}
