package usage

import (
	"testing"

	"skerry/job"
)

func TestDownIsClippedAndLeavesOutWhatWasAllocated(t *testing.T) {
	nodes := map[string]Node{
		"n1": {Offers: job.Amount{CPUs: 4}, Outages: []Period{{at(0), at(3)}, {at(8), at(12)}}},
		"n2": {Offers: job.Amount{CPUs: 4}},
	}
	draining := &job.Job{
		State: job.Completed, Started: at(6), Ended: at(9),
		Allocation: job.Allocation{{Node: "n1", CPUs: []int{0, 1}}, {Node: "n2", CPUs: []int{0}}},
	}
	if got := Down(nodes, []*job.Job{draining}, Period{at(2), at(10)}, at(12)).CPUHours; got != 3*4-2 {
		t.Errorf("got %v CPU-hours", got)
	}
}
