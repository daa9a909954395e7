package consensus

import (
	"context"
	"fmt"
	"strings"
	"time"

	"skerry/gossip"
	"skerry/internal/wake"
)

// confirmTimeout is how long a leader has to show that it has a majority.
const confirmTimeout = 2 * time.Second

// Status is the cluster as one node sees it. Nodes are given by name.
type Status struct {
	// Cluster is the cluster's random id. It is empty until the node has joined.
	Cluster string
	Epoch   uint64
	Term    uint64
	// Leader is empty while this node is connected to none, or to one that can commit nothing.
	Leader string
	// Voters are as the last leader named them, and Stalled are those of them that take no entries from it.
	Voters  []string
	Stalled []string
	// Replicas has the voters, and then the replicas without a vote.
	Replicas []string
	Members  []MemberStatus
	// Waiting says why the cluster does not serve this node. It is empty if it does.
	Waiting string
	// Problems says what an operator should look at, even if the cluster serves.
	Problems []string
}

// MemberStatus is a node that this one has heard of since it started.
type MemberStatus struct {
	Name    string
	ID      string
	Addr    string
	Version string
	Format  int
	Alive   bool
}

// Status asks nobody, so it returns at once, with or without a leader.
func (m *Member) Status() Status {
	info := m.currentInfo()
	members := m.members()
	leader, connected := m.Leader()
	status := Status{
		Cluster: info.Cluster,
		Epoch:   info.Epoch,
		Term:    info.Term,
		Leader:  leader.Name,
		Voters:  info.voterNames(),
		Stalled: info.Stalled,
	}
	for _, replica := range info.Replicas {
		status.Replicas = append(status.Replicas, replica.Name)
	}
	for _, member := range members {
		status.Members = append(status.Members, MemberStatus{
			Name:    member.Name,
			ID:      member.ID,
			Addr:    member.Addr,
			Version: member.Version,
			Format:  member.Format,
			Alive:   !member.Down(),
		})
	}

	status.Waiting = m.explainNotServed(info, members, connected)
	if status.Waiting == "" && info.noMajorityWithout(info.Stalled) {
		status.Leader = ""
		status.Waiting = explainStall(info)
	}

	status.Problems = m.ownProblems()
	if connected {
		status.Problems = append(status.Problems, leaderProblems(info)...)
	}
	status.Problems = append(status.Problems, m.seedProblems()...)
	return status
}

// explainNotServed says why this node has no leader that takes jobs. It returns "" if there is one.
func (m *Member) explainNotServed(info clusterInfo, members []gossip.Member, connected bool) string {
	m.mu.Lock()
	foundingWait := m.foundingWait
	wrongAddress := m.wrongAddress
	leads := m.term != nil
	m.mu.Unlock()
	missingFounders := foundersWithoutReplica(m.dir.Identity().PendingFounders, info.Replicas, members)

	switch {
	case !connected && wrongAddress != "":
		return wrongAddress
	case info.Cluster == "" && foundingWait != "":
		return foundingWait
	case leads && len(missingFounders) > 0:
		return "the new cluster takes no jobs until its founders hold its state; waiting for " +
			strings.Join(missingFounders, " and ")
	case !connected:
		return explainNoLeader(m.bus.Self(), info, members)
	default:
		return ""
	}
}

// ConfirmedStatus is Status, with a leader only if a majority confirms it now. Status itself would go on naming a
// frozen one for some seconds.
func (m *Member) ConfirmedStatus() Status {
	if !m.client.Connected() {
		return m.Status()
	}
	_, err, _ := m.confirmations.Do("", func() (any, error) { return nil, m.confirmLeader() })
	status := m.Status()
	if err != nil && status.Leader != "" {
		status.Waiting = fmt.Sprintf("the leader, %s, or a majority of the voters %s, does not answer; "+
			"see `systemctl status skerry` on them", status.Leader, strings.Join(status.Voters, ", "))
		status.Leader = ""
	}
	return status
}

// confirmLeader tries until confirmTimeout, since the lead may be passing to another node.
func (m *Member) confirmLeader() error {
	ctx, cancel := context.WithTimeout(m.ctx, confirmTimeout)
	defer cancel()
	for {
		data, err := m.client.Request(ctx, refreshSubject, []byte(confirmRequest))
		if err == nil {
			m.learnEncoded(data)
			return nil
		}
		if !wake.After(ctx, m.intervals.retry) {
			return err
		}
	}
}
