package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"skerry/bus"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/topology"
)

// newChecker returns the checker of a node n1 with this config file.
func newChecker(t *testing.T, text string) *checker {
	t.Helper()
	file, err := config.Parse("the test's file", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return &checker{output: &strings.Builder{}, nodeName: "n1", file: file}
}

// expect requires this many faults, and each phrase somewhere in what was printed.
func expect(t *testing.T, c *checker, faults int, phrases ...string) {
	t.Helper()
	printed := fmt.Sprint(c.output)
	if c.faults != faults {
		t.Errorf("got %d faults, want %d, in:\n%s", c.faults, faults, printed)
	}
	for _, phrase := range phrases {
		if !strings.Contains(printed, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, printed)
		}
	}
}

func TestAVerdictIsInColumnsAndCannotDriveTheTerminal(t *testing.T) {
	c := newChecker(t, "")
	c.warn("names", "a\x1b[2J", "mend it")
	c.fault("clock", "b", "")
	const want = "warning  names     a\\x1b[2J\n" +
		"                   remedy: mend it\n" +
		"FAULT    clock     b\n"
	expect(t, c, 1, want)
}

func TestAFileThatIsNamedMustExist(t *testing.T) {
	err := newChecker(t, "").checkFile(filepath.Join(t.TempDir(), "missing.toml"))
	if err == nil || !strings.Contains(err.Error(), "correct the path") {
		t.Errorf("got %v", err)
	}
}

func TestMissingProgramsAndDirectoriesAreFaults(t *testing.T) {
	c := newChecker(t, strings.ReplaceAll(`mail_command = "DIR/mail -t"
		[[nodes]]
		prolog = "DIR/prolog"
		epilog = "/bin/sh"
		scratch = "DIR/scratch"
		mounts = ["/", "DIR"]`, "DIR", t.TempDir()))
	c.checkPaths(c.file.Settings.Node("n1"))
	c.checkMail()
	expect(t, c, 4, "prolog cannot be run", "is not a directory", "is not mounted", "mail would wait")
}

func TestUnknownUsersAreToldFromAFailingDirectory(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	const getent = "#!/bin/sh\ncase $3 in wheel) exit 0;; typo) exit 2;; *) exit 1;; esac"
	if err := os.WriteFile(filepath.Join(dir, "getent"), []byte(getent), 0o755); err != nil {
		t.Fatal(err)
	}
	c := newChecker(t, "admins = \"wheel remote\"\n[limits.users.typo]\ncpus = 1")
	c.checkUsersAndGroups(t.Context())
	expect(t, c, 0, `n1 knows no user "typo", which limits.users names`, `"remote", which admins names, cannot be`)
	if printed := fmt.Sprint(c.output); strings.Contains(printed, "wheel") {
		t.Errorf("a group that exists is named in:\n%s", printed)
	}
}

func TestAPortInUseIsAFaultUnlessTheDaemonRuns(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	c := newChecker(t, fmt.Sprintf("web.listen = %q", taken.Addr()))
	c.daemonRuns = true
	c.checkPorts()
	expect(t, c, 0)
	c.daemonRuns = false
	c.checkPorts()
	expect(t, c, 1, "correct listen under [web]")
}

func TestAMissingCertificateIsAFault(t *testing.T) {
	c := newChecker(t, `web = {listen = "127.0.0.1:7681", tls_cert = "/absent.crt", tls_key = "/absent.key"}`)
	c.daemonRuns = true
	c.checkPorts()
	expect(t, c, 1, "/absent.crt", "correct tls_cert and tls_key")
}

func TestADifferenceFromTheSettingsInForceNamesTheDaemonsFile(t *testing.T) {
	c := newChecker(t, `kill_wait = "9s"`)
	c.filePath = "/draft.toml"
	c.membership.ConfigFile = "/daemon.toml"
	c.checkSettingsInForce(&api.ClusterView{Leader: "n2", Settings: c.file.Settings})
	c.checkSettingsInForce(&api.ClusterView{Settings: config.Default().Settings})
	expect(t, c, 0, "and n2 leads", "first in: ~ kill_wait", "copy it to /daemon.toml")
}

func TestAClockThatIsOffTheLeadersIsAFault(t *testing.T) {
	c := newChecker(t, "")
	c.ownNode = &api.Node{ClockOffset: -4200 * time.Millisecond}
	c.checkClock()
	expect(t, c, 1, "it is 4s off the leader's")
}

func TestAPeerGetsTheClustersPortUnlessItHasOne(t *testing.T) {
	for peer, want := range map[string]string{"n1": "n1:7", "n1:9": "n1:9", "::1": "[::1]:7", "[::1]": "[::1]:7"} {
		if got := peerAddress(peer, 7); got != want {
			t.Errorf("%s: got %s, want %s", peer, got, want)
		}
	}
}

func TestEachFailureOfAProbeHasItsOwnExplanation(t *testing.T) {
	for want, err := range map[string]error{
		"n2 has no address":       &net.OpError{Op: "dial", Err: &net.DNSError{}},
		"n2 cannot be reached":    &net.OpError{Op: "dial", Err: context.DeadlineExceeded},
		"a different secret":      bus.ErrWrongSecret,
		"large packets are lost":  errors.Join(bus.ErrLargePacketsLost, context.DeadlineExceeded),
		"n2:7 takes connections":  &net.OpError{Op: "read", Err: context.DeadlineExceeded},
		"not answer as skerry do": errors.New("no TLS"),
	} {
		if what, remedy := explainProbe("n2", "n2:7", err); !strings.Contains(what, want) || remedy == "" {
			t.Errorf("%v: got %q, want %q", err, what, want)
		}
	}
}

func TestASizeForATypeThatNoCardHasIsNamed(t *testing.T) {
	c := newChecker(t, "")
	c.checkGPUTypes([]topology.GPU{{Model: "nvidia_a100"}}, []topology.TypeMemory{{Type: "a10"}})
	expect(t, c, 0, "no type in gpu_memory matches", "nvidia_a100")
}
