package example

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
)

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// startCluster puts the Slurm commands of a new cluster on PATH, until the test ends.
func startCluster(t *testing.T) {
	dir := t.TempDir()
	run(t, "skerry", "sandbox", "start", "--config=slurm.conf", dir)
	t.Cleanup(func() { run(t, "skerry", "sandbox", "stop", dir) })
	var variables map[string]string
	if err := json.Unmarshal([]byte(run(t, "skerry", "sandbox", "env", "--json", dir)), &variables); err != nil {
		t.Fatal(err)
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
}

func TestAJobFindsTheLargeNode(t *testing.T) {
	startCluster(t)
	if node := run(t, "srun", "--mem=500G", "printenv", "SLURMD_NODENAME"); node != "fat1" {
		t.Errorf("the job ran on %s", node)
	}
}
