package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/urfave/cli/v3"

	"skerry/cli/sandbox/shape"
	"skerry/node/config"
	"skerry/topology"
)

func TestTheConfigFileLoadsAtEverySize(t *testing.T) {
	for nodes, wantPeers := range map[int]int{1: 0, 2: 2, 20: maxPeers} {
		addresses, err := freeAddresses(nodes)
		if different := slices.Compact(slices.Sorted(slices.Values(addresses))); len(different) != nodes {
			t.Fatalf("%d nodes get the addresses %v: %v", nodes, addresses, err)
		}
		cluster, err := shape.New(shape.Request{Nodes: nodes, CPUs: 3})
		if err != nil {
			t.Fatal(err)
		}
		file, err := config.Parse("the sandbox's file", []byte(cluster.ConfigFile(newSite(addresses, "/scratch"))))
		if err != nil {
			t.Fatal(err)
		}
		if len(file.Local.Peers) != wantPeers {
			t.Errorf("%d nodes have the peers %v", nodes, file.Local.Peers)
		}
		offered := file.Settings.Node("n1").Overrides
		if *offered.CPUs != 3 || *offered.Memory != 6000*topology.MiB || !offered.Pretend {
			t.Errorf("a node offers %+v", offered)
		}
	}
}

func TestTheEnvironmentHidesAnOuterJobAndKeepsPreferences(t *testing.T) {
	t.Setenv("PATH", "/usr/bin")
	t.Setenv("SLURM_JOB_ID", "7")
	t.Setenv("SLURMD_NODENAME", "real")
	t.Setenv("SLURM_TIME_FORMAT", "relative")
	t.Setenv("OMPI_MCA_btl_tcp_if_include", "eth0")
	t.Setenv("PRTE_MCA_prte_if_include", "") // This only has the variable restored afterwards.
	if err := os.Unsetenv("PRTE_MCA_prte_if_include"); err != nil {
		t.Fatal(err)
	}
	if err := setEnvironment("/sandbox/bin"); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"PATH":                        "/sandbox/bin:/usr/bin",
		"SLURM_JOB_ID":                "",
		"SLURMD_NODENAME":             "",
		"SLURM_TIME_FORMAT":           "relative",
		"OMPI_MCA_btl_tcp_if_include": "eth0",
		"PRTE_MCA_prte_if_include":    "lo",
	} {
		if got := os.Getenv(name); got != want {
			t.Errorf("$%s is %q, want %q", name, got, want)
		}
	}
}

func TestTheNodesNamesComeBeforeTheMachines(t *testing.T) {
	got := string(hostsWith([]string{"n1", "n2"}, []byte("10.0.0.1 n1\n")))
	if want := "127.0.2.1 n1\n127.0.2.2 n2\n10.0.0.1 n1\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheProgramsExitStatusBecomesTheSandboxs(t *testing.T) {
	statusOf := func(signals chan os.Signal, argv ...string) int {
		err := runInForeground(exec.Command(argv[0], argv[1:]...), signals)
		if exit, ok := errors.AsType[cli.ExitCoder](err); ok {
			return exit.ExitCode()
		}
		if err != nil {
			t.Error(err)
		}
		return 0
	}
	terminated := make(chan os.Signal, 1)
	terminated <- syscall.SIGTERM
	got := []int{
		statusOf(nil, "true"),
		statusOf(nil, "sh", "-c", "exit 3"),
		statusOf(nil, "/no/such/program"),
		statusOf(terminated, "sleep", "60"),
	}
	if want := []int{0, 3, 127, 143}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
