package consensus

// Raft also warns of what happens at every clean start, stop and handover. This file says which of its messages those
// are, so that package liblog shows them only if they persist.

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"skerry/internal/liblog"
)

// These two messages of raft's mean that the cluster has lost its leader.
const (
	leaderSilentMessage = "heartbeat timeout reached, starting election"
	quorumLostMessage   = "failed to contact quorum of nodes, stepping down"
)

// leaveExplainsTimeouts is for how many election timeouts a replica's leaving explains the loss of a leader.
// A follower notices that loss within three.
const leaveExplainsTimeouts = 4

// transientPrefixes are the beginnings of raft's other messages that a healthy cluster causes.
var transientPrefixes = []string{
	// A new replica has no vote, and does not know the configuration yet.
	"no known peers",
	"not part of stable configuration",
	"heartbeat timeout reached, not part of a stable configuration",

	// Voters start one after another, and the first ones campaign in vain or at the same time.
	"Election timeout reached",
	"failed to make requestVote RPC",
	"rejecting vote request",
	"rejecting pre-vote request",
	"duplicate requestVote",

	// A new leader looks for the point at which a follower's log matches its own.
	"appendEntries rejected",
	"failed to get previous log",
	"previous log term mis-match",
	"clearing log suffix",

	// The old leader learns of the new one.
	"peer has newer term",
	"new leader elected",

	// A node stops or restarts.
	"failed to contact",
	"failed to heartbeat to",
	"failed to appendEntries to",
	"failed to accept connection",
	"failed to decode incoming command",
	"failed to flush response",

	// The snapshots are listed while one is being written.
	"found temporary snapshot",
}

func (m *Member) newRaftLog() hclog.Logger {
	return liblog.New(m.log, liblog.Options{Library: "raft", Transient: m.isTransient}).HCLog()
}

// isTransient reports whether a healthy cluster could have caused one of raft's warnings or errors.
func (m *Member) isTransient(message string, args []any) bool {
	if m.ctx.Err() != nil {
		return true // This node is stopping, which cuts short whatever raft was doing.
	}
	switch message {
	case leaderSilentMessage:
		// The arguments have the id of the last leader, which is empty after a start.
		hadNoLeader := slices.Contains(args, any(raft.ServerID("")))
		return hadNoLeader || m.replicaJustLeft()
	case quorumLostMessage:
		return m.replicaJustLeft()
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(message, prefix) }
	return slices.ContainsFunc(transientPrefixes, hasPrefix)
}

// replicaJustLeft reports whether gossip has just marked a replica's node as down. Gossip needs longer than raft to
// notice a failure, so if it knows first, that node has said that it leaves.
func (m *Member) replicaJustLeft() bool {
	if m.gossip == nil {
		return false
	}
	for _, replica := range m.currentInfo().Replicas {
		member, known := m.gossip.Lookup(replica.Name)
		if known && member.Down() && time.Since(member.DownSince) < leaveExplainsTimeouts*m.config.Timeout {
			return true
		}
	}
	return false
}
