package pmi

import (
	"fmt"
	"math"
	"slices"

	"skerry/job"
)

// MaxExchange bounds the data of one Message. It is enough for 15,000 ranks of the library that publishes most.
const MaxExchange = 64 << 20

// Message passes between a Server and the Coordinator. Exactly one field is set.
type Message struct {
	// Fence goes to the coordinator when a node's members have all entered, and comes back when those of every node
	// have.
	Fence *Fence `json:"fence,omitzero"`
	// Withdrawal goes to the coordinator when a fence times out, and comes back unless the fence has completed
	// meanwhile.
	Withdrawal *Withdrawal `json:"withdrawal,omitzero"`
	// DataRequest names a rank whose data no fence has brought. The coordinator passes it on to that rank's node.
	DataRequest *int `json:"want,omitzero"`
	// DataReply answers a DataRequest, by the same way back.
	DataReply *Datum `json:"supply,omitzero"`
	// Failure goes to the coordinator's caller, which must end the step.
	Failure *Failure `json:"failure,omitzero"`
	// Exited comes from the coordinator or its caller. A task has exited, so no fence that it is a member of can
	// complete.
	Exited *Failure `json:"gone,omitzero"`
	// PeerJoined goes to the node of rank 0, in a step with a terminal. Another task has started an MPI program.
	PeerJoined bool `json:"joined,omitzero"`
}

// Fence is a node's arrival at a PMIx fence or a PMI-1 barrier, or the coordinator's news that it is complete.
type Fence struct {
	// Key is the same for all fences of one kind among the same members. Those complete in the order of their start.
	Key string `json:"key"`
	// Nodes has the index of each node with a member. It is empty if all ranks are members.
	Nodes []int `json:"nodes,omitzero"`
	// Members has their ranks, and is likewise empty for all.
	Members []int `json:"members,omitzero"`
	// Data is what the members have published and other nodes lack.
	Data []Datum `json:"data,omitzero"`
	// ID is set by the coordinator, and is unique in the step. A PMIx group takes it as its context id.
	ID uint32 `json:"id,omitzero"`
}

// fenceID returns the id of a step's nth fence. Ids count down, to stay clear of those that the libraries give out.
func fenceID(nth uint32) uint32 { return math.MaxUint32 - nth }

// Withdrawal takes a node out of all fences with one key.
type Withdrawal struct {
	Key string `json:"key"`
	// Fences is set by the coordinator, to the number of fences that the node was in.
	Fences int `json:"rounds,omitzero"`
}

// Datum is one PMI-1 value if it has a Key. Otherwise it is all that a PMIx rank has committed for other nodes.
type Datum struct {
	Key   string `json:"key,omitzero"`
	Rank  int    `json:"rank,omitzero"`
	Value []byte `json:"value,omitzero"`
}

func (d Datum) isPMI1() bool { return d.Key != "" }

// size includes an allowance for bookkeeping, so that the bounds also stop a flood of empty values.
func (d Datum) size() int {
	const overhead = 64
	return len(d.Key) + len(d.Value) + overhead
}

func totalSize(data []Datum) int {
	total := 0
	for _, datum := range data {
		total += datum.size()
	}
	return total
}

// Failure describes a rank that the others would wait for in vain.
type Failure struct {
	Rank int      `json:"rank,omitzero"`
	Exit job.Exit `json:"exit,omitzero"`
	// What completes a sentence that starts as "rank 3".
	What string `json:"what,omitzero"`
}

// Cause returns the failure as the cause of the step's end.
func (f *Failure) Cause(step *job.Step) *job.Cause {
	cause := &job.Cause{
		Kind:   job.ByTask,
		Step:   &step.ID,
		Exit:   &f.Exit,
		Detail: fmt.Sprintf("rank %d %s", f.Rank, f.What),
	}
	for _, alloc := range step.Allocs {
		if slices.Contains(alloc.Ranks, f.Rank) {
			cause.Node = alloc.Node
		}
	}
	return cause
}
