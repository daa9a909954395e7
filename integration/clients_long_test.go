//go:build long

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"skerry/integration/lab"
	"skerry/job/testneed"
)

// The checks drive unmodified clients, and pass on Slurm too.
func TestRealClients(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "micromamba")
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	prefix := filepath.Join(cache, "skerry/clients")
	if output, err := exec.Command("clients/setup", prefix).CombinedOutput(); err != nil {
		t.Fatalf("clients/setup: %v\n%s", err, output)
	}
	for _, client := range []string{"submitit", "dask"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			check, err := filepath.Abs("clients/check_" + client + ".py")
			if err != nil {
				t.Fatal(err)
			}
			// Each check has its own time limit.
			if output, err := lab.Start(t, lab.Options{}).Host("n1").Command(prefix+"/bin/python3", check).CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
