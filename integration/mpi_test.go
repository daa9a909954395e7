package integration

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// oversubscribedMPI lets the libraries run as root, with more ranks than cores and no fabric.
var oversubscribedMPI = strings.Fields(`
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
	OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none I_MPI_PIN=off
	OMPI_MCA_mpi_yield_when_idle=1 I_MPI_WAIT_MODE=1
	OMPI_MCA_pml=ob1 OMPI_MCA_osc=^ucx OMPI_MCA_btl=^uct,ofi,openib OMPI_MCA_mtl=^ofi,psm,psm2
	HWLOC_COMPONENTS=-gl,-opencl,-pci`)

// startMPI makes a cluster whose PATH has what mpi/setup builds for these libraries.
func startMPI(t *testing.T, o lab.Options, libraries ...string) *lab.Cluster {
	t.Helper()
	testneed.Programs(t, "mpicc.openmpi", "mpirun.openmpi", "mpicc.mpich", "mpirun.mpich")
	c := lab.Start(t, o)
	c.Env = oversubscribedMPI
	runTool(t, ".", append([]string{"mpi/setup", c.Path("bin"), cached(t, "mpi")}, libraries...)...)
	return c
}

// ringOutput is the sorted output of ring, with its ranks on these nodes.
func ringOutput(nodes ...string) string {
	lines := []string{fmt.Sprint("sum=", len(nodes)*(len(nodes)-1)/2)}
	for rank, node := range nodes {
		here := len(slices.DeleteFunc(slices.Clone(nodes), func(other string) bool { return other != node }))
		lines = append(lines, fmt.Sprintf("rank %d of %d on %s, which has %d", rank, len(nodes), node, here))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestAnMPIJobRunsFromAnyNodeBeforeAndAfterTheLeaderIsKilled(t *testing.T) {
	t.Parallel()
	c := startMPI(t, lab.Options{}, "openmpi4")
	run := func(from, other string) {
		t.Helper()
		id := c.Host(from).Submit(`-N4 -n4 --wrap 'mpirun-openmpi4 ring-openmpi4 && srun hostname'`)
		c.Host(other).Becomes("sacct -nP -o JobName,State -j "+id,
			"wrap|COMPLETED\nbatch|COMPLETED\nring-openmpi4|COMPLETED\nhostname|COMPLETED")
		c.Host(other).Prints("sort slurm-"+id+".out", "n1\nn2\nn3\nn4\n"+ringOutput(lab.Names(4)...))
	}
	for _, name := range lab.Names(4) {
		run(name, c.Other(name))
	}
	dead := c.AwaitLeader("n1", 3).Leader
	c.Signal(dead, syscall.SIGKILL)
	c.AwaitLeader(c.Other(dead), 0, dead)
	c.StartDaemon(dead) // The job needs all four nodes.
	for _, name := range lab.Names(4) {
		run(name, c.Other(name))
	}
}

func TestDebiansMPILibraries(t *testing.T) {
	t.Parallel()
	testLibraries(t, nobody, "openmpi4", "mpich4")
}

func testLibraries(t *testing.T, uid int, libraries ...string) {
	c := startMPI(t, lab.Options{Hosts: lab.Names(2), CPUs: 3}, libraries...)
	for _, library := range libraries {
		t.Run(library, func(t *testing.T) {
			checks := map[string]func(*testing.T, *lab.Host, string){
				"srun": checkSrun, "mpirun": checkMpirun, "faults": checkFaults, "alone": checkAlone,
			}
			if strings.HasPrefix(library, "openmpi") {
				checks["keys"] = checkKeys
				checks["spawn"] = checkSpawn // Debian's MPICH fails a spawn by itself, and even under mpirun.
			}
			for name, check := range checks {
				t.Run(name, func(t *testing.T) {
					check(t, c.Host("n2").In(t).As(uid), library)
					for _, h := range c.Hosts() {
						h.In(t).Becomes("squeue -h; ls /dev/shm", "")
					}
				})
			}
		})
	}
}

// nobody is a user that every machine has, as Open MPI looks its user up.
const nobody = 65534

func checkSrun(_ *testing.T, h *lab.Host, library string) {
	ring := " ring-" + library + " | sort"
	h.Prints("srun -N2 -n4"+ring, ringOutput("n1", "n1", "n2", "n2"))
	h.Prints("srun -m arbitrary -w n1,n1,n1,n2"+ring, ringOutput("n1", "n1", "n1", "n2"))
	h.Prints("srun -N2 -n3 -m cyclic --mpi=pmi2"+ring, ringOutput("n1", "n2", "n1"))
	h.Prints("srun -N2 sh -c 'ring-"+library+" && ring-"+library+"' | sort | uniq -d", ringOutput("n1", "n2"))
}

// checkAlone runs the programs that have no other ranks to meet.
func checkAlone(t *testing.T, h *lab.Host, library string) {
	ring := "ring-" + library
	const sideBySide = ` sh -c '%[1]s & first=$!; %[1]s && wait $first' 2>&1`
	h.Prints("srun -n1 -w n1"+fmt.Sprintf(sideBySide, ring)+" | sort | uniq -d", ringOutput("n1"))

	shell := openScreen(t, h)
	shell.typeAndExpect("srun -N2 -n2 --pty bash --norc; echo left=$?\n"+ring+"\n", "rank 0 of 1 on n1", "sum=0")
	shell.typeAndExpect("fault-"+library+" 0 abort; echo status=$?\n", "status=7")
	shell.typeAndExpect("exit 0\n", "left=0")
	shell.typeAndExpect("srun -N2 -n2 --pty "+ring+"; echo left=$?\n", "rank 0 of 2 on n1", "sum=1", "left=0")
}

// checkKeys wants what Open MPI's own mpirun answers, and also the map and the refreshed value, which that may lack.
func checkKeys(_ *testing.T, h *lab.Host, library string) {
	const values = `
immediate, before any commit: not found
optional, before any commit: not found
timeout, before any commit: timeout
first value: 1
optional, after a get: 1
immediate, of a key never put: not found
timeout, of a key never put: timeout
second value, refreshed: 2
put later, with no fence: 3`
	h.Prints("srun -N2 -n4 keys-"+library, "map: (vector,(0,2,2))\nnodes: n1,n2\non n2: 2 3"+values)
}

func checkSpawn(_ *testing.T, h *lab.Host, library string) {
	h.Refuses("srun -N2 fault-"+library+" 1 spawn", "not supported under srun; start the program with mpirun")
}

func checkMpirun(_ *testing.T, h *lab.Host, library string) {
	run := func(options, command, record string) (output string) {
		id := h.Submit(options + " --wrap 'mpirun-" + library + " " + command + "; echo $? >$SLURM_JOB_ID.status'")
		h.Reaches(id, "COMPLETED")
		h.Becomes("sacct -nP -o JobName,NNodes,NCPUS,NTasks,State,ExitCode -j "+id+".0",
			record+h.Must("cat "+id+".status")+":0")
		return "slurm-" + id + ".out"
	}
	ring := "ring-" + library
	h.Prints("sort "+run("-N2 --ntasks-per-node=2", ring, ring+"|2|4|4|COMPLETED|"), ringOutput("n1", "n1", "n2", "n2"))
	h.Prints("sort "+run("-m arbitrary -w n1,n1,n1,n2", ring, ring+"|2|4|4|COMPLETED|"),
		ringOutput("n1", "n1", "n1", "n2"))
	run("-N2 --ntasks-per-node=2", "-n 3 fault-"+library+" 2 abort", "fault-"+library+"|2|4|3|FAILED|")
}

func checkFaults(t *testing.T, h *lab.Host, library string) {
	for _, fault := range []struct {
		kind, words, record string
		status              int
	}{
		{"abort", "called MPI_Abort with code 7", "FAILED|7:0", 7},
		{"crash", "was killed by signal 11", "FAILED|0:11", 139},
		{"quit", "exited with code 0 without calling MPI_Finalize", "FAILED|1:0", 1},
	} {
		name := library + "-" + fault.kind
		r := h.Run("srun -N2 -n3 -J " + name + " fault-" + library + " 2 " + fault.kind)
		ended := time.Now()
		if r.Status != fault.status || !strings.Contains(r.Stderr, "on n2: rank 2 "+fault.words) {
			t.Errorf("%s: want status %d and %q, got %s", fault.kind, fault.status, fault.words, r)
		}
		if at, err := strconv.ParseFloat(strings.TrimPrefix(r.Stdout, "fault at "), 64); err == nil {
			t.Logf("%s: srun ended %d ms after the fault", fault.kind, ended.UnixMilli()-int64(at*1000))
		}
		h.Becomes("sacct -nP -o State,ExitCode --name "+name, fault.record+"\n"+fault.record)
	}
}

func TestMPIInUnusualSteps(t *testing.T) {
	t.Parallel()
	c := startMPI(t, lab.Options{Hosts: lab.Names(2)}, "openmpi4", "mpich4")
	n1 := c.Host("n1")
	for _, library := range []string{"openmpi4", "mpich4"} {
		n1.Refuses(`srun -N2 sh -c '[ $SLURM_PROCID = 0 ] || exit 3; exec ring-`+library+`'`,
			"on n2: rank 1 exited with code 3 while the other ranks still wait")
	}
	n1.Refuses(`srun -N2 sh -c 'fault-mpich4 1 quit; sleep 1000'`,
		"on n2: rank 1 ended its program without calling MPI_Finalize")
	// Rank 1's first program waits for rank 0, and so is still there when its second starts.
	n1.Refuses(`srun -N2 sh -c '[ $SLURM_PROCID = 0 ] && exec sleep 1000; ring-mpich4 & ring-openmpi4; sleep 1000'`,
		"on n2: rank 1 started a second MPI program beside its first")
	shell := openScreen(t, n1)
	shell.typeAndExpect("srun --pty sh -c 'fault-openmpi4 0 abort; echo status=$?; fault-mpich4 0 abort; "+
		"echo status=$?; ring-openmpi4'\n", "status=7", "status=7", "sum=0")
	n1.Prints(`srun -n2 --mpi=none sh -c 'env | grep -c ^PMI || true'`, "0\n0")
	n1.Prints(`srun sbatch -Q -W -o env.out --wrap 'env | grep -c -e ^PMI -e ^SLURM_STEP || true' >/dev/null; `+
		`cat env.out`, "0")
}

func TestAOneNodeOpenMPIRunIsNamedInItsScript(t *testing.T) {
	t.Parallel()
	n1 := startMPI(t, lab.Options{Hosts: lab.Names(1)}, "openmpi4").Host("n1")
	id := n1.Submit(`-n2 --wrap 'mpirun-openmpi4 sha256sum /dev/zero'`)
	n1.Becomes("sstat -nP -o AveCPU -j "+id+".batch | grep -vc '^00:00[:.]00' ", "1")
	n1.Must("scancel " + id)
	n1.Reaches(id, "CANCELLED")
	n1.Becomes("skerry show "+id+" | grep -c '^batch .*sha256sum'", "1")
}
