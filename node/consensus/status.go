package consensus

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/bus"
)

// Status is the cluster as one node sees it.
type Status struct {
	Cluster  string // The random id; empty until the node has joined.
	Epoch    uint64
	Term     uint64
	Leader   string   // Empty while this node is connected to none.
	Voters   []string // As last known.
	Stalled  []string // The voters that take no entries from the leader.
	Replicas []string // The voters, then those without a vote.
	Members  []MemberStatus
	Waiting  string   // Why the cluster does not serve this node; empty if it does.
	Problems []string // What an operator should look at, even if it does.
}

// MemberStatus is a node that this one has heard of since it started.
type MemberStatus struct {
	Name       string
	ID         string
	Addr       string
	Version    string
	Format     int
	Alive      bool
	QuietSince time.Time // Zero while it is alive.
}

// Status asks nobody, so it answers at once, with or without a leader.
func (m *Member) Status() Status {
	known, members := m.currentView(), m.members()
	leader, _ := m.Leader()
	status := Status{Cluster: known.Cluster, Epoch: known.Epoch, Term: known.Term, Leader: leader.Name, Stalled: known.Stalled}
	alive := map[string]bool{}
	var unreachable string
	for _, member := range members {
		alive[member.ID] = !member.Quiet()
		if !member.Quiet() && member.Term != 0 && member.ID == known.Leader.ID && member.ID != m.ID() {
			unreachable = member.Name
		}
		status.Members = append(status.Members, MemberStatus{
			Name: member.Name, ID: member.ID, Addr: member.Addr, Version: member.Version, Format: member.Format,
			Alive: !member.Quiet(), QuietSince: member.QuietSince,
		})
	}
	var missing []string
	for _, replica := range known.Replicas {
		status.Replicas = append(status.Replicas, replica.Name)
		if replica.Voter {
			status.Voters = append(status.Voters, replica.Name)
			if !alive[replica.ID] {
				missing = append(missing, replica.Name)
			}
		}
	}

	m.mu.Lock()
	founding, diskErr, leads := m.founding, m.diskErr, m.term != nil
	m.mu.Unlock()
	awaited := unseated(m.dir.identity().Awaited, known.Replicas, members)
	switch {
	case known.Cluster == "" && founding != "":
		status.Waiting = founding
	case leads && len(awaited) > 0:
		status.Waiting = "the new cluster takes no jobs until its founders hold its state; waiting for " + strings.Join(awaited, " and ")
	case status.Leader != "":
	case unreachable != "" && 2*len(missing) < len(status.Voters):
		status.Waiting = fmt.Sprintf("the leader, %s, cannot be reached from %s; check the network between them, and that it lets TCP through to %s",
			unreachable, m.config.Name, known.Leader.Addr)
	default:
		status.Waiting = explainNoLeader(status.Voters, missing)
	}
	if diskErr != nil {
		status.Problems = append(status.Problems, fmt.Sprintf("%s cannot write its state: %v", m.config.Name, diskErr))
	}
	if m.gossip != nil {
		for _, seed := range m.gossip.Seeds() {
			if seed.Refused() {
				problem := fmt.Sprintf("the peer %s cannot be joined: %v", seed.Listed, seed.Err)
				if errors.Is(seed.Err, bus.ErrOtherCluster) {
					problem += fmt.Sprintf("; to join it, stop skerry on %s and move %s away, with the jobs recorded there", m.config.Name, m.config.Dir)
				}
				status.Problems = append(status.Problems, problem)
			}
		}
	}
	return status
}

func explainNoLeader(voters, missing []string) string {
	majority := len(voters)/2 + 1
	switch {
	case len(voters) == 0:
		return "looking for the leader"
	case len(voters)-len(missing) >= majority:
		return "waiting for the voters " + strings.Join(voters, ", ") + " to elect a leader"
	}
	return fmt.Sprintf("there is no leader, because that takes %d of the voters %s; missing: %s. "+
		"Start them, or if they are lost for good, see `skerry recover`",
		majority, strings.Join(voters, ", "), strings.Join(slices.Compact(missing), ", "))
}
