//go:build long

package integration

import (
	"path/filepath"
	"testing"

	"skerry/integration/lab"
)

// underSystemd runs a script of the directory install in the virtual machine.
func underSystemd(t *testing.T, script string, args ...string) {
	t.Helper()
	output, err := virtualMachine(t, append([]string{"--systemd", "--smp", "1x2x1", "--timeout", "900", "--", absolute(t, "install/"+script)}, args...)...).CombinedOutput()
	if t.Log(string(output)); err != nil {
		t.Fatal(err)
	}
}

func TestInstallUpgradeAndUninstallUnderSystemd(t *testing.T) {
	t.Parallel()
	newer := filepath.Join(t.TempDir(), "skerry")
	runTool(t, ".", "env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-ldflags=-s -w -X skerry/cli.commit=newer", "-o", newer, "skerry")
	underSystemd(t, "binary", lab.Binary(t), newer)
}
