package localraft

// This file keeps what the leader knows of each other server. The transport fills it in.

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"skerry/internal/wake"
)

// unresponsiveTimeouts is for how many election timeouts a follower may take nothing before it is unresponsive.
// Even an idle leader offers it entries several times in each.
const unresponsiveTimeouts = 2

// Progress is how a follower is doing. Heartbeats are not enough, since a follower with a full disk still answers them.
type Progress struct {
	// MatchIndex is the last index that it is known to hold.
	MatchIndex uint64
	// Silence is for how long it has taken no entries. While it answers heartbeats, that leaves out the time that a
	// snapshot or a large batch needs.
	Silence time.Duration
	// Unresponsive means that the silence is longer than any that a working follower has.
	Unresponsive bool
	// Reachable means that the latest request in this term, of any kind, got an answer.
	Reachable bool

	installingSnapshot bool
}

// Progress reports on a follower. The silence of one that has never answered begins when it is first asked about.
func (in *Instance) Progress(id raft.ServerID) Progress {
	f := in.followers.update(id, func(*follower) {})
	silence := time.Since(f.lastAnswered)
	if !f.installingSnapshot {
		silence = max(silence, time.Since(f.lastStored)-allowanceFor(f.bytesOnTheirWay))
	}
	return Progress{
		MatchIndex:         f.matchIndex,
		Silence:            silence,
		Unresponsive:       silence > unresponsiveTimeouts*in.config.Timeout,
		Reachable:          f.reachable,
		installingSnapshot: f.installingSnapshot,
	}
}

// AwaitCaughtUp waits up to one timeout for a follower to hold all that the log has now, and reports whether it does.
func (in *Instance) AwaitCaughtUp(ctx context.Context, id raft.ServerID) bool {
	ctx, cancel := context.WithTimeout(ctx, in.config.Timeout)
	defer cancel()
	target := in.LastIndex()
	for {
		advanced := in.followers.advanced.Next()
		if in.Progress(id).MatchIndex >= target {
			return true
		}
		if !wake.On(ctx, advanced, in.config.Timeout) {
			return false
		}
	}
}

// ForgetFollowers drops all that is known of the followers. It is for the start of a term.
func (in *Instance) ForgetFollowers() {
	in.followers.mu.Lock()
	defer in.followers.mu.Unlock()
	clear(in.followers.byID)
}

// ForgetFollower drops what is known of one follower. It is for a server that is added again.
func (in *Instance) ForgetFollower(id raft.ServerID) {
	in.followers.update(id, func(f *follower) { *f = newFollower() })
}

// follower is the raw form of Progress.
type follower struct {
	matchIndex         uint64
	lastStored         time.Time // It last accepted entries then, or was first heard of.
	lastAnswered       time.Time // It last answered any request then, or was first heard of.
	bytesOnTheirWay    int       // The batch that it is being sent has this size.
	installingSnapshot bool
	reachable          bool
}

func newFollower() follower { return follower{lastStored: time.Now(), lastAnswered: time.Now()} }

// followerTable holds the followers by id. Its zero value is empty.
type followerTable struct {
	advanced wake.Broadcast // It is notified whenever a follower has accepted entries.

	mu   sync.Mutex
	byID map[raft.ServerID]follower
}

// update changes a follower, which it adds if necessary, and returns the result.
func (t *followerTable) update(id raft.ServerID, change func(*follower)) follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil {
		t.byID = map[raft.ServerID]follower{}
	}
	f, known := t.byID[id]
	if !known {
		f = newFollower()
	}
	change(&f)
	t.byID[id] = f
	return f
}

// stored notes that a follower has just accepted the entries up to index.
func (t *followerTable) stored(id raft.ServerID, index uint64) {
	t.update(id, func(f *follower) {
		f.matchIndex = index
		f.lastStored = time.Now()
		f.lastAnswered = f.lastStored
	})
	t.advanced.Notify()
}
