package consensus

import "time"

// Raft syncs three times on the candidate and three times on a voter, at worst all in a row, and starts again if
// that outlasts the election timeout. With a fixed timeout, disks that are slow enough would never elect anyone.
const (
	syncsPerVote  = 3
	votesInSeries = 2
)

// allowForVote lengthens the coming elections, given how long one node takes to cast a vote.
// The bound keeps a disk that stalled once from holding them up for long.
func (r *replica) allowForVote(took time.Duration) {
	needed := r.timeout + min(votesInSeries*took, rpcTimeout)
	r.changeElectionTimeout(func(current time.Duration) time.Duration { return max(current, needed) })
}

// resetElectionTimeout forgets slow votes once there is a leader, so that the next failover is quick again.
func (r *replica) resetElectionTimeout() {
	if leader, _ := r.raft.LeaderWithID(); leader != "" {
		r.changeElectionTimeout(func(time.Duration) time.Duration { return r.timeout })
	}
}

func (r *replica) changeElectionTimeout(change func(time.Duration) time.Duration) {
	running := r.running.Load()
	if running == nil {
		return
	}
	r.reloading.Lock()
	defer r.reloading.Unlock()
	config := running.ReloadableConfig()
	wanted := change(config.ElectionTimeout)
	if wanted == config.ElectionTimeout {
		return
	}
	config.ElectionTimeout = wanted
	_ = running.ReloadConfig(config) // It refuses only a timeout below the heartbeat's.
}
