package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/urfave/cli/v3"

	"skerry/cli/sandbox/home"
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
		planned := &plan{shape: cluster}
		for _, address := range addresses {
			planned.record.Nodes = append(planned.record.Nodes, home.Node{Address: address})
		}
		file, err := config.Parse("the sandbox's file", []byte(planned.configFile("/a \"dir\"/.skerry-sandbox-abc")))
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

func TestAShellReadsTheVariablesAsText(t *testing.T) {
	const awkward = "/it's a $(dir) `x`\n\\"
	changes := home.Changes{Set: map[string]string{"A": awkward}, Unset: []string{"SLURM_JOB_ID", "SLURM;exit 3"}}
	cmd := exec.Command("sh", "-c", forShell(changes)+`printf %s "$A${SLURM_JOB_ID-}"`)
	cmd.Env = []string{"SLURM_JOB_ID=7"}
	if got, err := cmd.Output(); err != nil || string(got) != awkward {
		t.Errorf("got %q, %v", got, err)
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
