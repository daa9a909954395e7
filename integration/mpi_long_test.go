//go:build long

package integration

import (
	"slices"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// One test has them all, because the first use downloads them. They are kept where only root may read.
func TestTheMPILibrariesOfCondaForge(t *testing.T) {
	testneed.Programs(t, "micromamba")
	t.Run("two nodes", func(t *testing.T) { testLibraries(t, 0, "openmpi5", "mpich5", "intel") })

	libraries := []string{"openmpi4", "openmpi5", "mpich4", "mpich5", "intel"}
	c := startMPI(t, lab.Options{}, libraries...)
	var nodes []string
	for _, name := range lab.Names(4) {
		nodes = append(nodes, slices.Repeat([]string{name}, 8)...)
	}
	for _, library := range libraries {
		t.Run("32 ranks/"+library, func(t *testing.T) {
			for _, launcher := range []string{"srun", "mpirun-" + library} {
				c.Host("n1").In(t).Prints("salloc -Q -N4 -n32 "+launcher+" ring-"+library+" | sort",
					ringOutput(nodes...))
			}
		})
	}
	const program = ` -c 'from mpi4py.MPI import COMM_WORLD as w; all = w.gather(w.rank); w.rank or print(all)'`
	for _, library := range []string{"openmpi5", "mpich5"} {
		t.Run("mpi4py/"+library, func(t *testing.T) {
			for _, launcher := range []string{"srun", "mpirun-" + library} {
				c.Host("n1").In(t).Prints("salloc -Q -N3 -n4 "+launcher+" python-"+library+program, "[0, 1, 2, 3]")
			}
			shell := openScreen(t, c.Host("n1"))
			shell.typeAndExpect("srun -n2 --pty python-"+library+" -q\n", ">>>")
			shell.typeAndExpect("import mpi4py.MPI as m; print('size', m.COMM_WORLD.size)\n", "size 1")
		})
	}
}

func TestAnMPIStepSpansThisReleaseAndTheLast(t *testing.T) {
	t.Parallel()
	c := startMPI(t, lab.Options{Hosts: lab.Names(2), Unstarted: true}, "openmpi4", "mpich4")
	released := lab.Released(t)
	c.StartDaemonAs([]string{released}, "n1")
	c.StartDaemon("n2")
	c.AwaitIdle()
	for host, srun := range map[string]string{"n1": released + " srun", "n2": "srun"} {
		h := c.Host(host)
		for _, library := range []string{"openmpi4", "mpich4"} {
			h.Prints(srun+" -N2 -n4 ring-"+library+" | sort", ringOutput("n1", "n1", "n2", "n2"))
			h.Refuses(srun+" -N2 -n2 fault-"+library+" 1 abort", "rank 1 called MPI_Abort with code 7")
		}
	}
}
