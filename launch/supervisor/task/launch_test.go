package task

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/spawn"
	"skerry/launch/stepio"
	"skerry/launch/supervisor/grant"
	"skerry/topology"
)

// fixture is a step on a node with four CPUs, two GPUs and no cgroups. It starts no process.
type fixture struct {
	Config
	t       *testing.T
	notices []string
	failed  []int // These are the local ids of the tasks whose streams were given back.
}

// newFixture makes a step of srun's whose ranks 1 and 3 are on this node, or else the batch script.
func newFixture(t *testing.T, id job.StepID) *fixture {
	cpus := []int{0, 1, 2, 3}
	gpus := []int{0, 1}
	f := &fixture{t: t}
	f.Config = Config{
		Job: &job.Job{
			ID:         7,
			User:       job.User{UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), Name: "ada"},
			Request:    job.Request{WorkDir: t.TempDir(), Files: job.Files{Stdout: "out-%j"}},
			Allocation: job.Allocation{{Node: "n1", CPUs: cpus, GPUs: gpus}},
		},
		Step:           &job.Step{ID: id},
		Program:        &job.Program{Argv: []string{"prog", "arg"}, Umask: 0o027},
		Cluster:        "lab",
		Node:           "n1",
		Scratch:        t.TempDir() + "/scratch",
		Group:          cgroup.Location{}.Job("job", cgroup.NewMark()).Step("step", 0),
		OpenStreams:    openStreams,
		ReleaseStreams: func(local int) { f.failed = append(f.failed, local) },
		Notify:         func(line string) { f.notices = append(f.notices, line) },
		WhileRunning:   func(do func() error) error { return do() },
	}
	if id >= 0 {
		f.Step.Allocs = []job.StepAlloc{
			{Node: "n0", Ranks: []int{0, 2}},
			{Node: "n1", Ranks: []int{1, 3}, CPUs: cpus, GPUs: gpus},
		}
	}
	host := &contract.HostSettings{Hardware: topology.Hardware{Pretend: true}}
	for _, i := range cpus {
		host.Hardware.CPUs = append(host.Hardware.CPUs, topology.CPU{Core: i, Threads: []int{i}})
	}
	for _, i := range gpus {
		host.Hardware.GPUs = append(host.Hardware.GPUs, topology.GPU{Path: fmt.Sprint("/absent/gpu", i)})
	}
	var err error
	f.JobGrant, err = grant.ForJob(f.Job, f.Node, host, nil)
	f.must(err)
	f.StepGrant, err = f.JobGrant.ForStep(f.Step, f.Node)
	f.must(err)
	return f
}

func openStreams(local int) (stepio.TaskSetup, error) {
	return stepio.TaskSetup{Stdout: os.Stdout, Env: []string{fmt.Sprint("PMI_ID=", local)}}, nil
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// launch passes each task through all stages, and stops at the first error.
func (f *fixture) launch() ([]*Process, error) {
	l, err := Prepare(f.Config)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	var processes []*Process
	for local := range l.Tasks() {
		p, err := l.Process(local)
		if err != nil {
			return processes, err
		}
		processes = append(processes, p)
	}
	return processes, nil
}

// prints compares a value by its default format.
func (f *fixture) prints(what string, got any, want string) {
	f.t.Helper()
	if text := fmt.Sprint(got); text != want {
		f.t.Errorf("%s is %s, want %s", what, text, want)
	}
}

// hasVariables takes NAME=VALUE for a variable that must be set once, and NAME for one that must not be set.
func (f *fixture) hasVariables(p *Process, wanted ...string) {
	f.t.Helper()
	for _, want := range wanted {
		got := slices.DeleteFunc(p.Env.Pairs(), func(pair string) bool { return nameOf(pair) != nameOf(want) })
		if !strings.Contains(want, "=") {
			want = ""
		}
		f.prints(fmt.Sprint("a variable of rank ", p.Rank), strings.Join(got, " "), want)
	}
}

func TestEachTaskGetsItsOwnPartOfTheStep(t *testing.T) {
	f := newFixture(t, 4)
	f.Step.Options.CPUBind = "verbose,cores"
	f.Step.CPUsPerTask = 2
	f.Step.GPUsPerTask = 1
	f.Program.Env = job.JoinEnviron([]string{
		"PATH=/opt/bin:", "COLOUR=red", "SLURM_PROCID=9", "PMI_FD=5", "SLURM_MPI_TYPE=pmix", "CUDA_VISIBLE_DEVICES=5",
	})
	tasks, err := f.launch()
	f.must(err)

	f.hasVariables(tasks[0], "SLURM_PROCID=1", "SLURM_LOCALID=0", "PMI_ID=0", "CUDA_VISIBLE_DEVICES=0")
	f.hasVariables(tasks[1], "SLURM_PROCID=3", "SLURM_LOCALID=1", "PMI_ID=1", "CUDA_VISIBLE_DEVICES=1")
	f.prints("the threads", [][]int{tasks[0].Threads, tasks[1].Threads}, "[[0 1] [2 3]]")
	f.prints("the last notice", f.notices[1:], "[cpu-bind=MASK - n1, task  3  1: mask 0xc set]")
	for _, p := range tasks {
		f.hasVariables(p, "COLOUR=red", "PMI_FD", "SLURM_MPI_TYPE", "ENVIRONMENT", "SLURM_JOB_ID=7", "SLURM_STEP_ID=4",
			"SLURM_NTASKS=4", "SLURM_NODEID=1", "SLURM_STEP_GPUS=0,1", "PWD="+f.Job.Request.WorkDir)
		f.prints("the command", p.Argv, "[prog arg]")
		f.prints("where its program may be", p.Paths, "[/opt/bin/prog ./prog ./prog]")
		f.prints("whether it has the step's output", p.Streams[stdout] == os.Stdout, "true")
	}
}

func TestTheBatchScriptPassesThroughTheSameStages(t *testing.T) {
	f := newFixture(t, job.BatchStep)
	f.Program.Script = "#! /bin/bash -e -u \ntrue"
	f.Program.Argv = []string{"arg"}
	f.Program.Env = job.JoinEnviron([]string{"SLURM_MPI_TYPE=pmix", "USER=other"})
	f.Program.LoginEnv = true
	f.Program.Rlimits = []job.Rlimit{{Resource: unix.RLIMIT_NOFILE, Soft: 99}, {Resource: unix.RLIMIT_MEMLOCK}}
	tasks, err := f.launch()
	f.must(err)

	p := tasks[0]
	f.prints("the command", strings.Join(p.Argv, "|"), "/bin/bash|-e -u|"+f.Scratch+".script|arg")
	script, err := os.ReadFile(p.Argv[2])
	f.must(err)
	f.prints("the script", string(script), f.Program.Script)
	f.hasVariables(p, "ENVIRONMENT=BATCH", "SLURM_PROCID=0", "SLURM_STEP_ID", "SLURM_STEP_GPUS", "PMI_ID",
		"CUDA_VISIBLE_DEVICES=0,1", "SLURM_MPI_TYPE=pmix", "USER=other", "LOGNAME=ada")
	f.prints("the threads", p.Threads, "[0 1 2 3]")
	f.prints("the output", p.Streams[stdout].Name(), f.Job.Request.WorkDir+"/out-7")
	f.prints("whether errors go there too", p.Streams[stderr] == p.Streams[stdout], "true")
	f.prints("the limit on files", p.Rlimits[unix.RLIMIT_NOFILE].Cur, "99")
	f.prints("the mark", p.Rlimits[cgroup.MarkLimit].Cur, fmt.Sprint(p.Cgroup.Mark))
	f.prints("the number of limits", len(p.Rlimits), "2")
}

func TestMistakesOfTheUserAreToldApart(t *testing.T) {
	for want, change := range map[string]func(*fixture){
		"task 3 has no command":                 func(f *fixture) { f.Program.RankArgv = [][]string{{"a"}, {"b"}} },
		"--cpu-bind names CPUs 9":               func(f *fixture) { f.Step.Options.CPUBind = "map_cpu:9" },
		"working directory /absent is unusable": func(f *fixture) { f.Step.Options.WorkDir = "/absent" },
	} {
		f := newFixture(t, 0)
		change(f)
		_, err := f.launch()
		if failure, ok := errors.AsType[*UserError](err); !ok || !strings.Contains(failure.Detail, want) {
			t.Errorf("got %v, want the user's mistake %q", err, want)
		}
	}
}

func TestAnUnusableTempDirIsReplacedWithOneWarning(t *testing.T) {
	f := newFixture(t, 0)
	f.Program.Env = "TMPDIR=/dev/null/tmp"
	tasks, err := f.launch()
	f.must(err)
	f.hasVariables(tasks[1], "TMPDIR=/tmp")
	f.prints("the number of warnings", len(f.notices), "1")
}

// insertStage puts a stage before the last one until the test ends.
func insertStage(t *testing.T, forTask func(*Launch, *Process) error) {
	usual := stages
	t.Cleanup(func() { stages = usual })
	stages = slices.Insert(slices.Clone(usual), len(usual)-1, stage{forTask: forTask})
}

func TestOneMoreStageWrapsTheScriptAndEveryTask(t *testing.T) {
	insertStage(t, func(_ *Launch, p *Process) error {
		p.Argv = slices.Concat([]string{"/bin/wrapper", "exec"}, p.Argv)
		return nil
	})
	for id, program := range map[job.StepID]string{job.BatchStep: "/bin/sh", 0: "prog"} {
		f := newFixture(t, id)
		tasks, err := f.launch()
		f.must(err)
		for _, p := range tasks {
			f.prints("the command", p.Command().Argv[:3], "[/bin/wrapper exec "+program+"]")
			f.prints("the program", p.Command().Paths, "[/bin/wrapper]")
		}
	}
}

func TestAStageThatFailsGivesBackTheTasksStreams(t *testing.T) {
	insertStage(t, func(*Launch, *Process) error { return errors.New("refused") })
	f := newFixture(t, 0)
	_, err := f.launch()
	f.prints("the error", err, "refused")
	f.prints("the tasks that failed", f.failed, "[0]")
}

func TestOnlySomeFailuresToStartAreTheUsers(t *testing.T) {
	f := newFixture(t, 0)
	l := &Launch{Config: f.Config}
	for failure, want := range map[spawn.Error]int{
		{Stage: spawn.Exec, Errno: unix.ENOENT}:  int(unix.ENOENT),
		{Stage: spawn.Chdir, Errno: unix.EACCES}: 1,
		{Stage: "fork", Errno: unix.EAGAIN}:      int(unix.EAGAIN),
		{Stage: "fork", Errno: unix.EIO}:         0, // This one is the node's.
	} {
		var code int
		if explained, ok := errors.AsType[*UserError](l.Explain(&Process{Argv: []string{"prog"}}, &failure)); ok {
			code = explained.ExitCode
		}
		f.prints("the exit code for "+failure.Error(), code, fmt.Sprint(want))
	}
}
