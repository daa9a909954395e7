package localraft

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"skerry/node/consensus/storage"
)

// Config is what an Instance needs of its node.
type Config struct {
	NodeID  string
	Storage *storage.Storage // The instance closes it, also if Start fails.
	FSM     FSM
	// Timeout is how long the leader may be silent before an election. Every other interval follows from it.
	Timeout time.Duration

	// Dial opens a stream to the node with that id, whose other end must be given to Serve.
	Dial func(ctx context.Context, nodeID string) (net.Conn, error)
	// OnWrite is told the outcome of each write to the log, and of each failed write of the vote. It must not block.
	OnWrite func(error)
	// OnAbort is called when the instance stops working. It must not block.
	OnAbort func()

	Log     *slog.Logger
	RaftLog hclog.Logger
}

// Instance is raft running on one replica. It is safe for concurrent use.
type Instance struct {
	*raft.Raft
	config    Config
	id        raft.ServerID
	transport *transport
	followers followerTable
	losses    lossTracker

	// started is set once Raft is. Raft may call its stores and its transport before that.
	started atomic.Bool
	// proposer is nil unless this instance leads and takes entries.
	proposer atomic.Pointer[Proposer]
	// reloadMu is held from reading raft's configuration to changing it.
	reloadMu sync.Mutex

	replay       replayCost    // Only the goroutine that calls the FSM uses it.
	snapshotTime atomic.Int64  // It is the time.Duration that the last of takeSnapshots took.
	snapshotDue  chan struct{} // It wakes takeSnapshots.
	lull         *time.Timer   // So does this. It runs only while a snapshot would be worth taking.

	ctx     context.Context // Abort ends it, with the reason as its cause.
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
}

// Start loads the snapshot into the FSM, and starts raft as a follower.
func Start(config Config) (*Instance, error) {
	in := &Instance{
		config:      config,
		id:          raft.ServerID(config.Storage.ID()),
		snapshotDue: make(chan struct{}, 1),
		lull:        newStoppedTimer(),
	}
	in.ctx, in.cancel = context.WithCancelCause(context.Background())
	in.transport = newTransport(in)

	logs := logStore{Log: config.Storage.Log, instance: in}
	snapshots := snapshotStore{Store: config.Storage.Snapshots, instance: in}
	var err error
	in.Raft, err = raft.NewRaft(in.raftConfig(), fsmAdapter{in}, logs, stableStore{in}, snapshots, in.transport)
	if err != nil {
		in.Abort(err)
		_ = config.Storage.Close()
		// A store or the FSM may have aborted first, with a better reason than raft gives.
		return nil, context.Cause(in.ctx)
	}
	in.started.Store(true)
	in.RegisterObserver(raft.NewObserver(nil, false, in.losses.observe))
	in.workers.Go(in.watchLeader)
	in.workers.Go(in.takeSnapshots)
	return in, nil
}

func (in *Instance) raftConfig() *raft.Config {
	timeout := in.config.Timeout
	config := raft.DefaultConfig()
	config.LocalID = in.id
	config.Logger = in.config.RaftLog
	config.NoLegacyTelemetry = true

	config.HeartbeatTimeout = timeout
	config.ElectionTimeout = timeout
	// The lease must not exceed the heartbeat's timeout, which checkForLeader shortens for a moment.
	config.LeaderLeaseTimeout = timeout - time.Millisecond
	config.CommitTimeout = timeout / 5

	config.BatchApplyCh = true
	config.MaxAppendEntries = maxEntriesPerAppend
	// A removed replica runs on until the leader tells its node to delete it.
	config.ShutdownOnRemove = false

	config.SnapshotInterval = 10 * timeout
	config.SnapshotThreshold = entriesPerSnapshot
	config.TrailingLogs = trailingEntries
	return config
}

// changeConfig changes raft's settings as it runs. If raft is still starting, or refuses them, the old ones stay.
func (in *Instance) changeConfig(change func(*raft.ReloadableConfig)) {
	if !in.started.Load() {
		return
	}
	in.reloadMu.Lock()
	defer in.reloadMu.Unlock()
	config := in.ReloadableConfig()
	change(&config)
	_ = in.ReloadConfig(config)
}

// ID returns the replica's id.
func (in *Instance) ID() raft.ServerID { return in.id }

// Context ends when the instance is aborted or closed. Its cause is the reason.
func (in *Instance) Context() context.Context { return in.ctx }

// Servers returns the latest configuration, which may not be committed yet.
func (in *Instance) Servers() []raft.Server { return in.GetConfiguration().Configuration().Servers }

// HasServer reports whether a replica is in the latest configuration.
func (in *Instance) HasServer(id raft.ServerID) bool {
	return slices.ContainsFunc(in.Servers(), func(s raft.Server) bool { return s.ID == id })
}

// HasVoter reports whether a replica has a vote in the latest configuration.
func (in *Instance) HasVoter(id raft.ServerID) bool {
	return slices.ContainsFunc(in.Servers(), func(s raft.Server) bool { return s.ID == id && s.Suffrage == raft.Voter })
}

func countVoters(servers []raft.Server) int {
	voters := 0
	for _, server := range servers {
		if server.Suffrage == raft.Voter {
			voters++
		}
	}
	return voters
}

// ConfirmLeadership asks a majority of the voters whether this instance still leads.
//
// Raft's VerifyLeader also counts the answers of servers that have no vote, so those could confirm a leader that the
// voters have replaced. Where that is possible, a barrier is committed instead, which costs a write.
func (in *Instance) ConfirmLeadership(ctx context.Context) error {
	servers := in.Servers()
	hasNonvoters := countVoters(servers) < len(servers)
	var future raft.Future
	if hasNonvoters && len(servers) > 2 {
		future = in.Barrier(0)
	} else {
		future = in.VerifyLeader()
	}
	err := Await(ctx, future)
	return errors.Join(err, ctx.Err())
}

// Await waits for one of raft's futures or for ctx. Some futures never end once raft has shut down.
func Await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// MarkSafe notes on disk how far the log is committed, so that the next start notices if it has lost its end.
func (in *Instance) MarkSafe() {
	_ = in.config.Storage.MarkSafe(in.AppliedIndex()) // If this fails, the earlier mark stays true.
}

// Abort silences the instance at once, and never blocks. Only the first cause is kept.
func (in *Instance) Abort(cause error) {
	in.cancel(cause)
	in.transport.disconnect()
	in.config.OnAbort()
}

// Close stops raft and closes the storage.
func (in *Instance) Close() {
	in.Abort(context.Canceled)
	in.workers.Wait()
	_ = in.Shutdown().Error() // It never fails.
	in.MarkSafe()
	_ = in.config.Storage.Close() // All that matters was synced.
}
