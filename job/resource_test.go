package job

import (
	"math"
	"slices"
	"strings"
	"testing"

	"skerry/internal/testfields"
	"skerry/topology"
)

func TestEveryNumberOfAShapeHasARange(t *testing.T) {
	for _, extreme := range []int64{math.MaxInt64, -1} {
		testfields.Rule[Shape]{
			Base:   func() *Shape { return &Shape{Resources: Quantities{{"gres/fpga", 1}}} },
			Change: testfields.SetNumber(extreme),
			Holds: func(before, after *Shape) bool {
				return before.CheckRanges() == nil && after.CheckRanges() != nil
			},
			Exceptions: []string{"SwitchWait"}, // It is only compared.
			Decide:     "add it to Shape.Counts or check it in Shape.CheckRanges, or list it here if any value is safe",
		}.Check(t)
	}
}

func TestBadListsOfResourcesAreRefused(t *testing.T) {
	good := Quantities{{"gres/fpga", 1}, {GPUMemory, int64(80 * topology.GiB)}, {"license/matlab@host", 2}}
	if err := good.Check(1); err != nil {
		t.Error(err)
	}
	for _, bad := range []Quantities{
		{{CPU, 1}}, {{GPU, 1}}, {{"fpga", 1}}, {{"gres/", 1}}, {{"gres/a,b", 1}}, {{"gres/\x1b", 1}},
		{{Resource("gres/" + strings.Repeat("x", 100)), 1}},
		{{"gres/b", 1}, {"gres/a", 1}}, {{"gres/a", 1}, {"gres/a", 1}}, {{"gres/a", 0}}, {{"gres/a", 1 << 40}},
		make(Quantities, maxQuantities+1),
	} {
		if bad.Check(1) == nil {
			t.Errorf("%v is accepted", bad)
		}
	}
}

func TestAShareCountsAsItsFractionOfTheCard(t *testing.T) {
	card := Pool{Resource: GPU, Size: int64(16 * topology.GiB)}
	total := Allocation{
		{CPUs: []int{0}, GPUs: []int{1}, Pools: []PoolAlloc{
			{card, int64(4 * topology.GiB)}, {Pool{Resource: "license/matlab", Size: 2}, 1},
		}},
		{CPUs: []int{0}, GPUs: []int{0}, Pools: []PoolAlloc{{card, card.Size}}},
		{CPUs: []int{0}, GPUs: []int{0}},
	}.Total()
	const want = "3 CPUs, 2.25 GPUs, 4G of GPU memory and 1 license/matlab"
	if got := total.Text(); got != want || total.GPUs != 2 {
		t.Errorf("got %s, with %d whole cards", got, total.GPUs)
	}
}

func TestAnAllocFindsItsCardsAfterTheListHasShifted(t *testing.T) {
	gpus := []topology.GPU{{Address: "a"}, {Address: "b"}, {Address: "c"}}
	alloc := NodeAlloc{Node: "n1", GPUs: []int{1, 2}}
	if _, err := alloc.LocateGPUs(gpus[1:]); err == nil {
		t.Error("without identities, number 2 is found in a list of two")
	}
	alloc.IdentifyGPUs(gpus)
	if got, err := alloc.LocateGPUs(gpus[1:]); err != nil || !slices.Equal(got, []int{0, 1}) {
		t.Errorf("got %v and %v", got, err)
	}
	if _, err := alloc.LocateGPUs(gpus[:2]); err == nil || !strings.Contains(err.Error(), "GPU 2") {
		t.Errorf("without its second card, got %v", err)
	}
}
