package consensus

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/gossip"
	"skerry/node/consensus/autopilot"
	"skerry/node/consensus/localraft"
	"skerry/node/consensus/storage"
)

// replica is this node's copy of the state while raft runs on it, with the goroutine that leads when it is elected.
type replica struct {
	member *Member
	files  *storage.Storage
	raft   *localraft.Instance

	cancelLeading context.CancelFunc // It ends leadWhenElected.
	leading       sync.WaitGroup     // It waits for that.
}

// startReplica takes over the files, also if it fails.
func startReplica(m *Member, files *storage.Storage) (*replica, error) {
	instance, err := localraft.Start(localraft.Config{
		NodeID:  m.ID(),
		Storage: files,
		FSM:     m.config.FSM,
		Timeout: m.config.Timeout,
		Dial:    m.dialRaft,
		OnWrite: m.noteWrite,
		OnAbort: m.changes.Notify, // This wakes keepReconciling, which opens the replica afresh.
		Log:     m.log,
		RaftLog: m.raftLog,
	})
	if err != nil {
		return nil, fmt.Errorf("loading the state in %s: %w", m.dir.ReplicaPath(), err)
	}
	ctx, cancel := context.WithCancel(instance.Context())
	r := &replica{
		member:        m,
		files:         files,
		raft:          instance,
		cancelLeading: cancel,
	}
	r.leading.Go(func() { r.leadWhenElected(ctx) })
	return r, nil
}

// stopLeading ends any Term, and begins no other. Raft itself may still be the leader afterwards.
func (r *replica) stopLeading() {
	r.cancelLeading()
	r.leading.Wait()
}

func (r *replica) close() {
	r.raft.Abort(context.Canceled)
	r.stopLeading()
	r.raft.Close()
}

func (m *Member) dialRaft(ctx context.Context, nodeID string) (net.Conn, error) {
	return m.bus.Dial(ctx, m.peerByID(nodeID), raftProtocol)
}

func (m *Member) serveRaft(conn net.Conn, _ bus.Peer) {
	localraft.Serve(conn, func() *localraft.Instance {
		if r := m.currentReplica(); r != nil {
			return r.raft
		}
		return nil
	})
}

// servers joins raft's configuration with the followers' progress and with gossip. It takes this replica for the
// leader, since only a leader knows that progress.
func (r *replica) servers(members []gossip.Member) []autopilot.Server {
	var servers []autopilot.Server
	for _, configured := range r.raft.Servers() {
		_, nodeID := storage.SplitServerAddress(configured.Address)
		server := autopilot.Server{
			ID:       configured.ID,
			Address:  configured.Address,
			Node:     r.member.peerByID(nodeID),
			Voter:    configured.Suffrage == raft.Voter,
			Leader:   configured.ID == r.raft.ID(),
			Eligible: true, // This holds unless gossip says otherwise.
		}
		reachable := true
		if !server.Leader {
			progress := r.raft.Progress(server.ID)
			server.MatchIndex = progress.MatchIndex
			server.Unresponsive = progress.Unresponsive
			server.Failed = progress.Unresponsive && progress.Silence > r.member.gracePeriod()
			reachable = progress.Reachable
		}
		servers = append(servers, server.WithGossip(members, reachable))
	}
	return servers
}

// promote gives a vote to a server that has caught up and whose FSM is ready. Raft's AddVoter waits for neither.
func (r *replica) promote(ctx context.Context, server autopilot.Server) error {
	if !r.raft.AwaitCaughtUp(ctx, server.ID) {
		return errNotCaughtUp
	}
	_, err := r.member.call(ctx, server.Node, request{Method: methodCheckReady, ReplicaID: server.ID})
	if err != nil {
		return err
	}
	return localraft.Await(ctx, r.raft.AddVoter(server.ID, server.Address, 0, 0))
}

func (r *replica) demote(ctx context.Context, id raft.ServerID) error {
	return localraft.Await(ctx, r.raft.DemoteVoter(id, 0, 0))
}

func (r *replica) removeServer(ctx context.Context, id raft.ServerID) error {
	return localraft.Await(ctx, r.raft.RemoveServer(id, 0, 0))
}

func (r *replica) transferLeadership(ctx context.Context, to autopilot.Server) error {
	return localraft.Await(ctx, r.raft.LeadershipTransferToServer(to.ID, to.Address))
}
