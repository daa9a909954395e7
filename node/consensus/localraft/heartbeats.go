package localraft

// Raft sends a follower one heartbeat at a time. TCP resends a lost packet after 200 ms or more, and doubles that wait
// at each loss, so two losses in a row would look like a dead leader. A heartbeat whose answer is late is therefore
// sent again on another connection, which has its own luck.

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// maxHeartbeatCopies is how many connections one heartbeat may use.
	maxHeartbeatCopies = 4
	// copiesPerTimeout spaces the copies so that the last can still be answered within the timeout.
	copiesPerTimeout = 7
)

// sendHeartbeat returns the outcome of whichever copy ends first. Every copy leaves after the call, so any answer
// proves as much as the first would. The goroutines of the others end with their requests.
func (t *transport) sendHeartbeat(
	id raft.ServerID, target raft.ServerAddress, request raft.AppendEntriesRequest,
) (raft.AppendEntriesResponse, error) {
	type outcome struct {
		reply raft.AppendEntriesResponse
		err   error
	}
	outcomes := make(chan outcome, maxHeartbeatCopies)
	for range maxHeartbeatCopies {
		go func() {
			var reply raft.AppendEntriesResponse
			err := t.sendAppend(id, target, &request, &reply)
			outcomes <- outcome{reply, err}
		}()
		select {
		case first := <-outcomes:
			return first.reply, first.err
		case <-time.After(t.instance.config.Timeout / copiesPerTimeout):
		}
	}
	first := <-outcomes
	return first.reply, first.err
}

// SetHeartbeatHandler gives raft one heartbeat at a time, as it expects, though the copies may arrive together.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	var mu sync.Mutex
	t.NetworkTransport.SetHeartbeatHandler(func(heartbeat raft.RPC) {
		mu.Lock()
		defer mu.Unlock()
		handle(heartbeat)
	})
}
