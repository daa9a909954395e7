package localraft

import (
	"io"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
)

const (
	// rpcTimeout bounds one of raft's requests. The library extends it for a large snapshot.
	rpcTimeout = 3 * time.Second
	// connsPerServer allows one connection for entries and one for heartbeats.
	connsPerServer = 2
)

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
		Timeout: rpcTimeout,
		// This turns pipelining off, which would bypass AppendEntries below. With one request at a time, entries also
		// gather while a follower syncs, and share its next sync.
		MaxRPCsInFlight: 1,
	})
	return &transport{NetworkTransport: network, instance: in, streams: streams}
}

// disconnect closes every connection, and refuses new ones.
func (t *transport) disconnect() { _ = t.Close() } // It never fails.

// AppendEntries keeps trying a follower that is down. After a few failures raft would wait up to 10 s between tries,
// and commit nothing meanwhile if the majority depended on that follower's return.
func (t *transport) AppendEntries(
	id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse,
) error {
	in := t.instance
	isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	retryPause := in.config.Timeout / 5
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		in.followers.update(id, func(f *follower) { f.reachable = err == nil })
		if isHeartbeat {
			return err // Raft's pause between heartbeats stays short, and they say nothing of the follower's log.
		}
		if err == nil {
			break
		}
		if !wake.After(in.ctx, retryPause) || !t.stillReplicatesTo(id, request.Term) {
			return err
		}
	}
	if reply.Success {
		in.followers.stored(id, request.PrevLogEntry+uint64(len(request.Entries)))
	}
	return nil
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

func (t *transport) RequestPreVote(
	id raft.ServerID,
	target raft.ServerAddress,
	request *raft.RequestPreVoteRequest,
	reply *raft.RequestPreVoteResponse,
) error {
	return retryPastStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, reply) })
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
