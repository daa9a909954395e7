package launch

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
)

// allocate starts a run with no script, as salloc does. It changes a copy, since the client may still be sending j.
func (n *node) allocate(j *job.Job) *job.Job {
	allocated := *j
	allocated.Request.Batch = false
	n.StartRun(&allocated, n.host, contract.RunControl{}, 0)
	return &allocated
}

func TestTasksAreToldWhoTheyAre(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.allocate(n.job())
	s := srunStep(j, 3, 0)
	s.Allocs = []job.StepAlloc{{Node: "n0", Ranks: []int{0, 2}}, {Node: testNode, Ranks: []int{1, 3}}}
	s.CPUsPerTask = 2
	p := program("", "sh", "-c", `env >env.$SLURM_PROCID; exit $((8 - SLURM_PROCID))`)
	p.Env += "\x00SLURM_MPI_TYPE=pmix\x00SLURM_PROCID=0\x00PMI_FD=5"
	n.StartStep(j.Run(), s, p)
	result := n.stepEnd(j, 3)
	equal(t, "the exit", result.Exit, job.Exit{Code: 7})
	equal(t, "the cause", result.Cause, nil)
	n.contains("env.3", "SLURM_LOCALID=1", "SLURM_NODEID=1", "SLURM_GTIDS=1,3", "SLURM_STEP_ID=3",
		"SLURM_STEPID=3", "SLURM_NTASKS=4", "SLURM_STEP_NODELIST=n[0-1]", "SLURM_STEP_TASKS_PER_NODE=2(x2)",
		"SLURM_CPUS_PER_TASK=2", "SLURM_CPUS_ON_NODE=1", "SLURM_JOBID=1")
	if env := n.read("env.1"); strings.Contains(env, "SLURM_MPI_TYPE") || strings.Contains(env, "PMI_FD") {
		t.Errorf("a task inherited another launch's variables:\n%s", env)
	}
}

func TestProgramsAreFoundAsTheUserWouldFindThem(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.allocate(n.job())
	must(t, os.Mkdir(n.dir+"/bin", 0o755))
	for name, mode := range map[string]os.FileMode{"bin/tool": 0o644, "tool": 0o755, "bin/data": 0o644} {
		must(t, os.WriteFile(n.dir+"/"+name, []byte("#!/bin/sh\nexit 42"), mode))
	}
	must(t, os.WriteFile(n.dir+"/bin/bare", []byte("exit 42"), 0o755))
	for id, c := range []struct {
		name, want string
		code       int
	}{
		{"tool", "", 42},
		{"NoSuchCommand", `"NoSuchCommand" was not found on PATH`, 2},
		{"./absent", `"./absent", or the interpreter`, 2},
		{"data", "bin/data cannot be run (permission denied)", 13},
		{"bare", "needs a first line", 8},
	} {
		p := program("", c.name)
		p.Env = "PATH=/nowhere:bin"
		n.StartStep(j.Run(), srunStep(j, job.StepID(id), 2), p)
		r := n.stepEnd(j, job.StepID(id))
		explained := kind(r.Cause) == job.ByBadLaunch && strings.Contains(r.Cause.Detail, c.want)
		if r.Exit.Code != c.code || explained != (c.want != "") {
			t.Errorf("%s ended with %+v and %+v", c.name, r.Exit, r.Cause)
		}
	}
}

func TestStepsEndAloneOrWithTheirScript(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.start(n.job(), "until [[ -e go ]]; do sleep 0.02; done")
	timed := srunStep(j, 1, 1)
	timed.Options.TimeLimit = 100 * time.Millisecond
	n.startStep(j, srunStep(j, 0, 1), "echo $$ >first; exec sleep 600")
	n.startStep(j, timed, "exec sleep 600")
	n.startStep(j, srunStep(j, 2, 2), "echo $$ >last; exec sleep 600")
	n.pid("first")
	n.StopStep(j.Run(), 0, &job.Cause{Kind: job.ByOwnerDeath})
	equal(t, "the cause of the stopped step", kind(n.stepEnd(j, 0).Cause), job.ByOwnerDeath)
	equal(t, "the cause of the timed step", kind(n.stepEnd(j, 1).Cause), job.ByTimeLimit)
	equal(t, "whether the last step lives", alive(n.pid("last")), true)
	n.touch("go")
	equal(t, "the cause of the last step", kind(n.stepEnd(j, 2).Cause), job.ByJobEnd)
	equal(t, "the run's cause", n.end(j).Cause, nil)
}

func TestNothingStartsTwice(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.allocate(n.allocate(n.job()))
	for range 2 {
		n.startStep(j, srunStep(j, 0, 1), "echo once >>count")
	}
	n.stepEnd(j, 0)
	n.ForgetStep(j.Run(), 0)
	n.startStep(j, srunStep(j, 0, 1), "echo forgotten >>count")
	n.StopStep(j.Run(), 1, &job.Cause{Kind: job.ByCancel})
	n.startStep(j, srunStep(j, 1, 1), "echo stopped >>count")
	equal(t, "the cause of a step stopped before its start", kind(n.stepEnd(j, 1).Cause), job.ByCancel)
	n.startStep(j, srunStep(j, 2, 1), "true")
	n.stepEnd(j, 2)
	n.SetControl(j.Run(), cancel())
	n.end(j)
	n.startStep(n.allocate(j), srunStep(j, 3, 1), "echo late >>count")
	n.sync()
	equal(t, "what ran", n.read("count"), "once")
	equal(t, "the number of events", len(n.seen)+len(n.Events()), 4)
}

func TestAttachNeedsAStep(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	j := n.allocate(n.job())
	n.startStep(j, srunStep(j, 0, 1), "exec sleep 600")
	conn, err := n.Attach(context.Background(), j.Run(), 0)
	must(t, err)
	must(t, conn.Close())
	_, err = n.Attach(context.Background(), j.Run(), 1)
	if err == nil || !strings.Contains(err.Error(), "never started") {
		t.Errorf("attaching to a step that does not exist gave %v", err)
	}
}

// BenchmarkSteps runs trivial steps of one job, one after another.
func BenchmarkSteps(b *testing.B) {
	n := newNode(b)
	j := n.allocate(n.job())
	for id := job.StepID(0); b.Loop(); id++ {
		s := srunStep(j, id, 1)
		s.Options.Files.Stdout = os.DevNull
		s.Options.Files.Stderr = os.DevNull
		n.StartStep(j.Run(), s, program("", "/bin/true"))
		equal(b, "the exit", n.stepEnd(j, id).Exit, job.Exit{})
		n.ForgetStep(j.Run(), id)
		n.seen = nil
	}
}
