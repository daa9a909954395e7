package consensus

// This file is the leader's loop that keeps the right voters. It gathers the facts, asks package autopilot for one
// change, and makes that change.

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/gossip"
	"skerry/node/consensus/autopilot"
	"skerry/node/consensus/datadir"
	"skerry/node/consensus/localraft"
	"skerry/node/consensus/storage"
)

const (
	// minChangeRetry is the first pause after a change has failed. It doubles, up to the poll interval.
	minChangeRetry = 2 * time.Millisecond
	// backOffPolls is for how many poll intervals a node is passed over after a call to it.
	backOffPolls = 2
)

// autopilotLoop is the state of runAutopilot, which only that goroutine uses.
type autopilotLoop struct {
	*Term
	// backOffUntil holds the nodes that are passed over for now, by id.
	backOffUntil map[string]time.Time
}

// runAutopilot runs until the term ends, and then returns nil. It returns earlier with a voter that should lead
// instead. It calls onFounded in each round in which the cluster may take jobs.
func (t *Term) runAutopilot(onFounded func()) *autopilot.Server {
	m := t.member
	loop := autopilotLoop{Term: t, backOffUntil: map[string]time.Time{}}
	retryPause := minChangeRetry
	for t.ctx.Err() == nil {
		changed := m.changes.Next()
		members := m.members()
		servers := t.replica.servers(members)
		loop.markUnconnected(servers)
		loop.expireBackOffs()
		change := t.expectedReboots().nextChange(servers, loop.standbys(servers, members))
		t.publishInfo()
		if loop.finishFounding(servers, members, change) {
			onFounded()
		}

		pause := m.intervals.poll
		switch change.Action {
		case autopilot.TransferLeadership:
			return &change.Server
		case autopilot.None:
			loop.deleteLeftoverReplicas(servers, members)
		default:
			if err := loop.apply(change); err == nil {
				retryPause = minChangeRetry
				continue
			}
			pause = retryPause
			retryPause = min(2*retryPause, m.intervals.poll)
		}

		select {
		case <-t.ctx.Done():
		case <-changed:
		case <-time.After(pause):
		case successor := <-t.betterLeader:
			return &successor
		case removal := <-t.removals:
			removal.done <- t.removeNode(removal.name, servers)
		}
	}
	return nil
}

// markUnconnected counts a server as unresponsive if its node takes entries but does not connect to the hub. Such a
// node runs no jobs, and if it led, the others might be just as unable to connect. A voter gets the grace period first.
func (loop autopilotLoop) markUnconnected(servers []autopilot.Server) {
	grace := max(loop.member.gracePeriod(), unconnectedAfter)
	for i := range servers {
		server := &servers[i]
		silence := loop.connectivity.silence(server.Node.ID)
		switch {
		case server.Leader:
		case silence >= grace:
			server.Unresponsive = true
			server.Failed = true
		case silence >= maxConnectedSilence && !server.Voter:
			server.Unresponsive = true
		}
	}
}

// standbys lists the nodes that could become servers: those that may vote, are connected, and are not servers yet.
// Founders come first. While one is expected to connect, no other node is listed, so that none takes its place.
func (loop autopilotLoop) standbys(servers []autopilot.Server, members []gossip.Member) []bus.Peer {
	pendingFounders := loop.member.dir.Identity().PendingFounders
	var founders, others []bus.Peer
	founderExpected := false
	for _, member := range members {
		if !member.MayVote || member.Down() || loop.backingOff(member.ID) || isServer(member, servers) {
			continue
		}
		isFounder := slices.Contains(pendingFounders, member.Name)
		connected := loop.connectivity.connected(member.ID)
		switch {
		case connected && isFounder:
			founders = append(founders, member.Peer)
		case connected:
			others = append(others, member.Peer)
		case isFounder && loop.connectivity.silence(member.ID) < unconnectedAfter:
			founderExpected = true
		}
	}
	if founderExpected {
		return founders
	}
	return append(founders, others...)
}

// isServer reports whether a node is in the configuration. A failed server that it no longer holds does not count,
// since the node may then be added again with a new replica.
func isServer(member gossip.Member, servers []autopilot.Server) bool {
	return slices.ContainsFunc(servers, func(server autopilot.Server) bool {
		stillHeld := string(server.ID) == member.ReplicaID
		return server.Node.ID == member.ID && (!server.Failed || stillHeld)
	})
}

// finishFounding reports whether the cluster may take jobs. A new one may not while only one disk would have them.
// When that time is over, finishFounding notes so on disk.
func (loop autopilotLoop) finishFounding(
	servers []autopilot.Server, members []gossip.Member, next autopilot.Change,
) bool {
	m := loop.member
	founders := m.dir.Identity().PendingFounders
	if len(founders) == 0 {
		return true
	}
	if autopilot.CountVoters(servers) < maxFounders {
		// A cluster may never get three voters. It is done when each founder has a replica and nothing is left to do.
		missing := foundersWithoutReplica(founders, loop.publishedInfo().Replicas, members)
		if next.Action != autopilot.None || len(missing) > 0 {
			return false
		}
	}
	err := m.dir.Update(func(self *datadir.Identity) { self.PendingFounders = nil })
	m.noteWrite(err)
	return err == nil
}

// apply makes one change to raft's configuration, and waits until that is committed.
func (loop autopilotLoop) apply(change autopilot.Change) error {
	node := change.Server.Node
	var message string
	var err error
	switch change.Action {
	case autopilot.AddNonvoter:
		node = change.Node
		message = "added a replica"
		err = loop.addNonvoter(node)
	case autopilot.Promote:
		message = "gave a replica a vote"
		err = loop.replica.promote(loop.ctx, change.Server)
	case autopilot.Demote:
		message = "took a replica's vote"
		err = loop.replica.demote(loop.ctx, change.Server.ID)
	case autopilot.Remove:
		message = "removed a replica"
		err = loop.replica.removeServer(loop.ctx, change.Server.ID)
	}
	if err == nil {
		loop.member.log.Info(message, "node", node.Name)
	}
	return err
}

// addNonvoter has a node create a replica, and adds that to the configuration.
func (loop autopilotLoop) addNonvoter(node bus.Peer) error {
	m := loop.member
	instance := loop.replica.raft
	// The node will give up a damaged log, which is safe only while a majority does without it.
	if member, _ := m.gossip.LookupID(node.ID); member.Damaged {
		if err := loop.confirm(); err != nil {
			return err
		}
	}
	rep, err := m.call(loop.ctx, node, request{Method: methodCreateReplica, Cluster: loop.Cluster, Epoch: loop.Epoch})
	if err == nil && instance.HasServer(rep.ReplicaID) {
		err = errors.New("it is one already")
	}
	if err != nil {
		m.log.Debug("cannot add a replica", "node", node.Name, "error", err)
		loop.backOff(node.ID)
		return err
	}
	instance.ForgetFollower(rep.ReplicaID)
	address := storage.ServerAddress(string(rep.ReplicaID), node.ID)
	return localraft.Await(loop.ctx, instance.AddNonvoter(rep.ReplicaID, address, 0, 0))
}

// deleteLeftoverReplicas tells the nodes whose replicas are not in the configuration to delete them.
func (loop autopilotLoop) deleteLeftoverReplicas(servers []autopilot.Server, members []gossip.Member) {
	for _, member := range members {
		if !hasLeftoverReplica(member, servers) {
			continue
		}
		if member.Down() || member.Epoch != loop.Epoch || loop.backingOff(member.ID) {
			continue
		}
		loop.backOff(member.ID) // Whatever comes of the call, gossip needs time to tell.
		if err := loop.confirm(); err != nil {
			continue
		}
		req := request{Method: methodDeleteReplica, ReplicaID: raft.ServerID(member.ReplicaID), Term: loop.Number}
		_, _ = loop.member.call(loop.ctx, member.Peer, req)
	}
}

func hasLeftoverReplica(member gossip.Member, servers []autopilot.Server) bool {
	if member.ReplicaID == "" && !member.Damaged {
		return false
	}
	return !slices.ContainsFunc(servers, func(server autopilot.Server) bool {
		// A damaged replica has no id, so it is matched by its node.
		return string(server.ID) == member.ReplicaID || (member.Damaged && server.Node.ID == member.ID)
	})
}

func (loop autopilotLoop) backOff(nodeID string) {
	loop.backOffUntil[nodeID] = time.Now().Add(backOffPolls * loop.member.intervals.poll)
}

func (loop autopilotLoop) backingOff(nodeID string) bool {
	_, found := loop.backOffUntil[nodeID]
	return found
}

func (loop autopilotLoop) expireBackOffs() {
	maps.DeleteFunc(loop.backOffUntil, func(_ string, until time.Time) bool { return time.Now().After(until) })
}
