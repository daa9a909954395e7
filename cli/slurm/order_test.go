package slurm

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

func TestOptionsMakeTheShape(t *testing.T) {
	d := startDaemon(t)
	t.Chdir(t.TempDir())
	writeFile(t, "hosts", "\ufeffn2*2 # twice\r\nn[3-4]\r\n")
	for options, want := range map[string]job.Shape{
		"-N2-4 --tasks-per-node 3 -c2":                       {MinNodes: 2, MaxNodes: 4, TasksPerNode: 3, CPUsPerTask: 2},
		"-N 2-4 --use-min-nodes":                             {MinNodes: 2, MaxNodes: 2},
		"--mem=1500k":                                        {MemPerNode: 2 * topology.MiB},
		"--mem=0 --exclusive=numa":                           {AllMemory: true, Exclusive: job.ExclusiveNUMA},
		"--gres=gpu":                                         {GPUsPerNode: 1},
		"--gres=gpu:a100":                                    {GPUsPerNode: 1, GPUType: "a100"},
		"--gres gres/gpu:a100:2":                             {GPUsPerNode: 2, GPUType: "a100"},
		"-G v100:4 --cpus-per-gpu=6":                         {GPUs: 4, GPUType: "v100", CPUsPerGPU: 6},
		"--tres-per-task=cpu=4,gres/gpu=1":                   {CPUsPerTask: 4, GPUsPerTask: 1},
		"--gpus-per-socket=2 -B 2:*:1":                       {GPUsPerNode: 4, ThreadsPerCore: 1},
		"--hint=nomultithread --switches=1@10 --span-island": {ThreadsPerCore: 1, Switches: 1, SwitchWait: 10 * time.Minute, SpanIslands: true},
		"-m plane=2:cyclic -x 'n1 n2'":                       {Layout: job.Layout{Kind: job.Plane, Plane: 2}, Exclude: []string{"n1", "n2"}},
		"-m arbitrary -w ./hosts":                            {Tasks: 4, Nodes: []string{"n2", "n3", "n4"}, Layout: job.Layout{Kind: job.Arbitrary, Hosts: []string{"n2", "n2", "n3", "n4"}}},
	} {
		d.mustRun(t, "sbatch --wrap true "+options, "")
		same(t, options, last(t, d, api.Submit).Request.Shape, want)
	}
}

func TestStrongerSourcesWin(t *testing.T) {
	d := startDaemon(t)
	script := "#!/bin/sh\n#SBATCH -J line -t 5 -p line --mem=1G --signal B:USR2@30 -a 0-9%2\n"
	d.mustRun(t, "SBATCH_TIMELIMIT=0:61 SBATCH_JOB_NAME=variable SBATCH_EXCLUSIVE= SBATCH_WAIT=0 sbatch -J flag --mem-per-cpu=2G", script)
	s := last(t, d, api.Submit)
	same(t, "name, time and partition", []any{s.Request.Name, s.Request.TimeLimit, s.Request.Partitions}, []any{"flag", 2 * time.Minute, []string{"line"}})
	same(t, "shape", s.Request.Shape, job.Shape{MemPerCPU: 2 * topology.GiB, Exclusive: job.ExclusiveNode})
	same(t, "warning", *s.Request.Warning, job.Warning{Signal: int(syscall.SIGUSR2), Before: 30 * time.Second, Batch: true})
	same(t, "array and script", []any{s.Array.Count, s.Array.Limit, s.Program.Script}, []any{10, 2, script})
}

func TestPBSLines(t *testing.T) {
	d := startDaemon(t)
	for lines, want := range map[string]job.Shape{
		"-l nodes=2:ppn=4:gpus=1,pmem=2gb":            {MinNodes: 2, MaxNodes: 2, Tasks: 8, GPUsPerNode: 1, MemPerCPU: 2 * topology.GiB},
		"-l nodes=n1:ppn=2+n2:ppn=3":                  {MinNodes: 2, MaxNodes: 2, Tasks: 5, Nodes: []string{"n1", "n2"}},
		"-l select=2:ncpus=8:mpiprocs=4:mem=1048576b": {MinNodes: 2, MaxNodes: 2, MinCPUs: 8, TasksPerNode: 4, CPUsPerTask: 2, MemPerNode: topology.MiB},
		"-l ncpus=16 -l place=scatter:exclhost -V":    {MinCPUs: 16, Exclusive: job.ExclusiveNode},
		"-l place=excl":                               {Exclusive: job.ExclusiveNode},
	} {
		d.mustRun(t, "sbatch", "#!/bin/sh\n#PBS "+lines+"\n")
		same(t, lines, last(t, d, api.Submit).Request.Shape, want)
	}
	d.mustRun(t, "sbatch", "#!/bin/sh\n#PBS -e err -o host:logs/ -m abe\n#PBS -j oe -a 1530 -r n -W depend=afterok:7 -l cput=1:00:30\n")
	r := last(t, d, api.Submit).Request
	same(t, "the rest", []any{r.Files, r.MailTypes, r.Begin.UTC(), r.Requeue, r.Dependency.String(), r.CPUTime},
		[]any{job.Files{Stdout: "logs/%x.o%j"}, []string{"FAIL", "BEGIN", "END"}, noon.Add(210 * time.Minute), job.RequeueNever, "afterok:7(unfulfilled)", 3630 * time.Second})
}

func TestBSUBLines(t *testing.T) {
	d := startDaemon(t)
	d.mustRun(t, "sbatch", "#!/bin/sh\n#BSUB -J fit -cwd /data -W 1:30\n")
	r := last(t, d, api.Submit).Request
	same(t, "request", []any{r.Name, r.WorkDir, r.TimeLimit}, []any{"fit", "/data", 90 * time.Minute})
}

func TestValuesMayLookLikeSlips(t *testing.T) {
	d := startDaemon(t)
	for line, name := range map[string]string{
		`#SBATCH --comment "– rerun" -J "—test"`: "—test",
		`#PBS -N "—test"`:                        "—test",
		`#BSUB -J "—test"`:                       "—test",
		`#SBATCH -J 'lr{1,2}' -o logs/%x/%j.out`: "lr{1,2}",
	} {
		d.mustRun(t, "sbatch", "#!/bin/sh\n"+line+"\n")
		same(t, line, last(t, d, api.Submit).Request.Name, name)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	d := startDaemon(t)
	for _, c := range []struct{ line, script, want string }{
		{"sbatch", "#!/bin/sh\rtrue\r", `lines end in \r`},
		{"sbatch", "#\x00!\x00", "save text as UTF-8"},
		{"sbatch", "#!/bin/sh\n#PBS –l walltime=1:00:00\n", `line 2 of the script: Invalid directive: "\u2013l"`},
		{"sbatch", "#!/bin/sh\n#SBATCH -exclusive\n", "did you mean --exclusive?"},
		{"sbatch", "#!/bin/sh\n#SBATCH -exclu\n", "is ambiguous"},
		{"sbatch", "#!/bin/sh\n#SBATCH -out=x\n", "did you mean --out?"},
		{"sbatch", "#!/bin/sh\n#SBATCH --output=“/abs/x”\n", "line 2 of the script: --output: \"“/abs/x”\" has typeset"},
		{"sbatch", "#!/bin/sh\n#SBATCH -o $HOME/logs/%j.out\n", `no shell expands "$HOME"`},
		{"sbatch", "#!/bin/sh\n#SBATCH -J ~ -o %x/out\n", `no shell expands "~"`},
		{"sbatch", "#!/bin/sh\n#BSUB -J fit[1-9]\n", "asks for an array"},
		{"sbatch --wrap true --export=A=“x”", "", "typeset quotes"},
		{"sbatch --wrap true -D /scratch/$USER", "", `--chdir: no shell expands "$USER"`},
		{"sbatch --wrap true --open-mode=", "", "neither append nor truncate"},
		{"srun -pty bash", "", "did you mean --pty?"},
		{"srun TOKEN=a/b prog", "", "TOKEN=... sets a variable"},
		{"salloc TOKEN=x prog", "", "TOKEN=... sets a variable"},
		{"scontrol create reservation start=9999-12-31 duration=2-0 user=a nodes=n1", "", "after the year 9999"},
		{"sbatch", "#!/bin/sh\n" + strings.Repeat("x", job.MaxScript), "over the limit of 4M"},
		{"sbatch", "#!/bin/sh\n\n#SBATCH --time=soon\n", `line 3 of the script: --time: "soon" is not a time`},
		{"sbatch", "#!/bin/sh\n#SBATCH –N 2\n", `"\u2013N" is not an option; the line has a typeset dash`},
		{"sbatch", "#!/bin/sh\n#SBATCH -J –a -–mem=1\n", `"-\u2013mem=1" is not an option`},
		{"sbatch", "#!/bin/sh\n#SBATCH -J “my job”\n", "typeset dash or quote"},
		{"sbatch", "#!/bin/sh\n#SBATCH --cpu_bind=cores\n", "an option of srun"},
		{"sbatch", "#!/bin/sh\n#SBATCH --partiton=x\n", "did you mean --partition?"},
		{"sbatch", "#!/bin/sh\n#SBATCH hetjob\n", "heterogeneous"},
		{"sbatch", "#!/bin/sh\n#PBS -I\n", "--ignore-pbs"},
		{"sbatch --wrap true -L matlab", "", "--licenses: not supported"},
		{"sbatch --wrap true --mem=1 --mem-per-cpu=1", "", "exclude each other"},
		{"sbatch --wrap true --gres=fpga:1", "", "the only resource is gpu"},
		{"sbatch --wrap true -n 0", "", "not a count"},
		{"SBATCH_TIMELIMIT=x sbatch --wrap true", "", "$SBATCH_TIMELIMIT"},
		{"sbatch --wrap true -x n77", "", "there is no node n77"},
		{"sbatch", "#!/bin/sh\n#SBATCH: -n 2\n", `":" is not an option`},
		{"sbatch", "#!/bin/sh\n#BSUB -R span\n", "--ignore-pbs"},
		{"scontrol update JobId= Name=held TimeLimit=1", "", "names no job"},
		{"sacct --units=", "", "not one of K"},
		{"srun -n 2", "", "No command given"},
		{"srun --container-mounts=/data:/data true", "", "no Pyxis"},
		{"srun --cpu_bind=tight true", "", "--cpu-bind"},
	} {
		if o := d.run(t, c.line, c.script); o.status != 1 || !strings.Contains(o.stderr.String(), c.want) {
			t.Errorf("%s with %.40q: status %d, %q; want %q", c.line, c.script, o.status, &o.stderr, c.want)
		}
	}
}

func TestTooFewTasksShrinkTheJobWithAWarning(t *testing.T) {
	d := startDaemon(t)
	for options, want := range map[string]job.Shape{
		"-N 3 -n 2":      {MinNodes: 2, MaxNodes: 2, Tasks: 2},
		"-w n[1-3] -n 2": {Tasks: 2, Nodes: []string{"n1", "n2"}},
	} {
		contains(t, options, d.run(t, "sbatch --wrap true "+options, "").stderr.String(), "warning: 2 tasks cannot fill")
		same(t, options, last(t, d, api.Submit).Request.Shape, want)
	}
}

func TestExport(t *testing.T) {
	d := startDaemon(t)
	for export, want := range map[string][]string{
		"":                                  {"A=1", "B=x y", "SLURM_TIME_FORMAT=%s", "TMPDIR=/tmp"},
		"--open-mode=append --get-user-env": {"MODULEPATH=/opt", "A=1", "B=x y", "SLURM_TIME_FORMAT=%s", "SLURM_OPEN_MODE=a", "TMPDIR=/tmp"},
		"--export=NIL":                      {"SLURM_TIME_FORMAT=%s", "SLURM_EXPORT_ENV=NIL", "TMPDIR=/tmp"},
		"--export=NONE":                     {"B=profile", "MODULEPATH=/opt", "SLURM_TIME_FORMAT=%s", "SLURM_EXPORT_ENV=NONE", "TMPDIR=/tmp"},
		"--export=B,TMPDIR=/x,MISSING":      {"MODULEPATH=/opt", "SLURM_TIME_FORMAT=%s", "SLURM_EXPORT_ENV=B,TMPDIR=/x,MISSING", "B=x y", "TMPDIR=/x"},
		`'--export=A="2,3",ALL,C='`:         {"B=x y", "SLURM_TIME_FORMAT=%s", `SLURM_EXPORT_ENV=A="2,3",ALL,C=`, "A=2,3", "C=", "TMPDIR=/tmp"},
	} {
		d.mustRun(t, "A=1 'B=x y' SLURM_NTASKS=9 SLURM_TIME_FORMAT=%s sbatch --wrap true "+export, "")
		p := last(t, d, api.Submit).Program
		same(t, export, p.Env.Entries(), want)
		same(t, export+" needs a login's variables", p.LoginEnv, export != "" && !strings.Contains(export, "ALL"))
	}
}

func TestWaitGivesTheJobsStatus(t *testing.T) {
	d := startDaemon(t)
	for want, j := range map[int]*job.Job{0: {State: job.Completed}, 7: {State: job.Failed, Exit: job.Exit{Code: 7}}, 1: {State: job.Timeout}} {
		d.reply(string(api.Await), api.JobList{Jobs: []*job.Job{j}})
		same(t, string(j.State), d.run(t, "sbatch -W --wrap true", "").status, want)
	}
}

// The Go runtime raises this limit before any code of ours runs.
func TestOpenFileLimitIsTheSubmittersOwn(t *testing.T) {
	if os.Getenv("CHECK_LIMIT") != "" {
		same(t, "limits", softLimits([]int{syscall.RLIMIT_NOFILE}), []job.Rlimit{{Resource: syscall.RLIMIT_NOFILE, Soft: 200}})
		return
	}
	out, err := exec.Command("sh", "-c", `ulimit -Sn 200 && CHECK_LIMIT=1 exec "$0" -test.run "$1"`, os.Args[0], t.Name()).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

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
		c, _ := d.prepare(t, line, "")
		c.environ = append(c.environ, d.jobs[1].Environment("lab")...)
		o, err := readSrun(c)
		if err != nil || o.srun.Job == nil || o.srun.New != nil {
			t.Fatalf("%s: %v", line, err)
		}
		same(t, line, []any{o.srun.Step.Shape, o.srun.Step.Name}, []any{want, "true"})
	}
}

func TestSrunOrder(t *testing.T) {
	d := startDaemon(t)
	read := func(line string) *order {
		c, _ := d.prepare(t, line, "")
		o, err := readSrun(c)
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		return o
	}
	const invocation = "srun --jobid 7 --exclusive -t 1 -I -i 0 -o none -K"
	s := read("SLURM_OVERLAP=1 " + invocation + " /bin/sh -n 2").srun
	same(t, "step", s.Step, job.StepRequest{Name: "sh", Invocation: job.JoinCommand(strings.Fields(invocation)...), Exact: new(true), Overlap: new(false), Options: job.StepOptions{
		WorkDir: s.Step.Options.WorkDir, TimeLimit: time.Minute, KillOnBadExit: true, Files: job.Files{Stdout: os.DevNull},
	}})
	same(t, "the rest", []any{s.Program.Argv, s.Immediate, *s.InputRank}, []any{[]string{"/bin/sh", "-n", "2"}, time.Second, 0})

	s = read("SLURM_NTASKS=3 srun --exclusive --pty bash").srun
	same(t, "new job", []any{s.New.Request.Name, s.New.Request.Shape, s.Step.Shape, s.PTY}, []any{"bash", job.Shape{Tasks: 3, Exclusive: job.ExclusiveNode}, job.Shape{}, true})

	t.Chdir(t.TempDir())
	writeFile(t, "tasks", "# ranks\r\n0 leader\r\n1,3 worker 'a b' \\\r\n %t/%o\r\n")
	writeFile(t, "cut", "0-1 worker \\")
	same(t, "tasks of a continued last line", read("srun --multi-prog cut").srun.Tasks, 2)
	s = read("srun --multi-prog tasks -x").srun
	commands, err := s.MultiProg(2)
	same(t, "commands", []any{commands, err, s.Tasks}, []any{[][]string{{"leader", "-x"}, {"worker", "a b", "1/0", "-x"}}, nil, 4})
	if _, err := s.MultiProg(4); err == nil || !strings.Contains(err.Error(), "rank 2") {
		t.Errorf("a rank with no command gave %v", err)
	}
}

func TestSallocOrder(t *testing.T) {
	for line, want := range map[string][]any{
		"SHELL=/bin/zsh salloc -N1":     {"interactive", []string{"/bin/zsh"}, false, 0},
		"salloc --no-shell":             {"no-shell", []string(nil), true, 0},
		"salloc -KHUP ./run.sh --quiet": {"run.sh", []string{"./run.sh", "--quiet"}, false, int(syscall.SIGHUP)},
	} {
		c, _ := (&daemon{}).prepare(t, line, "")
		s, err := readSalloc(c)
		same(t, line, []any{err, s.New.Request.Name, s.Argv, s.New.Detached, s.KillSignal}, slices.Concat([]any{nil}, want))
	}
}

// No script may crash sbatch, and one that is accepted arrives unchanged.
func FuzzScript(f *testing.F) {
	for _, line := range []string{"#SBATCH -N2 -t 1-0 -J 'a b' --begin=noon", "#PBS -l select=2:ncpus=4 -a 1200", "#SBATCH --export=A='1,2' --signal=B:1@2 --gres=gpu:x:1 -B 1:2"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		if strings.Contains(lines, "/") {
			return // It could name any file of the machine as a host list.
		}
		script := "#!/bin/sh\n" + lines
		c, _ := (&daemon{}).prepare(t, "sbatch --export-file=/dev/null", script)
		if _, s, err := readBatchJob(c); err == nil && s.Program.Script != script {
			t.Errorf("the script became %q", s.Program.Script)
		}
	})
}
