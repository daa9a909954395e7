package localraft

// This file changes raft's timeouts while it runs, for slow disks and to start an election early.

import (
	"time"

	"github.com/hashicorp/raft"
)

const (
	// syncsPerVote is how often raft syncs the vote file to cast one vote.
	syncsPerVote = 3
	// votesInSeries is two because at worst the candidate's own vote and a voter's follow each other.
	votesInSeries = 2
	// maxElectionExtension keeps a disk that stalled once from holding elections up for long.
	maxElectionExtension = 3 * time.Second
)

// allowForVote lengthens the coming elections, given how long one node takes to cast a vote. Raft starts an election
// again if it outlasts the timeout, so with a fixed timeout, disks that are slow enough would never elect anyone.
func (in *Instance) allowForVote(took time.Duration) {
	needed := in.config.Timeout + min(votesInSeries*took, maxElectionExtension)
	in.changeElectionTimeout(func(current time.Duration) time.Duration { return max(current, needed) })
}

// ResetElectionTimeout forgets slow votes if there is a leader, so that the next failover is quick again.
// The owner calls it from time to time.
func (in *Instance) ResetElectionTimeout() {
	if leader, _ := in.LeaderWithID(); leader != "" {
		in.changeElectionTimeout(func(time.Duration) time.Duration { return in.config.Timeout })
	}
}

func (in *Instance) changeElectionTimeout(change func(current time.Duration) time.Duration) {
	// Raft refuses only a timeout below the heartbeat's.
	in.changeConfig(func(config *raft.ReloadableConfig) { config.ElectionTimeout = change(config.ElectionTimeout) })
}

// CampaignIfAlone starts an election at once if this is the only voter. Raft would first wait one or two timeouts for a
// leader that cannot exist, and a cluster of one or two nodes would serve nobody for that long after each start.
func (in *Instance) CampaignIfAlone() {
	if countVoters(in.Servers()) == 1 && in.HasVoter(in.id) {
		in.checkForLeader()
	}
}

// checkForLeader makes a follower campaign now if it has heard from no leader for the timeout. Raft has no call for
// this, but it checks whenever its heartbeat timeout shrinks.
func (in *Instance) checkForLeader() {
	timeout := in.config.Timeout
	in.changeConfig(func(config *raft.ReloadableConfig) { config.HeartbeatTimeout = timeout - time.Nanosecond })
	in.changeConfig(func(config *raft.ReloadableConfig) { config.HeartbeatTimeout = timeout })
}
