package consensus

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"skerry/internal/wake"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// A snapshot is taken after this many entries or bytes, and then all but the trailing entries go.
const (
	snapshotEntries = 32 << 10
	snapshotBytes   = 64 << 20
	trailingEntries = 2 << 10
)

// replica is one run of raft on this node.
type replica struct {
	member    *Member
	id        string
	epoch     uint64
	timeout   time.Duration
	storage   *storage
	transport *transport
	raft      *raft.Raft
	running   atomic.Pointer[raft.Raft] // The same, for callbacks that may come before it is set.
	leading   atomic.Pointer[Term]
	reloading sync.Mutex // Held from reading raft's timeouts to changing them.

	unsynced  chan struct{}
	oversized chan struct{}
	logBytes  atomic.Int64 // Since the last snapshot.

	ctx     context.Context // Its cause is why the replica stopped.
	stop    context.CancelCauseFunc
	resign  context.CancelFunc // Ends the loop that leads.
	led     chan struct{}      // Closed when that loop has ended.
	workers sync.WaitGroup
}

// startReplica takes over the storage.
func startReplica(m *Member, s *storage) (*replica, error) {
	r := &replica{
		member: m, id: s.id(), epoch: s.number(epochKey), timeout: m.config.Timeout, storage: s,
		unsynced: make(chan struct{}, 1), oversized: make(chan struct{}, 1), led: make(chan struct{}),
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	logger := hclog.New(&hclog.LoggerOptions{
		Name: "raft", Level: hclog.Warn, DisableTime: true,
		Output: slog.NewLogLogger(m.log.Handler(), slog.LevelDebug).Writer(),
	})
	r.transport = newTransport(r, logger)

	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(r.id)
	config.Logger = logger
	config.HeartbeatTimeout = r.timeout
	config.ElectionTimeout = r.timeout
	config.LeaderLeaseTimeout = r.timeout - time.Millisecond
	config.CommitTimeout = r.timeout / 5
	config.BatchApplyCh = true
	config.MaxAppendEntries = 512
	config.ShutdownOnRemove = false
	config.SnapshotInterval = 10 * r.timeout
	config.SnapshotThreshold = snapshotEntries
	config.TrailingLogs = trailingEntries
	config.NoLegacyTelemetry = true

	stores := stores{s.log, s.snapshots, r}
	var err error
	r.raft, err = raft.NewRaft(config, machine{r}, stores, stores, stores, r.transport)
	if err != nil {
		r.abort(err)
		_ = s.log.Close()
		return nil, fmt.Errorf("loading the state in %s: %w", m.dir.replicaPath(), context.Cause(r.ctx))
	}
	r.running.Store(r.raft)
	var leading context.Context
	leading, r.resign = context.WithCancel(r.ctx)
	r.workers.Go(func() {
		defer close(r.led)
		r.lead(leading)
	})
	r.workers.Go(r.syncLog)
	r.workers.Go(r.boundLog)
	return r, nil
}

// campaignIfAlone spares the only voter the wait for an election timeout.
// Raft has no call for it, but looks at its timer when the timeout shrinks.
func (r *replica) campaignIfAlone() {
	if voters := votersOf(r.servers()); len(voters) != 1 || voters[0].ID != raft.ServerID(r.id) {
		return
	}
	r.reloading.Lock()
	defer r.reloading.Unlock()
	usual := r.raft.ReloadableConfig()
	shorter := usual
	shorter.HeartbeatTimeout--
	_, _ = r.raft.ReloadConfig(shorter), r.raft.ReloadConfig(usual) // At worst the timer runs its course.
}

// servers is the latest configuration, which may not be committed yet.
func (r *replica) servers() []raft.Server { return r.raft.GetConfiguration().Configuration().Servers }

func votersOf(servers []raft.Server) (voters []raft.Server) {
	for _, server := range servers {
		if server.Suffrage == raft.Voter {
			voters = append(voters, server)
		}
	}
	return voters
}

func (r *replica) sync(index uint64) error {
	err := r.storage.log.Sync(index)
	if err != nil {
		r.abort(err)
	}
	return err
}

func (r *replica) syncLog() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.unsynced:
			_ = r.sync(math.MaxUint64) // A failure stops the replica.
		}
	}
}

func (r *replica) logged(bytes int) {
	if r.logBytes.Add(int64(bytes)) > snapshotBytes {
		r.logBytes.Store(0)
		wake.Nudge(r.oversized)
	}
}

// boundLog adds a bound in bytes to raft's, which counts only entries.
func (r *replica) boundLog() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.oversized:
			if err := await(r.ctx, r.raft.Snapshot()); err != nil && r.ctx.Err() == nil {
				r.member.log.Warn("cannot take a snapshot, so the log keeps growing", "error", err)
			}
		}
	}
}

// abort silences the replica at once. The member then opens it afresh.
func (r *replica) abort(cause error) {
	r.stop(cause)
	r.transport.hangUp()
	r.member.changes.fire()
}

func (r *replica) close() {
	r.abort(context.Canceled)
	r.workers.Wait()
	_ = r.raft.Shutdown().Error() // Never fails.
	r.markSafe()
	_ = r.storage.log.Close() // All that matters was synced.
}

// markSafe lets the next start tell a log that has lost its end from one that a crash cut short.
func (r *replica) markSafe() {
	_ = r.storage.markSafe(r.raft.AppliedIndex()) // The earlier mark stays true.
}

// await waits for one of raft's futures, some of which never end once it has shut down.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
