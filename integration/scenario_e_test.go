package integration

import (
	"testing"

	"skerry/integration/lab"
)

// The record must name what ran and how it ended, and not the helpers of mpirun.
func TestScenarioEStepsThatHideWhatRan(t *testing.T) {
	t.Parallel()
	c := startMPI(t, lab.Options{Tables: "[steps]\nalways_extern = true"}, "openmpi4")
	c.Write("work/job.sh", `#!/bin/bash
#SBATCH -N 4 -n 4 -c 2 --mem=1G -t 5
mpirun-openmpi4 hello.exe
srun hello.exe
srun -n 8 -c 1 hello.exe
srun NoSuchCommand
mpirun-openmpi4 NoSuchCommand
echo $? >status
srun -N1 -n1 -c1 scontrol show job $SLURM_JOB_ID
`)
	n3 := c.Host("n3")
	n3.Must("cp ../bin/ring-openmpi4 ../bin/hello.exe")
	id := n3.Submit("-o out job.sh")
	n3.Reaches(id, "COMPLETED")
	n3.Prints("grep sum= out", "sum=6\nsum=6\nsum=28")
	n3.Prints("sacct -nP -o JobName,NNodes,NCPUS,NTasks,State,ExitCode -j "+id, `job.sh|4|8||COMPLETED|0:0
batch|1|2|1|COMPLETED|0:0
extern|4|8|4|COMPLETED|0:0
hello.exe|4|8|4|COMPLETED|0:0
hello.exe|4|8|4|COMPLETED|0:0
hello.exe|4|8|8|COMPLETED|0:0
NoSuchCommand|4|8|4|FAILED|2:0
NoSuchCommand|4|8|4|FAILED|`+n3.Must("grep -vx 0 status")+`:0
scontrol|1|1|1|COMPLETED|0:0`)
	n3.Says("skerry show "+id, "mpirun.openmpi NoSuchCommand", "REQMEM", "USERCPU", "SYSCPU", "LOAD", "MAXRSS", "MAXVM",
		"START", "END", "ELAPSED")
}
