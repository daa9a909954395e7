//go:build long

package integration

import (
	"slices"
	"testing"

	"skerry/integration/lab"
	"skerry/job/testneed"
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
				c.Host("n1").In(t).Prints("salloc -Q -N4 -n32 "+launcher+" ring-"+library+" | sort", ringOutput(nodes...))
			}
		})
	}
	const program = ` -c 'from mpi4py.MPI import COMM_WORLD as w; all = w.gather(w.rank); w.rank or print(all)'`
	for _, library := range []string{"openmpi5", "mpich5"} {
		t.Run("mpi4py/"+library, func(t *testing.T) {
			for _, launcher := range []string{"srun", "mpirun-" + library} {
				c.Host("n1").In(t).Prints("salloc -Q -N3 -n4 "+launcher+" python-"+library+program, "[0, 1, 2, 3]")
			}
		})
	}
}
