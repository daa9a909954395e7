//go:build long

package integration

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"skerry/integration/lab"
)

// underSystemd runs a script of the directory install in the virtual machine.
func underSystemd(t *testing.T, script string, args ...string) {
	t.Helper()
	underSystemdWith(t, []string{"--smp", "1x2x1"}, script, args...)
}

// underSystemdWith is underSystemd with further options for the machine.
func underSystemdWith(t *testing.T, options []string, script string, args ...string) {
	t.Helper()
	common := []string{"--systemd", "--hide", "/usr/local", "--timeout", "900"}
	command := []string{"--", absolute(t, "install/"+script)}
	mustSucceed(t, virtualMachine(t, slices.Concat(common, options, command, args)...))
}

// mustSucceed runs a machine and logs what it printed.
func mustSucceed(t *testing.T, machine *exec.Cmd) {
	t.Helper()
	output, err := machine.CombinedOutput()
	t.Log(indented(output))
	if err != nil {
		t.Fatal(err)
	}
}

func TestInstallUpgradeAndUninstallUnderSystemd(t *testing.T) {
	t.Parallel()
	newer := filepath.Join(t.TempDir(), "skerry")
	runTool(t, ".", "env", "CGO_ENABLED=0", "go", "build", "-trimpath", "-ldflags=-s -w -X skerry/cli.commit=newer",
		"-o", newer, "skerry")
	underSystemd(t, "binary", lab.Binary(t), newer)
}

func TestJobsOnNFSWithRootSquashOutliveItsServer(t *testing.T) {
	t.Parallel()
	underSystemdWith(t, []string{"--smp", "1x5x1", "--nfs"}, "nfs", lab.Binary(t))
}

func TestJobsRunAgainAfterRebootsUnderSystemd(t *testing.T) {
	t.Parallel()
	const rounds = 4
	options := []string{"--smp", "1x7x1", "--boots", strconv.Itoa(rounds + 1)}
	underSystemdWith(t, options, "reboot", lab.Binary(t), strconv.Itoa(rounds))
}
