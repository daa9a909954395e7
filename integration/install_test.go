//go:build long

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"skerry/integration/lab"
	"skerry/job/testneed"
)

// runTool returns the output of a program that has to succeed in dir.
func runTool(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", argv, err, output)
	}
	return string(output)
}

// underSystemd runs a script of the directory install in the virtual machine.
func underSystemd(t *testing.T, script string, args ...string) {
	t.Helper()
	testneed.Root(t)
	testneed.Programs(t, "apt-get")
	if runtime.GOARCH != "amd64" {
		testneed.Lacks(t, "an amd64 machine")
	}
	here, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	t.Log(runTool(t, here, append([]string{"vm/cgroup2-vm", "--systemd", "--smp", "1x2x1", "--timeout", "900", "--", filepath.Join(here, "install", script)}, args...)...))
}

func TestInstallUpgradeAndUninstallUnderSystemd(t *testing.T) {
	t.Parallel()
	newer := filepath.Join(t.TempDir(), "skerry")
	runTool(t, ".", "env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-ldflags=-s -w -X skerry/cli.commit=newer", "-o", newer, "skerry")
	underSystemd(t, "binary", lab.Binary(t), newer)
}
