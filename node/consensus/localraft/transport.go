package localraft

import (
	"io"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
)

// connsPerServer allows one connection for entries, and the others for the copies of a heartbeat.
const connsPerServer = 1 + maxHeartbeatCopies

// transport is raft's NetworkTransport on the bus's streams. It also notes the followers' progress, which raft keeps to
// itself.
type transport struct {
	*raft.NetworkTransport
	instance *Instance
	streams  *streamLayer
}

func newTransport(in *Instance) *transport {
	streams := newStreamLayer(in)
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  streams,
		Logger:  in.config.RaftLog,
		MaxPool: connsPerServer,
		Timeout: rpcTimeout, // It bounds only the dial. See deadlines.go.
		// This turns pipelining off, which would bypass AppendEntries below. With one request at a time, entries also
		// gather while a follower syncs, and share its next sync.
		MaxRPCsInFlight: 1,
	})
	return &transport{NetworkTransport: network, instance: in, streams: streams}
}

// disconnect closes every connection, and refuses new ones.
func (t *transport) disconnect() { _ = t.Close() } // It never fails.

// AppendEntries sends a heartbeat or a batch of entries.
func (t *transport) AppendEntries(
	id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse,
) error {
	isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	if !isHeartbeat {
		return t.sendEntries(id, target, request, reply)
	}
	var err error
	*reply, err = t.sendHeartbeat(id, target, *request)
	return err
}

// sendEntries keeps trying a follower that is down. After a few failures raft would wait up to 10 s between tries,
// and commit nothing meanwhile if the majority depended on that follower's return.
func (t *transport) sendEntries(
	id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse,
) error {
	in := t.instance
	size, err := in.fillRequest(request)
	if err != nil {
		return err
	}
	in.followers.update(id, func(f *follower) { f.bytesOnTheirWay = size })
	defer in.followers.update(id, func(f *follower) { f.bytesOnTheirWay = 0 })

	retryPause := in.config.Timeout / 5
	for {
		err := t.sendAppend(id, target, request, reply)
		if err == nil {
			break
		}
		if !wake.After(in.ctx, retryPause) || !t.stillReplicatesTo(id, request.Term) {
			return err
		}
	}
	if reply.Success {
		in.followers.stored(id, lastIndexOf(request))
	}
	return nil
}

// sendAppend sends a request once, and notes whether it was answered.
func (t *transport) sendAppend(
	id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse,
) error {
	err := t.NetworkTransport.AppendEntries(id, target, request, reply)
	t.instance.followers.update(id, func(f *follower) {
		f.reachable = err == nil
		if f.reachable {
			f.lastAnswered = time.Now()
		}
	})
	return err
}

// stillReplicatesTo reports whether this instance still leads in that term, with that server in its configuration.
func (t *transport) stillReplicatesTo(id raft.ServerID, term uint64) bool {
	in := t.instance
	return in.started.Load() && in.State() == raft.Leader && in.CurrentTerm() == term && in.HasServer(id)
}

// InstallSnapshot keeps a follower from counting as unresponsive while it receives a snapshot, which may take long.
func (t *transport) InstallSnapshot(
	id raft.ServerID,
	target raft.ServerAddress,
	request *raft.InstallSnapshotRequest,
	reply *raft.InstallSnapshotResponse,
	content io.Reader,
) error {
	followers := &t.instance.followers
	// That holds only for a follower that has just answered. Otherwise a dead one would be excused at every attempt.
	followers.update(id, func(f *follower) { f.installingSnapshot = time.Since(f.lastStored) < rpcTimeout })
	err := t.NetworkTransport.InstallSnapshot(id, target, request, reply, content)
	if err == nil && reply.Success {
		followers.stored(id, request.LastLogIndex)
	}
	followers.update(id, func(f *follower) { f.installingSnapshot = false })
	return err
}

func (t *transport) RequestVote(
	id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse,
) error {
	began := time.Now()
	err := retryPastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, target, request, reply) })
	if err == nil {
		t.instance.allowForVote(time.Since(began))
	}
	return err
}

// retryPastStaleConns tries often enough to reach a new connection. The pool may hold connections from before a voter's
// restart, and raft asks for a vote only once, so each of those would cost a whole election.
func retryPastStaleConns(send func() error) error {
	var err error
	for range connsPerServer + 1 {
		err = send()
		if err == nil {
			return nil
		}
	}
	return err
}
