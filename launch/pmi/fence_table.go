package pmi

// This file has a server's list of open fences, which fence.go acts on. The server's lock guards all of it.

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// fenceRequest is a rank's request to wait for others.
type fenceRequest struct {
	client *client
	// kind tells apart the operations that must not meet, such as a plain fence and the forming of a group.
	kind string
	// members has their ranks in rising order, and is nil for all ranks.
	members []int
	// onComplete is called with the fence's id when all members have entered.
	onComplete func(id uint32)
	// onTimeout is called instead if the timeout of any local member passes. A PMI-1 barrier has neither field.
	timeout   time.Duration
	onTimeout func()
}

// key stands for the kind and the members, of which there may be too many to list.
func (r fenceRequest) key() string {
	if r.members == nil {
		return r.kind
	}
	return fmt.Sprintf("%s %x", r.kind, sha256.Sum256(fmt.Append(nil, r.members)))
}

// openFence is a fence that some local rank has entered, and that has neither completed nor timed out.
type openFence struct {
	key     string
	members []int // This is nil for all ranks.
	entered map[int]fenceRequest
	sent    bool // This is set once all local members have entered, and the coordinator has been told.
	timers  []*time.Timer
}

func (f *openFence) hasEntered(rank int) bool {
	_, entered := f.entered[rank]
	return entered
}

// fenceTable has a server's open fences.
type fenceTable struct {
	// byKey has the oldest fence of each key first, and never an empty list.
	byKey map[string][]*openFence
	open  int
	// completedLocally counts the completed fences of a step on one node, to give them ids.
	completedLocally uint32
	slowStartDelay   time.Duration
	warnedOfSlow     bool
}

func newFenceTable() fenceTable {
	return fenceTable{byKey: map[string][]*openFence{}, slowStartDelay: defaultSlowStartDelay}
}

// next returns the oldest fence with the request's key that its rank has yet to enter, or opens one.
func (t *fenceTable) next(request fenceRequest) *openFence {
	key := request.key()
	for _, fence := range t.byKey[key] {
		if !fence.hasEntered(request.client.rank) {
			return fence
		}
	}
	fence := &openFence{key: key, members: request.members, entered: map[int]fenceRequest{}}
	t.byKey[key] = append(t.byKey[key], fence)
	t.open++
	return fence
}

// oldest returns nil if no fence with this key is open.
func (t *fenceTable) oldest(key string) *openFence {
	if len(t.byKey[key]) == 0 {
		return nil
	}
	return t.byKey[key][0]
}

func (t *fenceTable) isOpen(fence *openFence) bool { return slices.Contains(t.byKey[fence.key], fence) }

// complete lets all who have entered a fence go on.
func (t *fenceTable) complete(fence *openFence, id uint32) {
	t.remove(fence)
	for _, request := range fence.entered {
		request.onComplete(id)
	}
}

// expire fails a fence for all who have entered it here, since it cannot complete once one of them has given up.
func (t *fenceTable) expire(fence *openFence) {
	t.remove(fence)
	for _, request := range fence.entered {
		request.onTimeout()
	}
}

func (t *fenceTable) remove(fence *openFence) {
	for _, timer := range fence.timers {
		timer.Stop()
	}
	for _, request := range fence.entered {
		request.client.pendingRequests--
	}
	t.open--
	t.byKey[fence.key] = slices.DeleteFunc(t.byKey[fence.key], func(other *openFence) bool { return other == fence })
	if len(t.byKey[fence.key]) == 0 {
		delete(t.byKey, fence.key)
	}
}
