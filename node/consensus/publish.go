package consensus

// This file is the leader's side of clusterInfo: it makes the info, and sends it to the nodes.

import (
	"cmp"
	"reflect"
	"slices"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/node/consensus/autopilot"
	"skerry/node/consensus/datadir"
)

// keepPublishing runs until the term ends. The autopilot's loop publishes too, but may be waiting for a commit that
// does not come, which is just when the nodes should hear what is wrong.
func (t *Term) keepPublishing() {
	for wake.After(t.ctx, t.member.intervals.poll) {
		t.publishInfo()
	}
}

// publishInfo sends the info to every node, if it has changed.
func (t *Term) publishInfo() {
	t.publishMu.Lock()
	defer t.publishMu.Unlock()
	last := t.publishedInfo()
	info := t.gatherInfo()
	info.Serial = last.Serial
	if t.ctx.Err() != nil || reflect.DeepEqual(info, last) {
		return
	}
	// An earlier Term with the same number may have published serials too.
	info.Serial = max(last.Serial, t.member.currentInfo().Serial) + 1
	t.mu.Lock()
	t.published = info
	t.mu.Unlock()
	t.member.learn(info)
	_ = t.Hub.Publish(infoSubject, wire.Marshal(info)) // A node that misses it asks when it reconnects.
}

func (t *Term) publishedInfo() clusterInfo {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.published
}

// hint returns an info that says only who leads, and so fits in one packet.
func (t *Term) hint() clusterInfo {
	return clusterInfo{
		Cluster: t.Cluster,
		Epoch:   t.Epoch,
		Term:    t.Number,
		Leader:  t.member.bus.Self(),
	}
}

// gatherInfo describes the cluster as it is now. It leaves the Serial to its caller.
func (t *Term) gatherInfo() clusterInfo {
	m := t.member
	info := t.hint()
	info.Unused = m.config.FSM.Unused()
	info.Problems = m.config.FSM.Problems(m.config.Name)
	info.Unconnected, info.Unreachable = t.connectivity.faults()

	servers := t.replica.servers(m.members())
	slices.SortStableFunc(servers, func(a, b autopilot.Server) int { return cmp.Compare(a.Node.Name, b.Node.Name) })
	var nonvoters []datadir.Replica
	for _, server := range servers {
		replica := datadir.Replica{Peer: server.Node, Voter: server.Voter}
		if !server.Voter {
			nonvoters = append(nonvoters, replica)
			continue
		}
		info.Replicas = append(info.Replicas, replica)
		if server.Unresponsive {
			info.Stalled = append(info.Stalled, replica.Name)
		}
		if m.hasFullDisk(replica.Name) {
			info.DiskFull = append(info.DiskFull, replica.Name)
		}
	}
	info.Replicas = append(info.Replicas, nonvoters...)
	return info
}

// serveRefresh replies with the info. A confirmRequest gets no reply unless a majority confirms this leader.
func (t *Term) serveRefresh(body []byte, respond func([]byte)) {
	if string(body) != confirmRequest {
		respond(wire.Marshal(t.publishedInfo()))
		return
	}
	// This goroutine ends with the term at the latest, and each node has one such request at a time.
	go func() {
		if err := t.confirm(); err != nil {
			return
		}
		t.publishInfo()
		respond(wire.Marshal(t.publishedInfo()))
	}()
}
