package integration

import (
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
)

func TestPBSScriptsAndCommands(t *testing.T) {
	t.Parallel()
	c := startMPI(t, lab.Options{Hosts: lab.Names(3)}, "openmpi4", "mpich4")
	h := c.Host("n3").As(nobody)
	c.Write("work/ring.pbs", `#PBS -N ring -j oe
#PBS -l nodes=n1:ppn=2+n2:ppn=2,walltime=0:10:00
cd $PBS_O_WORKDIR
echo $PBS_NP $PBS_NUM_NODES $PBS_NUM_PPN $NCPUS $PBS_WALLTIME $PBS_ENVIRONMENT $(cat $PBS_NODEFILE)
for mpi in openmpi4 mpich4; do
	mpirun-$mpi -np $(wc -l <$PBS_NODEFILE) -machinefile $PBS_NODEFILE ring-$mpi | sort
done
sbatch -QW -o child --wrap 'echo "[$PBS_NODEFILE$PBS_JOBID]"'
`)
	id := h.Must("qsub -W block=true ring.pbs")
	ring := ringOutput("n1", "n1", "n2", "n2")
	h.Prints("cat ring.o"+id+" child", "4 2 2 2 600 PBS_BATCH n1 n1 n2 n2\n"+ring+"\n"+ring+"\n[]")
	h.Prints("qstat "+id+" 2>&1 || echo $?", "qstat: "+id+" Job has finished; -x lists it\n35")
	h.Prints("qstat -xf "+id+".head | grep -E 'job_state|exec_host|Exit_status'",
		"    job_state = F\n    exec_host = n1/0*2+n2/0*2\n    Exit_status = 0")
	h.Must("mkdir logs; qsub -W block=true -o logs -l select=1:ncpus=4:mpiprocs=2 -- printenv OMP_NUM_THREADS")
	h.Prints("cat logs/STDIN.o*", "2")
	h.Prints("qstat 999 2>&1 || echo $?", "qstat: Unknown Job Id 999\n153")

	array := h.Must("echo 'sleep 600' | qsub -N sweep -J 1-3%1")
	after := h.Must("qsub -N after -W depend=afterany:" + array + "[] -- true")
	states := func(options string) string { return "qstat " + options + " | awk 'NR > 2 { print $1, $5 }'" }
	withIDs := strings.NewReplacer("A", array, "Z", after).Replace
	h.Becomes(states(""), withIDs("A[] B\nZ H"))

	dead := c.AwaitLeader("n1", 3).Leader
	c.Signal(dead, syscall.SIGKILL)
	c.StartDaemon(dead)
	h.Becomes(states("-t"), withIDs("A[1] R\nA[2] Q\nA[3] Q\nZ H"))
	c.Host("n1").As(4001).Prints("qdel all; { qdel "+array+"[] 2>&1 || true; } | grep -c -m1 denied", "1")
	h.Must("qdel " + array + "[2].head")
	h.Becomes(states("-t"), withIDs("A[1] R\nA[3] Q\nZ H"))
	h.Prints("qstat -Q | awk 'NR > 2 { print $4, $5, $6, $7 }'", "3 1 1 1")
	h.Prints("qstat -a | tail -n +6 | awk '{ print $1, $10 }'", withIDs("A[] B\nZ H"))
	h.Prints("qstat -f @$(qstat -B | awk 'NR > 2 { print $1 }') | grep -c job_state", "2")
	h.Refuses("qstat nosuch", "Unknown queue")
	h.Must("qdel all")
	h.Becomes("qstat", "")

	shell := openScreen(t, h)
	shell.typeAndExpect("qsub -I -l nodes=2:ppn=3; echo left=$?\n")
	shell.typeAndExpect("echo $PBS_ENVIRONMENT has $(wc -l <$PBS_NODEFILE)\n", "PBS_INTERACTIVE has 6")
	shell.typeAndExpect("exit 0\n", "left=0")
}
