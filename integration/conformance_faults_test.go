package integration

import (
	"strings"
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
	array := n1.Submit("-H -a 1-3 --wrap true")
	n1.Refuses("scancel "+array+"_4", "job id "+array+"_4: Invalid job id specified")
	n1.Must("scancel " + array + "_[3-4] && scancel " + array + "_3 " + array)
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
	n1.Refuses("scontrol notify "+stepped+" hello", "only a running job can be shown a message")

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

// The cases run as one admin. These features must also keep users apart, and hold at their limits.
func TestStepHooksAndMessagesKeepToTheirUser(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	root := c.Host("n1")
	owner := root.As(4321)
	other := root.As(4322)
	owner.Must(`printf '#!/bin/sh\necho print prolog $(id -u)\n' >before && ` +
		`printf '#!/bin/sh\necho $(id -u) $SLURM_STEP_ID >ended\n' >after && chmod +x before after`)
	id := owner.Submit("-o out --wrap 'srun --task-prolog=before --task-epilog=./after sleep 600'")
	owner.Becomes("cat out", "prolog 4321")

	pid := owner.Must("scontrol listpids " + id + ".0 | awk 'NR == 2 { print $1 }'")
	root.Prints("scontrol pidinfo "+pid, "Slurm JobId="+id+" has no time limit")
	other.Refuses("scontrol listpids", "no process")
	other.Refuses("scontrol pidinfo "+pid, "Failed to locate job")

	other.Refuses("scontrol notify "+id+" hello", "permission denied")
	owner.Refuses("scontrol notify "+id+" "+strings.Repeat("x", 257), "write one of 1 to 256")
	owner.Refuses("scontrol notify "+id+" ''", "write one of 1 to 256")
	root.Must("scontrol notify " + id + ` "$(printf 'two\nlines')"`)
	owner.Becomes("grep -o 'message from.*' out", `message from root: two\nlines`)
	root.Refuses("salloc -Q sh -c 'scontrol notify $SLURM_JOB_ID hello'", "neither a script nor a step")

	owner.Must("scancel " + id) // The epilog follows a task that was cancelled too.
	owner.Reaches(id, "CANCELLED")
	owner.Prints("cat ended", "4321 0")

	killed := root.Submit("--mem=20M --wrap 'tail /dev/zero'")
	root.Reaches(killed, "OUT_OF_MEMORY")
	root.Prints("sacct -nP -o ExitCode -j "+killed, "0:125\n0:125")
}

func TestWhatIsNotBuiltIsClearlyRefused(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	c.Write("work/staged.sh", "#!/bin/sh\n#DW jobdw capacity=1GB\ntrue\n")
	c.Write("work/parts.sh", "#!/bin/sh\n#SBATCH -n1\n#SBATCH hetjob\n#SBATCH -n2\ntrue\n")
	c.Write("work/slurm.conf", "ClusterName=c\nNodeName=n1 CPUs=1\nPlugStackConfig=/etc/slurm/plugstack.conf\n")
	for command, why := range map[string]string{
		"skerry scrontab -l":                              "there is no scrontab",
		"ln -s $(command -v skerry) sview && ./sview":     "there is no sview",
		"scontrol show federation":                        "there is no federation",
		"scancel --sibling=other 1":                       "there is no federation",
		"sbatch -M other --wrap true":                     "no cluster is named",
		"scontrol show burstbuffer":                       "there are no burst buffers",
		"sbatch --bb=capacity=1G --wrap true":             "there are no burst buffers",
		"sbatch staged.sh":                                "line 2 of the script: #DW: there are no burst buffers",
		"qsub staged.sh":                                  "there are no burst buffers",
		"sbatch parts.sh":                                 "heterogeneous jobs",
		"sbatch -n1 : -n2 staged.sh":                      "heterogeneous jobs",
		"salloc -n1 : -n2 true":                           "heterogeneous jobs",
		"srun -n1 hostname : -n2 hostname":                "heterogeneous jobs",
		"srun --het-group=0 true":                         "heterogeneous jobs",
		"srun --option-of-a-spank-plugin=1 true":          "there are no SPANK plugins",
		"salloc --option-of-a-spank-plugin=1 true":        "there are no SPANK plugins",
		"sbatch --option-of-a-spank-plugin=1 --wrap true": "there are no SPANK plugins",
	} {
		n1.Refuses(command, why)
	}
	n1.Says("sbatch --help", "no SPANK plugins")
	n1.Says("skerry import slurm.conf", "there are no SPANK plugins")
}
