package localraft

// Raft sends a follower one heartbeat at a time. TCP resends a lost packet after 200 ms or more, and doubles that wait
// at each loss, so two losses in a row would look like a dead leader. A heartbeat whose answer is late is therefore
// sent again on another connection, which has its own luck.

import (
	"errors"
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

var errNewerTerm = errors.New("this server has not reached the heartbeat's term yet")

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
//
// Raft handles a heartbeat beside its main goroutine, and stores its term without looking again. That could undo the
// higher term of a vote that is being granted meanwhile. So a heartbeat of a newer term is refused, until the leader's
// ordinary request has raised the term on the main goroutine.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	var mu sync.Mutex
	t.NetworkTransport.SetHeartbeatHandler(func(heartbeat raft.RPC) {
		request, _ := heartbeat.Command.(*raft.AppendEntriesRequest)
		if request == nil || !t.instance.started.Load() || request.Term > t.instance.CurrentTerm() {
			heartbeat.Respond(&raft.AppendEntriesResponse{}, errNewerTerm)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		handle(heartbeat)
	})
}
