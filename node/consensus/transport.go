package consensus

import (
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"skerry/internal/wake"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	raftProtocol = "raft"
	rpcTimeout   = 3 * time.Second
	pooledConns  = 2 // One for entries and one for heartbeats.
)

// A raft address names a replica and its node, and no host: the node may move.
func raftAddress(replica, node string) raft.ServerAddress {
	return raft.ServerAddress(replica + "@" + node)
}

func splitAddress(address raft.ServerAddress) (replica, node string) {
	replica, node, _ = strings.Cut(string(address), "@")
	return replica, node
}

// transport is raft's own, on the bus, and also keeps track of the followers.
type transport struct {
	*raft.NetworkTransport
	r        *replica
	streams  *streams
	progress signal

	mu        sync.Mutex
	followers map[raft.ServerID]follower
}

// follower is what the leader knows of another replica.
type follower struct {
	stored     uint64    // The last index that it holds.
	answered   time.Time // When it last accepted entries, or was first seen.
	installing bool      // A snapshot is on its way.
	reached    bool      // The latest request of this term got an answer.
}

func newTransport(r *replica, logger hclog.Logger) *transport {
	s := &streams{r: r, accepted: make(chan net.Conn), open: map[*stream]struct{}{}}
	return &transport{
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: s, Logger: logger, MaxPool: pooledConns, Timeout: rpcTimeout,
			// With one request at a time, entries gather while a follower syncs, and share its next sync.
			MaxRPCsInFlight: 1,
		}),
		r: r, streams: s, followers: map[raft.ServerID]follower{},
	}
}

func (t *transport) hangUp() { _ = t.Close() } // Never fails.

func (t *transport) note(id raft.ServerID, change func(*follower)) follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	f, ok := t.followers[id]
	if !ok {
		f.answered = time.Now()
	}
	change(&f)
	t.followers[id] = f
	return f
}

// filling is the silence of a follower that is receiving a snapshot, which may take long.
const filling time.Duration = -1

// status says how far a follower has come, and for how long it has taken nothing.
func (t *transport) status(id raft.ServerID) (stored uint64, silence time.Duration) {
	f := t.note(id, func(*follower) {})
	if f.installing {
		return f.stored, filling
	}
	return f.stored, time.Since(f.answered)
}

func (t *transport) reached(id raft.ServerID) bool { return t.note(id, func(*follower) {}).reached }

func (t *transport) forgetFollowers() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.followers)
}

// AppendEntries keeps trying a follower that is down. Raft would back off for
// up to 10 s, and commit nothing meanwhile if the majority hung on that follower.
func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	send := func() error {
		err := t.NetworkTransport.AppendEntries(id, to, request, response)
		t.note(id, func(f *follower) { f.reached = err == nil })
		return err
	}
	if heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0; heartbeat {
		return send()
	}
	last, _ := t.r.storage.log.LastIndex()
	if synced := t.r.storage.log.Synced(); synced < last {
		request.LeaderCommitIndex = min(request.LeaderCommitIndex, synced) // See StoreLogs.
	}
	for {
		err := send()
		if err == nil {
			break
		}
		if !wake.After(t.r.ctx, t.r.timeout/5) || !t.stillLeads(id, request.Term) {
			return err
		}
	}
	if response.Success {
		t.note(id, func(f *follower) {
			f.stored = request.PrevLogEntry + uint64(len(request.Entries))
			f.answered = time.Now()
		})
		t.progress.fire()
	}
	return nil
}

func (t *transport) stillLeads(id raft.ServerID, term uint64) bool {
	running := t.r.running.Load()
	return running != nil && running.State() == raft.Leader && running.CurrentTerm() == term &&
		slices.ContainsFunc(t.r.servers(), func(s raft.Server) bool { return s.ID == id })
}

func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	// Only a follower that has just answered is credited with the time that this takes.
	t.note(id, func(f *follower) { f.installing = time.Since(f.answered) < rpcTimeout })
	err := t.NetworkTransport.InstallSnapshot(id, to, request, response, data)
	t.note(id, func(f *follower) {
		f.installing = false
		if err == nil && response.Success {
			f.stored = request.LastLogIndex
			f.answered = time.Now()
		}
	})
	return err
}

func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	began := time.Now()
	err := pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, to, request, response) })
	if err == nil {
		t.r.allowForVote(time.Since(began))
	}
	return err
}

func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, to, request, response) })
}

// pastStaleConns keeps connections from before a voter's restart from costing an election each.
func pastStaleConns(call func() error) (err error) {
	for range pooledConns + 1 {
		err = call()
		if err == nil {
			break
		}
	}
	return err
}
