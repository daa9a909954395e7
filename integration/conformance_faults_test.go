package integration

import (
	"testing"

	"skerry/integration/lab"
)

// The conformance cases leave out what Slurm does badly. This is what skerry does instead.
func TestSlurmsFaultsAreNotRepeated(t *testing.T) {
	t.Parallel()
	n1 := lab.Start(t, lab.Options{Hosts: lab.Names(2), Top: `keep_ended = "1s"`}).Host("n1")
	n1.Refuses("sbatch -N 3 --wrap true", "Batch job submission failed")
	n1.Refuses("sbatch -n 17 --wrap true", "Batch job submission failed")
	n1.Refuses("sbatch -d afterok:999 --wrap true", "no job 999")
	n1.Refuses("scancel 999", "Invalid job id specified")
	n1.Must("scancel --quiet 999")
	n1.Refuses("scontrol show hostnames 'n[1-'", "has no ]")
	n1.Refuses("squeue -j ''", "an argument is empty")

	failed := n1.Submit("-J short --wrap 'exit 200'")
	n1.Prints("sacct -XnP -o JobName,Partition -j "+failed, "short|main")
	doomed := n1.Submit("-d afterok:" + failed + " --wrap true")
	n1.Reaches(doomed, "CANCELLED")
	n1.Prints("sacct -XnP -o ExitCode -j "+failed, "200:0")

	astray := n1.Submit("-D /absent -o $PWD/astray --wrap true")
	n1.Reaches(astray, "FAILED")
	n1.Says("skerry why "+astray, "/absent")
	n1.Prints("sbatch -QW -o new/out -c 4 --wrap 'srun --exact printenv SLURM_CPUS_ON_NODE'; cat new/out", "4")
	n1.Must("sbatch -QW -n 2 --mem=1G --wrap 'srun -n1 --exact gate second & srun -n1 --exact touch second; wait'")
	n1.Must("sbatch -QW --wrap 'srun gate overlapped & srun --overlap touch overlapped; wait'")

	const ownPID = `test $SLURM_TASK_PID = $$`
	n1.Must("sbatch -QW -n2 --wrap '" + ownPID + "'; srun -n2 sh -c '" + ownPID + "'")
	stepped := n1.Submit("--wrap 'srun -n1 --label echo -n hi'")
	n1.Reaches(stepped, "COMPLETED")
	n1.Prints("sacct -nP -o SubmitLine -j "+stepped+".0 | tail -1", "srun -n1 --label echo -n hi")
	n1.As(4321).Prints("sacct -anP -o JobID,SubmitLine -j "+stepped+".0 | tail -1", stepped+".0|")
	n1.Refuses("scontrol notify "+stepped+" hello", "notify is not supported: signal the job")

	again := n1.Submit(`--wrap '[ "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 600; }'`)
	n1.Reaches(again, "COMPLETED")

	// Clients cancel jobs that have long left the queue.
	n1.Becomes("squeue -j "+failed+" 2>&1 || true", "slurm_load_jobs error: Invalid job id specified")
	n1.Must("scancel " + failed)
}

// No recorded case can show these: Slurm sets no PBS variables, and its cluster had no GPUs.
func TestVariablesBeyondTheCases(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Nodes: `gpus = ["/dev/full", "/dev/zero"]`})
	const told = `srun -l $bind printenv CUDA_VISIBLE_DEVICES | sort | xargs`
	c.Host("n1").Prints("sbatch -QW -o out -n2 --gpus-per-task=1 --gpu-bind=none --wrap '"+told+"; "+
		"bind=--gpu-bind=map_gpu:1,0; "+told+"'; cat out", "0: 0,1 1: 0,1\n0: 1 1: 0")
	c.Host("n1").Prints("salloc -Q -n2 --gpus=2 --gpu-bind=single:1 sh -c '"+told+"'", "0: 0 1: 1")
	c.Write("work/job.pbs", "#!/bin/sh\n#PBS -N fit -J 7-7 -o out\necho $PBS_JOBNAME $PBS_ARRAY_INDEX $PBS_O_WORKDIR\n")
	c.Host("n1").Prints("sbatch -QW job.pbs; cat out", "fit 7 "+c.Path("work"))
}
