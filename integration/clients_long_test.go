//go:build long

package integration

import (
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// The checks drive unmodified clients, and pass on Slurm too.
func TestRealClients(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "micromamba")
	prefix := cached(t, "clients")
	runTool(t, ".", "clients/setup", prefix)
	for _, client := range []string{"submitit", "dask"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			check := absolute(t, "clients/check_"+client+".py")
			// Each check has its own time limit.
			n1 := lab.Start(t, lab.Options{}).Host("n1")
			if output, err := n1.Command(prefix+"/bin/python3", check).CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
