//go:build long

package integration

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"skerry/internal/testneed"
)

func TestJobsRunFromTheARM64Binary(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "go", "apt-get", "cpio", "qemu-system-aarch64")
	dir := t.TempDir()
	cross := func(name, pkg string, verb ...string) string {
		binary := filepath.Join(dir, name)
		tool := []string{"env", "CGO_ENABLED=0", "GOARCH=arm64", "go"}
		runTool(t, ".", slices.Concat(tool, verb, []string{"-trimpath", "-ldflags=-s -w", "-o", binary, pkg})...)
		return binary
	}
	mustSucceed(t, exec.Command("vm/arm64-vm", "vm/arm64-jobs",
		cross("skerry", "skerry", "build"),
		cross("sched.test", "skerry/sched", "test", "-c"),
		cross("spawn.test", "skerry/launch/spawn", "test", "-c")))
}
