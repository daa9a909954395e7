package submit

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/slurmtest"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

func TestOptionsMakeTheShape(t *testing.T) {
	d := startDaemon(t)
	t.Chdir(t.TempDir())
	slurmtest.WriteFile(t, "hosts", "\ufeffn2*2 # twice\r\nn[3-4]\r\n")
	for options, want := range map[string]job.Shape{
		"-N2-4 --tasks-per-node 3 -c2": {
			MinNodes: 2, MaxNodes: 4, TasksPerNode: 3, CPUsPerTask: 2,
		},
		"-N 2-4 --use-min-nodes":    {MinNodes: 2, MaxNodes: 2},
		"--mem=1500k":               {MemPerNode: 2 * topology.MiB},
		"--mem=0 --exclusive=numa":  {AllMemory: true, Exclusive: job.ExclusiveNUMA},
		"--gres=gpu":                {GPUsPerNode: 1},
		"--gpu-mem=1.5G":            {Resources: job.Quantities{gpuMemory(1536)}},
		"--gpu-mem=40G -G2":         {GPUs: 2, Resources: job.Quantities{gpuMemory(40 << 10)}},
		"--gres=shard:a100:2":       {GPUType: "a100", Resources: job.Quantities{gpuMemory(2048)}},
		"--gres=shard:2 --gres=gpu": {GPUsPerNode: 1},
		"--gres=gpu,FPGA:2 -L Matlab,matlab:2": {GPUsPerNode: 1, Resources: job.Quantities{
			{Resource: "gres/fpga", Amount: 2}, {Resource: "license/matlab", Amount: 3},
		}},
		"--gres=gpu:a100":                  {GPUsPerNode: 1, GPUType: "a100"},
		"--gres gres/gpu:a100:2":           {GPUsPerNode: 2, GPUType: "a100"},
		"-G v100:4 --cpus-per-gpu=6":       {GPUs: 4, GPUType: "v100", CPUsPerGPU: 6},
		"--tres-per-task=cpu=4,gres/gpu=1": {CPUsPerTask: 4, GPUsPerTask: 1},
		"--gpus-per-socket=2 -B 2:*:1":     {GPUsPerNode: 4, ThreadsPerCore: 1},
		"--hint=nomultithread --switches=1@10 --span-island": {
			ThreadsPerCore: 1, Switches: 1, SwitchWait: 10 * time.Minute, SpanIslands: true,
		},
		"-m plane=2:cyclic -x 'n1 n2'": {
			Layout: job.Layout{Kind: job.Plane, Plane: 2, Suffix: ":cyclic"}, Exclude: []string{"n1", "n2"},
		},
		"-m '*:Block:*,Pack'":  {Layout: job.Layout{Kind: job.Block, Suffix: ":block:block,pack"}},
		"-m nopack --nodes=-4": {Layout: job.Layout{Suffix: ",nopack"}, MinNodes: 1, MaxNodes: 4},
		"-m arbitrary -w ./hosts": {
			Tasks: 4, Nodes: []string{"n2", "n3", "n4"}, Layout: job.Layout{
				Kind: job.Arbitrary, Hosts: []string{"n2", "n2", "n3", "n4"},
			},
		},
	} {
		d.MustRun(t, "sbatch --wrap true "+options, "")
		slurmtest.Equal(t, options, *new(slurmtest.Last(t, d, api.Submit).Request).Shape(), want)
	}
}

func TestStrongerSourcesWin(t *testing.T) {
	d := startDaemon(t)
	script := "#!/bin/sh\n#SBATCH -J line -t 5 -p line --mem=1G --signal B:USR2@30 -a 0-9%2\n"
	const variables = "SBATCH_TIMELIMIT=0:61 SBATCH_JOB_NAME=variable SBATCH_EXCLUSIVE= SBATCH_WAIT=0"
	d.MustRun(t, variables+" sbatch -J flag --mem-per-cpu=2G", script)
	s := slurmtest.Last(t, d, api.Submit)
	slurmtest.Equal(t, "name, time and partition", []any{s.Request.Name, s.Request.TimeLimit, s.Request.Partitions},
		[]any{"flag", 2 * time.Minute, []string{"line"}})
	slurmtest.Equal(t, "shape", *s.Request.Shape(),
		job.Shape{MemPerCPU: 2 * topology.GiB, Exclusive: job.ExclusiveNode})
	slurmtest.Equal(t, "warning", *s.Request.Warning,
		job.Warning{Signal: int(syscall.SIGUSR2), Before: 30 * time.Second, Batch: true})
	slurmtest.Equal(t, "array and script", []any{s.Array.Count, s.Array.Limit, s.Program.Script}, []any{10, 2, script})
}

func TestTooFewTasksShrinkTheJobWithAWarning(t *testing.T) {
	d := startDaemon(t)
	for options, want := range map[string]job.Shape{
		"-N 3 -n 2":      {MinNodes: 2, MaxNodes: 2, Tasks: 2},
		"-w n[1-3] -n 2": {Tasks: 2, Nodes: []string{"n1", "n2"}},
	} {
		slurmtest.Contains(t, options, d.Run(t, "sbatch --wrap true "+options, "").Stderr,
			"warning: 2 tasks cannot fill")
		slurmtest.Equal(t, options, *new(slurmtest.Last(t, d, api.Submit).Request).Shape(), want)
	}
}

func TestOnlyAnExplicitOpenModeTruncates(t *testing.T) {
	d := startDaemon(t)
	for line, want := range map[string]job.Files{
		"sbatch":                      {},
		"sbatch --open-mode=truncate": {Truncate: true},
		"SBATCH_OPEN_MODE=t sbatch --open-mode=append": {Append: true},
	} {
		d.MustRun(t, line+" --wrap true", "")
		slurmtest.Equal(t, line, slurmtest.Last(t, d, api.Submit).Request.Files, want)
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
		{
			"sbatch", "#!/bin/sh\n#SBATCH --output=“/abs/x”\n",
			"line 2 of the script: --output: \"“/abs/x”\" has typeset",
		},
		{"sbatch", "#!/bin/sh\n#SBATCH -o $HOME/logs/%j.out\n", `no shell expands "$HOME"`},
		{"sbatch", "#!/bin/sh\n#SBATCH -J ~ -o %x/out\n", `no shell expands "~"`},
		{"sbatch", "#!/bin/sh\n#BSUB -J fit[1-9]\n", "asks for an array"},
		{"sbatch --wrap true --export=A=“x”", "", "typeset quotes"},
		{"sbatch --wrap true -D /scratch/$USER", "", `--chdir: no shell expands "$USER"`},
		{"sbatch --wrap true --open-mode=", "", "neither append nor truncate"},
		{"srun -pty bash", "", "did you mean --pty?"},
		{"srun TOKEN=a/b prog", "", "TOKEN=... sets a variable"},
		{"salloc TOKEN=x prog", "", "TOKEN=... sets a variable"},
		{"sbatch", "#!/bin/sh\n" + strings.Repeat("x", job.MaxScript), "over the limit of 4M"},
		{"sbatch", "#!/bin/sh\n\n#SBATCH --time=soon\n", `line 3 of the script: --time: "soon" is not a time`},
		{"sbatch", "#!/bin/sh\n#SBATCH –N 2\n", `"\u2013N" is not an option; the line has a typeset dash`},
		{"sbatch", "#!/bin/sh\n#SBATCH -J –a -–mem=1\n", `"-\u2013mem=1" is not an option`},
		{"sbatch", "#!/bin/sh\n#SBATCH -J “my job”\n", "typeset dash or quote"},
		{"sbatch", "#!/bin/sh\n#SBATCH --cpu_bind=cores\n", "an option of srun"},
		{"sbatch", "#!/bin/sh\n#SBATCH --partiton=x\n", "did you mean --partition?"},
		{"sbatch", "#!/bin/sh\n#SBATCH hetjob\n", "heterogeneous"},
		{"sbatch", "#!/bin/sh\n#PBS -I\n", "--ignore-pbs"},
		{"sbatch --wrap true --reboot", "", "--reboot: not supported"},
		{"sbatch --wrap true --mem=1 --mem-per-cpu=1", "", "exclude each other"},
		{"sbatch --wrap true --gres=fpga:big:1", "", "only GPUs have types"},
		{"sbatch --wrap true --gres=mps:50", "", "--gpu-mem=SIZE"},
		{"sbatch --wrap true --gres=gpu:1,shard:2", "", "either whole GPUs or shards"},
		{"sbatch --wrap true --gres=shard:2 -G1", "", "either whole GPUs or shards"},
		{"sbatch --wrap true --gres=shard:2 --gpu-mem=1G", "", "give just one"},
		{"sbatch --wrap true --gres=shard:2 -n2 --ntasks-per-gpu=2", "", "either whole GPUs or shards"},
		{"sbatch --wrap true --gres=shard:8G", "", "write --gpu-mem=8G"},
		{"sbatch --wrap true --gres=gpu:0.5", "", "Invalid generic resource"},
		{"sbatch --wrap true --gres=gpu:-1", "", "Invalid generic resource"},
		{"sbatch --wrap true --gpu-mem=8", "", "write 8G"},
		{"sbatch --wrap true -L a:x", "", "Invalid license specification"},
		{"sbatch --wrap true -n 0", "", "not a count"},
		{"SBATCH_TIMELIMIT=x sbatch --wrap true", "", "$SBATCH_TIMELIMIT"},
		{"sbatch --wrap true -x n77", "", "there is no node n77"},
		{"sbatch", "#!/bin/sh\n#SBATCH: -n 2\n", `":" is not an option`},
		{"sbatch", "#!/bin/sh\n#BSUB -R span\n", "--ignore-pbs"},
		{"srun -n 2", "", "No command given"},
		{"srun --container=/bundle true", "", "no OCI bundles"},
		{"srun --cpu_bind=tight true", "", "--cpu-bind"},
	} {
		result := d.Run(t, c.line, c.script)
		if result.Status != 1 || !strings.Contains(result.Stderr, c.want) {
			t.Errorf("%s with %.40q: status %d, %q; want %q", c.line, c.script, result.Status, result.Stderr, c.want)
		}
	}
}

// A field that is added to a request needs an option, or a line here that says why it has none.
func TestEveryFieldOfARequestHasAnOption(t *testing.T) {
	isSet := map[string]bool{
		// sbatch works these out.
		"Batch": true, "PBS": true, "SubmitDir": true, "SubmitHost": true, "Command": true, "SubmitLine": true,
		"Unread": true,
		// finishRequest makes these from several options.
		"Shape.Nodes": true, "Shape.Layout.Hosts": true, "Dependency.Keep": true, "Container": true,
		// No node offers counted resources until the config file has keys for them.
		"Shape.Resources": true,
	}
	// Each option accepts at least one of these.
	values := []string{
		"", "0", "2", "2@10", "noon", "USR1", "END", "a100:2", "plane=2", "append", "truncate", "after:1?after:2",
		"pack",
	}
	o := &submitOptions{now: slurmtest.Noon}
	table := o.sbatchTable()
	for i := range table {
		for _, value := range values {
			o.reset()
			if err := option.Apply([]option.Setting{{Option: &table[i], Text: value}}); err != nil {
				continue
			}
			for name, field := range slurmtest.Fields(&o.request) {
				isSet[name] = isSet[name] || !field.IsZero()
			}
		}
	}
	for name := range slurmtest.Fields(&o.request) {
		if !isSet[name] {
			t.Errorf("no option of sbatch sets the request's %s", name)
		}
	}
}

func gpuMemory(mebibytes int64) job.Quantity {
	return job.Quantity{Resource: job.GPUMemory, Amount: mebibytes << 20}
}
