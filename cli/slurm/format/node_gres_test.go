package format

import (
	"testing"

	"skerry/node/api"
	"skerry/topology"
)

func TestAShareIsStillListedOnceSharingIsOff(t *testing.T) {
	n := &api.Node{
		GPUs:      []topology.GPU{{Model: "t4", Memory: 16 * topology.GiB, WholeOnly: topology.SharingOff}},
		UsedGPUs:  []int{0},
		GPUStates: []api.GPUState{{Shared: 10 * topology.GiB}},
	}
	const want = "gpu:t4:0(IDX:N/A),shard:t4:10(10/0)"
	if got := GresUsed(n); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
