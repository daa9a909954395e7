package shape

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"

	"skerry/node/config"
	"skerry/topology"
)

var testSite = Site{
	Cluster: "sandbox-test",
	Secret:  config.NewSecret(),
	Peers:   []string{"127.0.0.1:10001"},
	Scratch: `/a "dir"`,
}

// sandbox is a shape, with its config file as the daemons would read it.
type sandbox struct {
	*Shape
	t        *testing.T
	text     string
	settings *config.Settings
}

func newSandbox(t *testing.T, request Request) sandbox {
	t.Helper()
	shape, err := New(request)
	if err != nil {
		t.Fatal(err)
	}
	text := shape.ConfigFile(testSite)
	file, err := config.Parse("the sandbox's file", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	if unmatched := file.Settings.Unmatched(shape.Nodes); len(unmatched) > 0 {
		t.Errorf("status would say: %v", unmatched)
	}
	return sandbox{Shape: shape, t: t, text: text, settings: &file.Settings}
}

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "cluster")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func (s sandbox) hasNodes(want string) {
	s.t.Helper()
	if got := topology.Compress(s.Nodes); got != want {
		s.t.Errorf("the nodes are %s, want %s", got, want)
	}
}

// offers compares a node's CPUs, memory, GPUs and features.
func (s sandbox) offers(name, want string) {
	s.t.Helper()
	n := s.settings.Node(name)
	if n.Overrides.GPUs == nil || !n.Overrides.Pretend || n.Host.ScratchDir != testSite.Scratch {
		s.t.Errorf("%s depends on the machine: %+v", name, n)
	}
	got := fmt.Sprint(*n.Overrides.CPUs, n.Overrides.Memory.MiB(), n.Overrides.GPUs, n.Features)
	if got != want {
		s.t.Errorf("%s offers %s, want %s", name, got, want)
	}
}

func (s sandbox) says(phrases ...string) {
	s.t.Helper()
	notes := strings.Join(s.Notes, "\n")
	for _, phrase := range phrases {
		if !strings.Contains(notes, phrase) {
			s.t.Errorf("the notes lack %q:\n%s", phrase, notes)
		}
	}
}

func (s sandbox) neverMentions(words ...string) {
	s.t.Helper()
	all := s.text + strings.Join(s.Notes, "\n")
	for _, word := range words {
		if strings.Contains(all, word) {
			s.t.Errorf("%q is in:\n%s", word, all)
		}
	}
}

func (s sandbox) partitions() string {
	var descriptions []string
	for _, partition := range s.settings.Policy.Partitions {
		descriptions = append(descriptions, partition.Name+"="+topology.Compress(partition.Nodes))
	}
	return strings.Join(descriptions, " ")
}

func TestEveryKeyIsCarriedOrLeftOutOnPurpose(t *testing.T) {
	decided := slices.Clone(carriedKeys)
	for _, group := range omissions {
		decided = append(decided, strings.Fields(group.keys)...)
	}
	for _, key := range config.Keys() {
		covers := func(other string) bool { return key == other || strings.HasPrefix(key, other+".") }
		if !slices.ContainsFunc(decided, covers) && !hasCarriedKeys(key) {
			t.Errorf("is %s safe in the sandbox of a production file? Add it to carriedKeys or to omissions", key)
		}
	}
}

func TestAnUndecidedKeyIsLeftOut(t *testing.T) {
	carried, notes := carryOver(table{"reboot": "/sbin/x", "nodes": []any{table{"cpus": 1, "power": "/sbin/y"}}})
	if got := fmt.Sprint(carried, notes); got !=
		"map[nodes:[map[cpus:1]]] [left out power, reboot: a sandbox cannot use them]" {
		t.Error(got)
	}
}

func TestThePlainSandbox(t *testing.T) {
	s := newSandbox(t, Request{})
	s.hasNodes("n[1-4]")
	s.offers("n4", "8 16000 [] []")
	if len(s.Notes) > 0 {
		t.Errorf("it has notes: %v", s.Notes)
	}
	s = newSandbox(t, Request{Nodes: MaxNodes, CPUs: 3, GPUs: 2})
	s.hasNodes("n[1-250]")
	s.offers("n250", "3 6000 [/dev/null /dev/null] []")
}

func TestOptionsAreBounded(t *testing.T) {
	for options, allowed := range map[string]bool{
		"--nodes=1 --cpus=1 --gpus=0": true, "--nodes=250 --cpus=4096 --gpus=64": true,
		"--nodes=0": false, "--nodes=-1": false, "--nodes=251": false, "--cpus=0": false, "--cpus=4097": false,
		"--gpus=-1": false, "--gpus=65": false, "--config=": false,
	} {
		cmd := &cli.Command{Flags: Flags(), Action: func(_ context.Context, cmd *cli.Command) error {
			_, err := FromFlags(cmd)
			return err
		}}
		if err := cmd.Run(t.Context(), strings.Fields("sandbox "+options)); (err == nil) != allowed {
			t.Errorf("%s: got %v", options, err)
		}
	}
}

func TestAProductionFileIsHarmless(t *testing.T) {
	s := newSandbox(t, Request{Config: "testdata/production.toml"})
	s.hasNodes("login,cpu[01-03],gpu[1-2]")
	s.offers("login", "0 2000 [] []")
	s.offers("cpu01", "64 128000 [] [avx512]")
	s.offers("gpu2", "32 524288 [a100:/dev/null a100:/dev/null] []")
	s.neverMentions("real", "/dev/nvidia", "10.9.", "7999")
	s.says("cluster, secret_file, peers, port, network, web", "scratch, voter",
		"mail_command, prolog, epilog, mounts, health_command", "admins, groups, limits.users, limits.groups",
		"the GPUs are pretend", "does not give the memory of cpu[01-03]")
	if got := s.partitions(); got != "batch=cpu[01-03] gpu=gpu[1-2]" {
		t.Errorf("the partitions are %s", got)
	}
	policy := s.settings.Policy
	if *policy.Limits.RunningJobs != 50 || *policy.Partitions[1].Limits.GPUs != 4 || policy.Order != "fcfs" {
		t.Errorf("the policy is %+v", policy)
	}
	gpu := s.settings.Node("gpu1").Overrides
	got := fmt.Sprint(gpu.GPUMemory, *gpu.GPUSharing, gpu.Counted, policy.Partitions[1].GPUIdleLimit)
	if got != "[{a100 80G}] false [{fpga 1}] 1h0m0s" || policy.Resources[0].Amount != 2 {
		t.Errorf("the GPU nodes have %s, and the cluster %v", got, policy.Resources)
	}
}

func TestTheSecretMayBeMissingOrBlottedOut(t *testing.T) {
	for _, secret := range []string{"", `secret = "real-one-removed"`} {
		s := newSandbox(t, Request{Config: fileWith(t, secret+"\npeers = 'a,b.lab.example:7000,10.9.0.1,localhost'")})
		s.hasNodes("a,b")
		s.neverMentions("real", "lab.example", "10.9.")
	}
}

func TestSizesThatAreLeftToDetection(t *testing.T) {
	path := fileWith(t, `
		[[nodes]]
		names = "login"
		cpus = 0
		[[nodes]]
		names = "Big"
		memory = "1T"
		gpus = []
		[partitions.all]
		nodes = "BIG,small"`)
	s := newSandbox(t, Request{Config: path, Nodes: 9, CPUs: 2, GPUs: 1})
	s.hasNodes("login,Big,small")
	s.offers("login", "0 2000 [] []")
	s.offers("Big", "2 1048576 [] []")
	s.offers("small", "2 4000 [/dev/null] []")
	s.says("does not give the CPUs of Big,small", "--nodes adds none")
}

func TestAFileThatNamesNoNodeForJobs(t *testing.T) {
	s := newSandbox(t, Request{Config: fileWith(t, "[nodes]\ncpus = 3\n[partitions.long]")})
	s.hasNodes("n[1-4]")
	s.offers("n1", "3 6000 [] []")
	s.says("adds 4")
	s = newSandbox(t, Request{Config: fileWith(t, "[[nodes]]\nnames = 'n1'\ncpus = 0"), Nodes: 2})
	s.hasNodes("n[1-3]")
	s.offers("n1", "0 2000 [] []")
}

func TestASlurmConfWithItsOtherFiles(t *testing.T) {
	s := newSandbox(t, Request{Config: "../../importer/testdata/islands/slurm.conf"})
	s.offers("c1-a1", "64 257000 [] []")
	s.offers("gpu01", "32 253000 [a100:/dev/null a100:/dev/null t4:/dev/null] [gpu nvlink]")
	s.offers("gpu03", "64 253000 [v100:/dev/null v100:/dev/null] [gpu]")
	s.neverMentions("hunter2", "/etc/slurm", "10.1.0.1", "head", "physics", "/dev/nvidia")
	s.says("kept 16 of the 143 nodes, with some of each kind", "Epilog, Prolog", "own daemons", "groups")
	switches := 0
	for _, island := range s.settings.Islands {
		switches += len(island.Switches)
	}
	if switches != 7 || !strings.Contains(s.partitions(), "debug=c1-a[1-2] gpu=gpu[01-03] scavenge=") {
		t.Errorf("there are %d switches, and the partitions %s", switches, s.partitions())
	}
}

func TestASlurmConfOfOneMachineKeepsItsNameAndCountedGPUs(t *testing.T) {
	s := newSandbox(t, Request{Config: fileWith(t, "SlurmctldHost=localhost\nnodename = desk Gres=gpu:2\n")})
	s.hasNodes("desk")
	s.offers("desk", "8 16000 [/dev/null /dev/null] []")
}

const manyNodes = `
	NodeName=cpu[0001-9000] CPUs=64
	NodeName=fat[1-4] CPUs=64 RealMemory=2000000
	NodeName=gpu[1-40] CPUs=32 Gres=gpu:h100:8
	PartitionName=gpu Nodes=gpu[1-40]
	PartitionName=wide Nodes=cpu[0001-9000] MinNodes=100
	PartitionName=short Nodes=cpu[8999-9000],fat[1-4] Default=YES`

func TestSomeOfEachKindAreKept(t *testing.T) {
	path := fileWith(t, manyNodes)
	for limit, want := range map[int]string{
		1: "cpu8999",
		3: "cpu8999,fat1,gpu1",
		8: "cpu[0001-0002,8999-9000],fat[1-2],gpu[1-2]",
		0: "cpu[0001-0005,8999-9000],fat[1-4],gpu[1-5]",
	} {
		newSandbox(t, Request{Config: path, Nodes: limit}).hasNodes(want)
	}
	newSandbox(t, Request{Config: path, Nodes: 1}).says("none of 3 of their 4 kinds", "sandbox's nodes: gpu")
	newSandbox(t, Request{Config: path, Nodes: 100}).says("kept 100 of the 9044 nodes", "lowered min_nodes")
}

func TestMoreKindsRaiseTheNumberOfNodes(t *testing.T) {
	for kinds, want := range map[int]int{3: usuallyKept, 30: 30, 300: mostKept} {
		var text strings.Builder
		for i := range kinds * 10 { // Nodes are of one kind whichever table describes them.
			fmt.Fprintf(&text, "[[nodes]]\nnames = 'n%d'\ncpus = %d\nprolog = '/p%[1]d'\n", i, 1+i%kinds)
		}
		if got := len(newSandbox(t, Request{Config: fileWith(t, text.String())}).Nodes); got != want {
			t.Errorf("of %d kinds, %d nodes were kept, want %d", kinds, got, want)
		}
	}
}

func TestAFileThatCannotBeUsedIsRefusedWithTheCause(t *testing.T) {
	for path, want := range map[string]string{
		"/no/such/file":                          "no such file",
		t.TempDir():                              "name a skerry file or a slurm.conf",
		"/dev/zero":                              "over the limit",
		fileWith(t, "\n[[nodes]]\ncups = 3"):     `line 3: unknown key "cups"`,
		fileWith(t, "\nNodeName=a CPUs=many"):    `line 2: CPUs: "many"`,
		fileWith(t, "ClusterName=a"):             "has no NodeName line",
		fileWith(t, "[[nodes]]\ncpus = 0"):       "no node of the default partition runs jobs",
		fileWith(t, "[islands]\neast = 'a:1,b'"): "cannot be a name",
	} {
		if _, err := New(Request{Config: path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
