package grant

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/topology"
)

const testNode = "n1"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

// twoSockets has 2 cores on each, whose siblings are numbered N and N+4.
func twoSockets(t *testing.T, smt topology.SMT) *contract.HostSettings {
	m := topology.Machine{Memory: 64 * topology.GiB}
	for i := range 4 {
		m.Cores = append(m.Cores, topology.Core{Threads: []int{i, i + 4}, Socket: i / 2, NUMA: i / 2})
	}
	hardware, err := topology.Offer(m, topology.Overrides{SMT: smt, Memory: new(32 * topology.GiB)})
	must(t, err)
	return &contract.HostSettings{Hardware: hardware}
}

func granted(
	t *testing.T, host *contract.HostSettings, shape job.Shape, alloc job.NodeAlloc, detected ...topology.GPU,
) *Grant {
	alloc.Node = testNode
	j := &job.Job{Request: job.Request{SharedShape: &shape}, Allocation: job.Allocation{alloc}}
	g, err := ForJob(j, testNode, host, detected)
	must(t, err)
	return g
}

func TestWhatLimitsAJobWithTheWholeHost(t *testing.T) {
	host := twoSockets(t, topology.FirstThread)
	host.SwapPercent = 50
	asked := &job.NodeAlloc{CPUs: []int{0}, Memory: topology.GiB}
	alloc := job.NodeAlloc{CPUs: []int{0, 1, 2, 3}, Memory: 4 * topology.GiB, Asked: asked}
	for _, c := range []struct {
		shape         job.Shape
		setting, want string
	}{
		{job.Shape{Exclusive: job.ExclusiveNode}, "", "[0 1 2 3 4 5 6 7] 32G 16G"},
		{job.Shape{Exclusive: job.ExclusiveNode, ThreadsPerCore: 1}, "node", "[0 1 2 3] 32G 16G"},
		{job.Shape{Exclusive: job.ExclusiveNode}, "request", "[0 4] 1G 512M"},
		{job.Shape{Exclusive: job.ExclusiveNode}, "none", "[] 0 0"},
		{job.Shape{Exclusive: job.ExclusiveNUMA}, "none", "[0 1 2 3] 4G 2G"},
		{job.Shape{}, "none", "[0 1 2 3] 4G 2G"},
	} {
		host.ExclusiveLimits = c.setting
		g := granted(t, host, c.shape, alloc)
		equal(t, fmt.Sprintf("the limit of %q under %q", c.shape.Exclusive, c.setting),
			fmt.Sprint(g.Limits.Threads, g.Limits.Memory, g.Limits.Swap), c.want)
	}
}

func TestStepsStayWithinTheirJob(t *testing.T) {
	host := twoSockets(t, topology.EachThread)
	threads := func(g *Grant, cpus ...int) string {
		s, err := g.ForStep(&job.Step{Allocs: []job.StepAlloc{{Node: testNode, CPUs: cpus}}}, testNode)
		must(t, err)
		return fmt.Sprint(s.Threads, s.Limits.Threads)
	}
	g := granted(t, host, job.Shape{ThreadsPerCore: 1}, job.NodeAlloc{CPUs: []int{0, 1, 2, 3}, Idle: []int{1, 3}})
	equal(t, "a whole step, which needs no cpuset of its own", threads(g, 0, 1, 2, 3), "[0 1] []")
	equal(t, "a step on one core", threads(g, 2, 3), "[1] [1]")

	host.ExclusiveLimits = "request"
	g = granted(t, host, job.Shape{Exclusive: job.ExclusiveNode},
		job.NodeAlloc{CPUs: []int{0, 1, 2, 3}, Asked: &job.NodeAlloc{CPUs: []int{0, 1}}})
	equal(t, "a step partly beyond the request", threads(g, 1, 2), "[4] [4]")
	equal(t, "a step wholly beyond it", threads(g, 3), "[0 4] []")

	beyond := &job.Job{Allocation: job.Allocation{{Node: testNode, CPUs: []int{8}}}}
	if _, err := ForJob(beyond, testNode, host, nil); err == nil {
		t.Error("a CPU that the node lacks was granted")
	}
}

func TestCPUBinding(t *testing.T) {
	g := granted(t, twoSockets(t, topology.EachThread), job.Shape{}, job.NodeAlloc{CPUs: []int{0, 1, 2, 3, 4, 5, 6, 7}})
	for _, c := range []struct {
		bind        string
		tasks, each int
		want        string
	}{
		{"none", 1, 0, "[[0 1 2 3 4 5 6 7]]"},
		{"threads", 3, 0, "[[0] [4] [1]]"},
		{"threads", 3, 3, "[[0 1 4] [2 5 6] [0 3 7]]"},
		{"cores", 3, 0, "[[0 4] [1 5] [2 6]]"},
		{"cores", 5, 0, "[[0 4] [0 4] [1 5] [1 5] [2 6]]"},
		{"cores", 2, 4, "[[0 1 4 5] [2 3 6 7]]"},
		{"sockets", 2, 0, "[[0 1 4 5] [2 3 6 7]]"},
		{"map_cpu:3,1", 3, 0, "[[3] [1] [3]]"},
		{"mask_cpu:0x11,c", 2, 0, "[[0 4] [2 3]]"},
		{"map_ldom:1", 1, 0, "[[2 3 6 7]]"},
		{"map_cpu:9", 1, 0, "names CPUs 9, but the step has only 0,1,2"},
		{"map_ldom:2", 1, 0, "only in 0,1"},
	} {
		b, err := job.ParseCPUBind(c.bind)
		must(t, err)
		if got := fmt.Sprint(g.Bind(b, c.tasks, c.each)); !strings.Contains(got, c.want) {
			t.Errorf("%s for %d tasks of %d gave %s, want %s", c.bind, c.tasks, c.each, got, c.want)
		}
	}
}

func TestGPUsAreNumberedAsTheirLibraryWill(t *testing.T) {
	gpu := func(vendor, name string) topology.GPU { return topology.GPU{Path: "/absent/" + name, Vendor: vendor} }
	detected := []topology.GPU{
		gpu("nvidia", "display"), gpu("nvidia", "a"), gpu("nvidia", "b"), gpu("amd", "c"), gpu("amd", "d"),
	}
	host := twoSockets(t, topology.EachThread)
	host.Hardware.GPUs = detected[1:]
	host.Hardware.Pretend = true
	g := granted(t, host, job.Shape{}, job.NodeAlloc{GPUs: []int{1, 3}}, detected...)
	equal(t, "under a filter", fmt.Sprint(g.GPUVariables(g.GPUs, true)),
		"[CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=0 ROCR_VISIBLE_DEVICES=0]")
	equal(t, "without one", fmt.Sprint(g.GPUVariables(g.GPUs, false)),
		"[CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=2 ROCR_VISIBLE_DEVICES=1]")
	equal(t, "none, without one", fmt.Sprint(g.GPUVariables(nil, false)),
		"[CUDA_VISIBLE_DEVICES= ROCR_VISIBLE_DEVICES=]")
}

func TestACardIsDeniedBeforeItsDeviceFileExists(t *testing.T) {
	later := topology.GPU{Path: "/dev/nvidia77", Vendor: topology.NVIDIA, Address: "0000:01:00.0"}
	g := granted(t, twoSockets(t, topology.EachThread), job.Shape{}, job.NodeAlloc{}, later)
	equal(t, "what is denied", fmt.Sprint(g.Limits.Denied), "[{195 77}]")
}

func TestAJobGetsItsOwnCardAfterTheListHasShifted(t *testing.T) {
	host := twoSockets(t, topology.EachThread)
	cards := []topology.GPU{
		{Path: "/dev/null", UUID: "a"},
		{Path: "/dev/zero", UUID: "b"},
		{Path: "/dev/full", UUID: "c"},
	}
	alloc := job.NodeAlloc{Node: testNode, CPUs: []int{0}, GPUs: []int{1}}
	alloc.IdentifyGPUs(cards)

	host.Hardware.GPUs = cards[1:]
	g := granted(t, host, job.Shape{}, alloc, cards[1:]...)
	equal(t, "what is denied", fmt.Sprint(g.Limits.Denied), "[{1 7}]") // That is /dev/full.
	equal(t, "the card's number for CUDA", g.GPUVariables(g.GPUs, false)[1], "CUDA_VISIBLE_DEVICES=0")

	host.Hardware.GPUs = []topology.GPU{cards[0], cards[2]}
	if _, err := ForJob(&job.Job{Allocation: job.Allocation{alloc}}, testNode, host, nil); err == nil {
		t.Error("a job whose card has gone got another")
	}
}

func TestPretendCardsOnOneDeviceHaveNumbersOfTheirOwn(t *testing.T) {
	visible := func(g *Grant, filtered bool) string { return g.GPUVariables(g.GPUs, filtered)[1] }
	host := twoSockets(t, topology.EachThread)
	for _, path := range []string{"/dev/null", "/dev/zero"} {
		host.Hardware.GPUs = slices.Repeat([]topology.GPU{{Path: path, Model: "a100"}}, 4)
		alloc := job.NodeAlloc{GPUs: []int{1, 3}}
		alloc.IdentifyGPUs(host.Hardware.GPUs)
		g := granted(t, host, job.Shape{}, alloc)
		equal(t, "under a filter", visible(g, true), "CUDA_VISIBLE_DEVICES=1,3")
		equal(t, "without one", visible(g, false), "CUDA_VISIBLE_DEVICES=1,3")
		withNone := granted(t, host, job.Shape{}, job.NodeAlloc{})
		equal(t, "what a job with no GPU is denied", len(withNone.Limits.Denied), 0)

		cards := []topology.GPU{{Path: "/dev/full", Vendor: "nvidia"}, {Path: "/dev/random", Vendor: "nvidia"}}
		g = granted(t, host, job.Shape{}, alloc, cards...)
		equal(t, "beside two real cards", visible(g, false), "CUDA_VISIBLE_DEVICES=3,5")
		equal(t, "what is denied there", fmt.Sprint(g.Limits.Denied), "[{1 7} {1 8}]")
	}
}
