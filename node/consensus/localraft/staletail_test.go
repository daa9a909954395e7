package localraft

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"skerry/internal/wake"
	"skerry/node/consensus/storage"
)

// sharedSnapshot ends at entry 10 of term 2. In it, only the leader votes.
var sharedSnapshot = raft.SnapshotMeta{
	Index:              10,
	Term:               2,
	ConfigurationIndex: 1,
	Configuration: raft.Configuration{Servers: []raft.Server{
		{ID: "leader", Address: storage.ServerAddress("leader", "node"), Suffrage: raft.Voter},
		{ID: "follower", Address: storage.ServerAddress("follower", "node"), Suffrage: raft.Nonvoter},
	}},
}

// restoreCounter is an FSM that counts the snapshots that it loads.
type restoreCounter struct {
	syncChecker
	restores *atomic.Int32
}

func (c restoreCounter) Restore(io.Reader) error {
	c.restores.Add(1)
	return nil
}

// staleReplica is the files of a replica that has some entries of one term, and perhaps the sharedSnapshot.
type staleReplica struct {
	hasSnapshot       bool
	first, last, term uint64
}

func (r staleReplica) create(t *testing.T, id string) (dir string) {
	dir = filepath.Join(t.TempDir(), "raft")
	files, err := storage.Create(dir, id, 1)
	must(t, err)
	if r.hasSnapshot {
		must(t, files.ImportSnapshot(sharedSnapshot, strings.NewReader("state")))
	}
	for index := r.first; index <= r.last; index++ {
		must(t, files.Log.Append([]*raft.Log{{Index: index, Term: r.term, Type: raft.LogNoop}}))
	}
	must(t, files.Close())
	return dir
}

// startOn opens a replica. All of its connections lead to the follower.
func startOn(t *testing.T, dir string, follower *atomic.Pointer[Instance], restores *atomic.Int32) *Instance {
	files, err := storage.Open(dir, hclog.NewNullLogger())
	must(t, err)
	config := configFor(files)
	config.Timeout = 100 * time.Millisecond
	config.FSM = restoreCounter{syncChecker{files}, restores}
	config.Dial = func(context.Context, string) (net.Conn, error) {
		near, far := net.Pipe()
		go Serve(far, follower.Load)
		return near, nil
	}
	in, err := Start(config)
	must(t, err)
	return in
}

func TestAFollowerWithAStaleTailGoesOnFromTheSnapshot(t *testing.T) {
	for name, stale := range map[string]staleReplica{
		"past the snapshot":       {first: 1, last: 20, term: 1},
		"up to the snapshot":      {first: 1, last: 10, term: 1},
		"short of the snapshot":   {first: 1, last: 9, term: 1},
		"right after its own one": {hasSnapshot: true, first: 11, last: 12, term: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var follower atomic.Pointer[Instance]
			var restores atomic.Int32
			dir := stale.create(t, "follower")
			follower.Store(startOn(t, dir, &follower, &restores))
			defer func() { follower.Load().Close() }()
			leaderDir := staleReplica{hasSnapshot: true, first: 10, last: 10, term: 2}.create(t, "leader")
			leader := startOn(t, leaderDir, &follower, new(atomic.Int32))
			defer leader.Close()

			for leader.Progress("follower").MatchIndex <= sharedSnapshot.Index {
				if restores.Load() > 5 {
					t.Fatal("the snapshot is sent again and again")
				}
				if aborted := follower.Load(); !wake.After(aborted.Context(), 10*time.Millisecond) {
					aborted.Close()
					follower.Store(startOn(t, dir, &follower, &restores))
				}
			}
			entry, err := follower.Load().config.Storage.Log.Stub(sharedSnapshot.Index + 1)
			if err != nil || entry.Term <= sharedSnapshot.Term {
				t.Errorf("after the snapshot, the follower has an entry of term %d: %v", entry.Term, err)
			}
		})
	}
}
