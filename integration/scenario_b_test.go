package integration

import (
	"testing"

	"skerry/integration/lab"
)

func TestScenarioBSixtyCPUsAskedSixtyGranted(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(3), CPUs: 24, Tables: `
[partitions.debug]
default = true
default_time = "1m"
max_time = "1h"
[limits]
nodes_per_job = 16`})
	ann := c.Host("n2").As(4001)
	first := ann.Submit("-w n1 -c 8 -t 60 --wrap 'gate end'")
	ann.Reaches(first, "RUNNING")

	c.Write("work/inside", `#!/bin/sh
echo $SLURM_JOB_ID >id
echo $SLURM_JOB_NODELIST $SLURM_JOB_CPUS_PER_NODE $SLURM_TASKS_PER_NODE
srun sh -c 'echo $SLURMD_NODENAME $SLURM_CPUS_ON_NODE' | sort | uniq -c | xargs
scontrol -d show job $SLURM_JOB_ID | grep -o 'Nodes=[^ ]* CPU_IDs=[^ ]*'`)
	ann.Prints("salloc -Q -p debug -n 5 -c 12 ./inside",
		"n[1-3] 12,24(x2) 1,2(x2)\n1 n1 12 2 n2 24 2 n3 24\nNodes=n1 CPU_IDs=8-19\nNodes=n[2-3] CPU_IDs=0-23")
	ann.Becomes("sacct -XnP -j $(<id) -o AllocCPUS,NNodes,Timelimit,State", "60|3|00:01:00|COMPLETED")

	// 64 CPUs are free, but six whole tasks fit only once the first job has ended.
	waits := ann.Submit("-n 6 -c 12 --wrap true")
	ann.Becomes("squeue -h -o %r -j "+waits, "Resources")
	ann.Refuses("sbatch -n 7 -c 12 --wrap true", "7 tasks", "12 CPUs", "6", "--ntasks")
	ann.Refuses("sbatch -t 61 --wrap true", "1:01:00", "1:00:00", "--time")
	ann.Must("touch end")
	ann.Reaches(waits, "COMPLETED")
}
