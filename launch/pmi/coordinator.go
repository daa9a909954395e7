package pmi

import (
	"fmt"
	"maps"
	"slices"

	"skerry/job"
)

// Coordinator joins the servers of one step. It does no I/O and has no lock: its caller gives it one message at a time,
// and sends what it returns. It knows each node by its index in the step's allocs.
type Coordinator struct {
	allocs []job.StepAlloc
	// fences has the fences that are not yet complete, by key, with the oldest first.
	fences map[string][]*coordinatorFence
	// completed counts the others.
	completed uint32
	// requesters has, by rank, the nodes that have asked for that rank's data and wait for it.
	requesters map[int][]int
	// exits has the exit of each rank whose task has ended.
	exits map[int]job.Exit
}

// coordinatorFence is a fence at which some nodes have yet to arrive.
type coordinatorFence struct {
	members  []int // This is empty if all ranks are members.
	arrived  map[int]bool
	data     []Datum
	dataSize int
}

// Delivery is a message for the coordinator's caller to send to some nodes, or to none.
type Delivery struct {
	To      []int
	Message Message
}

// NewCoordinator makes the coordinator of a step.
func NewCoordinator(allocs []job.StepAlloc) *Coordinator {
	return &Coordinator{
		allocs:     allocs,
		fences:     map[string][]*coordinatorFence{},
		requesters: map[int][]int{},
		exits:      map[int]job.Exit{},
	}
}

// Handle takes a message from a node. After an error, the caller must end the step.
func (h *Coordinator) Handle(from int, message Message) (Delivery, error) {
	switch {
	case message.Fence != nil:
		return h.arrive(from, message.Fence)
	case message.Withdrawal != nil:
		return h.withdraw(from, message.Withdrawal.Key), nil
	case message.PeerJoined:
		return Delivery{To: []int{h.nodeOf(0)}, Message: message}, nil
	case message.DataRequest != nil:
		return h.forwardRequest(from, *message.DataRequest)
	case message.DataReply != nil:
		requesters := h.requesters[message.DataReply.Rank]
		delete(h.requesters, message.DataReply.Rank)
		return Delivery{To: requesters, Message: message}, nil
	default:
		return Delivery{}, nil
	}
}

// Exited notes the end of a task. It tells the nodes that wait for that rank in a fence of only some ranks.
func (h *Coordinator) Exited(rank int, exit job.Exit) Delivery {
	h.exits[rank] = exit
	var waiting []int
	for _, fences := range h.fences {
		oldest := fences[0]
		if slices.Contains(oldest.members, rank) && !oldest.arrived[h.nodeOf(rank)] {
			waiting = slices.AppendSeq(waiting, maps.Keys(oldest.arrived))
		}
	}
	return Delivery{To: waiting, Message: Message{Exited: &Failure{Rank: rank, Exit: exit}}}
}

// nodeOf returns -1 if the step has no such rank.
func (h *Coordinator) nodeOf(rank int) int {
	return slices.IndexFunc(h.allocs, func(alloc job.StepAlloc) bool { return slices.Contains(alloc.Ranks, rank) })
}

// forwardRequest asks a rank's node for its data, unless it has been asked already. One reply serves all who wait.
func (h *Coordinator) forwardRequest(from, rank int) (Delivery, error) {
	owner := h.nodeOf(rank)
	if owner < 0 {
		return Delivery{}, fmt.Errorf("there is no rank %d", rank)
	}
	h.requesters[rank] = append(h.requesters[rank], from)
	if len(h.requesters[rank]) > 1 {
		return Delivery{}, nil
	}
	return Delivery{To: []int{owner}, Message: Message{DataRequest: &rank}}, nil
}

// arrive adds a node and its data to a fence. If it is the last node, the fence completes.
func (h *Coordinator) arrive(from int, arrival *Fence) (Delivery, error) {
	fence := h.nextFence(from, arrival)
	fence.arrived[from] = true
	fence.data = append(fence.data, arrival.Data...)
	fence.dataSize += totalSize(arrival.Data)
	if fence.dataSize > MaxExchange {
		const tooMuch = "the ranks exchange more than %d MiB at once; start them with mpirun"
		return Delivery{}, fmt.Errorf(tooMuch, MaxExchange>>20)
	}
	expected := len(arrival.Nodes)
	if expected == 0 {
		expected = len(h.allocs)
	}
	if len(fence.arrived) < expected {
		return h.tellOfExitedMember(from, fence), nil
	}

	h.dropFences(arrival.Key, func(other *coordinatorFence) bool { return other == fence })
	h.completed++
	complete := &Fence{Key: arrival.Key, Data: fence.data, ID: fenceID(h.completed)}
	return Delivery{To: slices.Sorted(maps.Keys(fence.arrived)), Message: Message{Fence: complete}}, nil
}

// nextFence returns the oldest fence with the arrival's key that the node is not yet in, or starts one.
func (h *Coordinator) nextFence(node int, arrival *Fence) *coordinatorFence {
	for _, fence := range h.fences[arrival.Key] {
		if !fence.arrived[node] {
			return fence
		}
	}
	fence := &coordinatorFence{members: arrival.Members, arrived: map[int]bool{}}
	h.fences[arrival.Key] = append(h.fences[arrival.Key], fence)
	return fence
}

// tellOfExitedMember tells a node that has just arrived at a fence if a member on a node that has not has exited.
func (h *Coordinator) tellOfExitedMember(node int, fence *coordinatorFence) Delivery {
	for _, member := range fence.members {
		exit, hasExited := h.exits[member]
		if hasExited && !fence.arrived[h.nodeOf(member)] {
			return Delivery{To: []int{node}, Message: Message{Exited: &Failure{Rank: member, Exit: exit}}}
		}
	}
	return Delivery{}
}

// withdraw takes a node out of all fences with a key. Its data stays for the next attempt, since a node never sends
// the same data twice. A node that is in none gets no reply, because the fence's completion is already on its way.
func (h *Coordinator) withdraw(node int, key string) Delivery {
	withdrawal := &Withdrawal{Key: key}
	for _, fence := range h.fences[key] {
		if fence.arrived[node] {
			delete(fence.arrived, node)
			withdrawal.Fences++
		}
	}
	h.dropFences(key, func(fence *coordinatorFence) bool { return len(fence.arrived) == 0 && len(fence.data) == 0 })
	if withdrawal.Fences == 0 {
		return Delivery{}
	}
	return Delivery{To: []int{node}, Message: Message{Withdrawal: withdrawal}}
}

// dropFences deletes some of the fences with a key. It never leaves an empty list in h.fences.
func (h *Coordinator) dropFences(key string, shouldDrop func(*coordinatorFence) bool) {
	h.fences[key] = slices.DeleteFunc(h.fences[key], shouldDrop)
	if len(h.fences[key]) == 0 {
		delete(h.fences, key)
	}
}
