package consensus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"skerry/bus"
	"skerry/gossip"
	"skerry/internal/wake"
)

// confirmTimeout is how long a leader has to show that it has a majority.
const confirmTimeout = 2 * time.Second

// Status is the cluster as one node sees it.
type Status struct {
	Cluster  string // The random id; empty until the node has joined.
	Epoch    uint64
	Term     uint64
	Leader   string   // Empty while this node is connected to none, or to one that can commit nothing.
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

// ConfirmedStatus is Status, with a leader only if a majority confirms it now. Status itself would go on naming a
// frozen one for some seconds.
func (m *Member) ConfirmedStatus() Status {
	if !m.client.Connected() {
		return m.Status()
	}
	_, err, _ := m.confirming.Do("", func() (any, error) { return nil, m.confirmLeader() })
	status := m.Status()
	if err != nil && status.Leader != "" {
		status.Waiting = fmt.Sprintf("the leader, %s, or a majority of the voters %s, does not answer; "+
			"see `systemctl status skerry` on them", status.Leader, strings.Join(status.Voters, ", "))
		status.Leader = ""
	}
	return status
}

func (m *Member) confirmLeader() error {
	ctx, cancel := context.WithTimeout(m.ctx, confirmTimeout)
	defer cancel()
	for {
		data, err := m.client.Request(ctx, refreshSubject, []byte(confirmRequest))
		if err == nil {
			m.hear(data)
			return nil
		}
		if !wake.After(ctx, m.poll()/20) { // The lead may be passing to another.
			return err
		}
	}
}

// Status asks nobody, so it answers at once, with or without a leader.
func (m *Member) Status() Status {
	known := m.currentView()
	members := m.members()
	leader, connected := m.Leader()
	status := Status{
		Cluster: known.Cluster, Epoch: known.Epoch, Term: known.Term,
		Leader: leader.Name, Voters: known.voters(), Stalled: known.Stalled,
	}
	for _, member := range members {
		status.Members = append(status.Members, MemberStatus{
			Name: member.Name, ID: member.ID, Addr: member.Addr, Version: member.Version, Format: member.Format,
			Alive: !member.Quiet(), QuietSince: member.QuietSince,
		})
	}
	for _, replica := range known.Replicas {
		status.Replicas = append(status.Replicas, replica.Name)
	}

	m.mu.Lock()
	founding := m.founding
	misroute := m.misroute
	leads := m.term != nil
	m.mu.Unlock()
	awaited := unseated(m.dir.identity().Awaited, known.Replicas, members)
	switch {
	case !connected && misroute != "":
		status.Waiting = misroute
	case known.Cluster == "" && founding != "":
		status.Waiting = founding
	case leads && len(awaited) > 0:
		status.Waiting = "the new cluster takes no jobs until its founders hold its state; waiting for " +
			strings.Join(awaited, " and ")
	case !connected:
		status.Waiting = explainNoLeader(m.bus.Self(), known, members)
	case known.lacksMajority(known.Stalled):
		status.Leader, status.Waiting = "", explainStall(known)
	}
	status.Problems = m.ownProblems()
	if connected {
		status.Problems = append(status.Problems, leadersProblems(known)...)
	}
	status.Problems = append(status.Problems, m.peerProblems()...)
	return status
}

func explainStall(v view) string {
	text := fmt.Sprintf("nothing can be recorded, because of the voters %s, %s store no entries; ",
		strings.Join(v.voters(), ", "), strings.Join(v.Stalled, ", "))
	if len(v.Full) > 0 {
		return text + "the disk is full on " + strings.Join(v.Full, ", ") + ", so free some space there"
	}
	return text + "see `skerry status` on them"
}

func (m *Member) ownProblems() (problems []string) {
	m.mu.Lock()
	diskErr := m.diskErr
	damage := m.damage
	leads := m.term != nil
	m.mu.Unlock()
	if diskErr != nil {
		problems = append(problems, fmt.Sprintf("%s cannot write its state: %v; free some space on that disk, or repair it",
			m.config.Name, diskErr))
	}
	if damage != nil {
		problems = append(problems, fmt.Sprintf("on %s, %v; a leader will replace that copy, and the disk needs a check",
			m.config.Name, damage))
	}
	if !leads && m.currentReplica() != nil { // The leader's are in its view.
		problems = append(problems, m.config.FSM.Problems(m.config.Name)...)
	}
	return problems
}

func leadersProblems(v view) []string {
	problems := slices.Clone(v.Problems)
	if err := v.lowOnRoom(); err != nil {
		problems = append(problems, err.Error())
	} else if len(v.Full) > 0 {
		problems = append(problems, fmt.Sprintf("the disk that holds the cluster's state is full on %s; "+
			"free some space there", strings.Join(v.Full, ", ")))
	}
	for _, peer := range v.Detached {
		problems = append(problems, fmt.Sprintf("%s runs at %s, but does not connect to the leader at %s, so it gets "+
			"no work and no vote; let that through the firewalls, or %s", peer.Name, peer.Addr, v.Leader.Addr, networkRemedy))
	}
	for _, peer := range v.Unreachable {
		problems = append(problems, fmt.Sprintf("%s advertises %s, where the leader cannot reach it, and nor could srun; "+
			"let that through the firewalls, correct its --listen, or %s", peer.Name, peer.Addr, networkRemedy))
	}
	return problems
}

// peerProblems names the listed peers that refuse this node, and the nodes of other clusters that have called.
func (m *Member) peerProblems() (problems []string) {
	if m.gossip == nil {
		return nil
	}
	own := m.origin()
	foreign := map[string]origin{}
	for _, seed := range m.gossip.Seeds() {
		if errors.Is(seed.Err, bus.ErrOtherCluster) {
			foreign[seed.Listed] = origin{}
		} else if seed.Refused() {
			problems = append(problems, fmt.Sprintf("the peer %s cannot be joined: %v; "+
				"copy one node's config file to all the others", seed.Listed, seed.Err))
		}
	}
	m.mu.Lock()
	for name, e := range m.foreign {
		if time.Since(e.at) < encounterLife {
			foreign[name] = e.origin
		}
	}
	m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(foreign)) {
		member, known := m.gossip.Lookup(name)
		joined := foreign[name].Cluster == own.Cluster || known && !member.Quiet() && member.Cluster == own.Cluster
		if !joined {
			problems = append(problems, adviseOnForeign(m.config.Name, m.config.Dir, own, name, foreign[name]))
		}
	}
	return problems
}

// explainNoLeader says why a node is connected to no leader, from the last view and from gossip.
func explainNoLeader(self bus.Peer, v view, members []gossip.Member) string {
	live := map[string]gossip.Member{}
	for _, member := range members {
		if !member.Quiet() {
			live[member.ID] = member
		}
	}
	var missing, broken, full []string
	var furthest gossip.Member // Of the voters that are up, the one whose log holds most. A sound log wins a tie.
	for _, replica := range v.Replicas {
		member, up := live[replica.ID]
		switch {
		case !replica.Voter:
			continue
		case !up:
			missing = append(missing, replica.Name)
			continue
		case member.Replica == "":
			broken = append(broken, replica.Name)
		case member.Full:
			full = append(full, replica.Name)
		}
		if member.LastIndex > furthest.LastIndex || member.LastIndex == furthest.LastIndex && member.Replica != "" {
			furthest = member
		}
	}
	voters := strings.Join(v.voters(), ", ")
	leader, leaderUp := live[v.Leader.ID]
	switch {
	case voters == "" && !leaderUp:
		return "looking for the leader"
	case v.lacksMajority(broken):
		return explainDamage(broken, missing, furthest.Name)
	case v.lacksMajority(slices.Concat(missing, broken)):
		text := fmt.Sprintf("there is no leader, because that takes %d of the voters %s; ", len(v.voters())/2+1, voters)
		if len(broken) > 0 {
			text += "the log is damaged or gone on " + strings.Join(broken, ", ") + "; "
		}
		return text + "missing: " + strings.Join(slices.Compact(missing), ", ") +
			". Start them, or if they are lost for good, see `skerry recover`"
	case leaderUp && leader.Term != 0 && leader.ID != self.ID:
		return fmt.Sprintf("the leader, %s, cannot be reached from %s; check with `skerry check` that the network "+
			"lets TCP through to %s, or %s", leader.Name, self.Name, leader.Addr, networkRemedy)
	case voters == "":
		return "looking for the leader"
	case len(full) > 0:
		return fmt.Sprintf("none of the voters %s can lead, since the disk that holds the cluster's state is full on %s; "+
			"free some space there", voters, strings.Join(full, ", "))
	}
	return "waiting for the voters " + voters + " to elect a leader"
}

// explainDamage is for a cluster that can never again elect a leader by itself.
func explainDamage(broken, missing []string, furthest string) string {
	text := "no leader can be elected, because the log is damaged or gone on " + strings.Join(broken, ", ") +
		"; what is left has been kept. "
	switch {
	case len(missing) > 0:
		return text + "Start " + strings.Join(missing, ", ") + ", whose log may hold more; if that is lost for good, " +
			"see `skerry recover`"
	case furthest == "":
		return text + "Run `skerry recover` with a backup"
	}
	return text + fmt.Sprintf("The log of %s holds most: stop skerry on %[1]s, run `skerry recover` there, "+
		"and start it again", furthest)
}
