package submit

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/topology"
)

func TestStepTakesOnlyWhatSrunWasGiven(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string]job.Shape{
		"srun true":                                          {},
		"SRUN_CPUS_PER_TASK=2 srun -n1 true":                 {Tasks: 1},
		"SRUN_CPUS_PER_TASK=1 srun true":                     {CPUsPerTask: 1},
		"SLURM_NTASKS=3 SLURM_DISTRIBUTION=cyclic srun true": {Tasks: 3, Layout: job.Layout{Kind: job.Cyclic}},
		"SLURM_NTASKS=3 srun --ntasks=2 --mem=1G true":       {Tasks: 2, MemPerNode: topology.GiB},
		"SLURM_NTASKS=3 srun --jobid=5 true":                 {},
		"SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=1 SLURM_CPUS_PER_TASK=1 srun true": {},
	} {
		inv := d.Invocation(t, line, "")
		inv.Environ = append(inv.Environ, d.Jobs[1].Environment("lab")...)
		o, err := readSrun(inv)
		if err != nil || o.srun.Job == nil || o.srun.NewJob != nil {
			t.Fatalf("%s: %v", line, err)
		}
		slurmtest.Equal(t, line, []any{o.srun.Step.Shape, o.srun.Step.Name}, []any{want, "true"})
	}
}

func TestSrunOptions(t *testing.T) {
	d := startDaemon(t)
	read := func(line string) *submitOptions {
		o, err := readSrun(d.Invocation(t, line, ""))
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		return o
	}
	const invocation = "srun --jobid 7 --exclusive -t 1 -I -i 0 -o none -K"
	s := read("SLURM_OVERLAP=1 " + invocation + " /bin/sh -n 2").srun
	slurmtest.Equal(t, "step", s.Step, job.StepRequest{
		Name:       "sh",
		Invocation: job.JoinCommand(strings.Fields(invocation)...),
		Exact:      new(true),
		Overlap:    new(false),
		Options: job.StepOptions{
			WorkDir:       s.Step.Options.WorkDir,
			TimeLimit:     time.Minute,
			KillOnBadExit: true,
			Files:         job.Files{Stdout: os.DevNull},
		},
	})
	slurmtest.Equal(t, "the rest", []any{s.Program.Argv, s.Immediate, *s.InputRank},
		[]any{[]string{"/bin/sh", "-n", "2"}, time.Second, 0})

	s = read("SLURM_NTASKS=3 srun --exclusive --pty bash").srun
	slurmtest.Equal(t, "new job", []any{s.NewJob.Request.Name, *s.NewJob.Request.Shape(), s.Step.Shape, s.PTY},
		[]any{"bash", job.Shape{Tasks: 3, Exclusive: job.ExclusiveNode}, job.Shape{}, true})

	t.Chdir(t.TempDir())
	slurmtest.WriteFile(t, "tasks", "# ranks\r\n0 leader\r\n1,3 worker 'a b' \\\r\n %t/%o\r\n")
	slurmtest.WriteFile(t, "cut", "0-1 worker \\")
	slurmtest.Equal(t, "tasks of a continued last line", read("srun --multi-prog cut").srun.Tasks, 2)
	s = read("srun --multi-prog tasks -x").srun
	commands, err := s.MultiProg(2)
	slurmtest.Equal(t, "commands", []any{commands, err, s.Tasks},
		[]any{[][]string{{"leader", "-x"}, {"worker", "a b", "1/0", "-x"}}, nil, 4})
	if _, err := s.MultiProg(4); err == nil || !strings.Contains(err.Error(), "rank 2") {
		t.Errorf("a rank with no command gave %v", err)
	}
}

func TestMultiProgFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	want := [][]string{{"echo", "a#1", "b"}, {"rest"}}
	for _, text := range []string{
		"# C:\\\n0 echo a#1 b\n1 rest\n", savedOnWindows("0 echo a#1 b # remark \\\n1 rest\n"),
		"* rest\n0 echo a#1 \\ \n b\n",
	} {
		slurmtest.WriteFile(t, "tasks", text)
		file, err := readMultiProg("tasks", nil)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		commands, unused, err := file.commandsFor(2)
		slurmtest.Equal(t, text, []any{commands, len(unused), err}, []any{want, 0, nil})
	}
	d := startDaemon(t)
	for text, want := range map[string]string{
		"0-2 a\n\n2 b\n": "tasks, line 3: rank 2 already has a command, on line 1",
		"# none\n":       "tasks has no command",
		"* a\n* b\n":     "line 2: * already has",
		"0, 1 a\n":       "no space in the list",
		"0 echo 'a\n":    "line 1: a ' is not closed",
	} {
		slurmtest.WriteFile(t, "tasks", text)
		d.MustRefuse(t, "srun --multi-prog tasks", want)
	}
}

func TestSallocOptions(t *testing.T) {
	for line, want := range map[string][]any{
		"SHELL=/bin/zsh salloc -N1":     {"interactive", []string{"/bin/zsh"}, false, 0},
		"salloc --no-shell":             {"no-shell", []string(nil), true, 0},
		"salloc -KHUP ./run.sh --quiet": {"run.sh", []string{"./run.sh", "--quiet"}, false, int(syscall.SIGHUP)},
	} {
		o, err := readSalloc(slurmtest.Unreachable(t).Invocation(t, line, ""))
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		s := o.salloc
		slurmtest.Equal(t, line, []any{s.NewJob.Request.Name, s.Argv, s.NewJob.Detached, s.KillSignal}, want)
	}
}

func TestMultiProgIsBounded(t *testing.T) {
	t.Chdir(t.TempDir())
	slurmtest.WriteFile(t, "tasks", strings.Repeat("0-999999 true\n", 1000))
	startDaemon(t).MustRefuse(t, "srun --multi-prog tasks", "line 2: rank 0 already has a command")

	slurmtest.WriteFile(t, "tasks", "* echo "+strings.Repeat("%t", 50_000))
	file, err := readMultiProg("tasks", nil)
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = file.commandsFor(100_000)
	if err == nil || !strings.Contains(err.Error(), "which is the limit") {
		t.Errorf("got %v", err)
	}
}

func TestAHostListCannotBeRepeatedWithoutEnd(t *testing.T) {
	startDaemon(t).MustRun(t, "sbatch --wrap true"+strings.Repeat(" -x n1", 32), "")
	startDaemon(t).MustRefuse(t, "srun"+strings.Repeat(" -x n1", 33)+" true", "given over 32 times")
}
