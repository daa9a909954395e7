package manager

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestTheNodesNamesComeBeforeTheMachines(t *testing.T) {
	got := string(hostsWith([]string{"n1", "n2"}, []byte("10.0.0.1 n1\n")))
	if want := "127.0.2.1 n1\n127.0.2.2 n2\n10.0.0.1 n1\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAProcessIsKnownByItsCommandLine(t *testing.T) {
	type answer struct {
		role role
		node string
	}
	for commandLine, want := range map[string]answer{
		"skerry sandbox --stage manager":             {managerRole, ""},
		"skerry sandbox --stage serve -- n2":         {daemonRole, "n2"},
		"skerry sandbox --stage serve-crashed -- n2": {daemonRole, "n2"},
		"skerry-supervisor /dir cluster n3":          {supervisorRole, "n3"},
		"srun hostname":                              {commandRole, ""},
		"skerry sandbox stop dir":                    {noRole, ""},
		"skerry sandbox --stage program -- make":     {noRole, ""},
	} {
		if r, node := roleOf(strings.Fields(commandLine)); (answer{r, node}) != want {
			t.Errorf("%s: got %v on %q, want %v", commandLine, r, node, want)
		}
	}
}

func TestASignalNeverReachesALaterProcessWithThePid(t *testing.T) {
	cmd := exec.Command("sleep", "60")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	child, _ := inspect(cmd.Process.Pid)
	if !slices.Contains(descendants(os.Getpid()), child) {
		t.Errorf("%v is not beneath this process", child)
	}
	earlier := child
	earlier.Started--
	earlier.signal(syscall.SIGKILL)
	child.signal(syscall.SIGTERM)
	if err := cmd.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("it ended with %v", err)
	}
}
