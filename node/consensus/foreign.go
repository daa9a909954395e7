package consensus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"skerry/bus"
	"skerry/internal/wire"
)

// Nodes with one secret are in two clusters when a backup is restored on a node of a newly founded one, or when a
// cluster of one is given peers. Over meetProtocol, two such nodes swap origins.
const meetProtocol = "meet"

// encounterLife is how long a node of another cluster is remembered. It is several rounds of meeting.
const encounterLife = 10 * time.Second

// origin is what a node says of its cluster.
type origin struct {
	Cluster string `json:"cluster,omitempty"`
	Epoch   uint64 `json:"epoch,omitempty"`
	Unused  bool   `json:"unused,omitempty"`
}

func (o origin) recovered() bool { return o.Epoch > 1 }

// follows reports whether a node leaves its cluster for the other.
func (o origin) follows(other origin) bool {
	return o.Unused && !o.recovered() && other.recovered() && other.Cluster != o.Cluster
}

type encounter struct {
	origin
	at time.Time
}

// origin takes the cluster for used unless it knows better.
func (m *Member) origin() origin {
	self := m.dir.identity()
	known := m.currentView()
	unused := self.Unused && (known.Serial == 0 || known.Unused) && m.config.FSM.Unused()
	return origin{Cluster: self.Cluster, Epoch: self.Epoch, Unused: unused}
}

// meet swaps origins with the node of another cluster at an address.
func (m *Member) meet(listed, addr string) {
	ctx, cancel := context.WithTimeout(m.ctx, rpcTimeout)
	defer cancel()
	conn, err := m.bus.DialAnyCluster(ctx, bus.Peer{Addr: addr}, meetProtocol)
	if err != nil {
		return // The next round tries again.
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var other origin
	if wire.Write(conn, m.origin()) == nil && wire.Read(conn, maxCall, &other) == nil {
		m.encounter(listed, other)
	}
}

func (m *Member) serveMeeting(conn net.Conn, from bus.Peer) {
	defer conn.Close()
	var other origin
	if conn.SetDeadline(time.Now().Add(rpcTimeout)) != nil || wire.Read(conn, maxCall, &other) != nil {
		return
	}
	m.encounter(from.Name, other)
	_ = wire.Write(conn, m.origin()) // The caller meets this node again.
}

func (m *Member) encounter(name string, other origin) {
	m.lifecycle.Lock()
	defer m.lifecycle.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	if m.origin().follows(other) {
		if err := m.follow(name, other); err != nil {
			m.log.Error("cannot join the recovered cluster", "error", err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.foreign, func(_ string, e encounter) bool { return time.Since(e.at) > encounterLife })
	m.foreign[name] = encounter{other, time.Now()}
}

var errUsed = errors.New("its log holds a job after all")

// follow leaves an unused cluster. It stops the replica before it looks at the log, so a job that was
// acknowledged meanwhile is found by each replica of the majority that stored it. The caller holds m.lifecycle.
func (m *Member) follow(name string, other origin) error {
	m.closeReplica() // That wakes watch, which opens it again if the node stays.
	if m.dir.hasReplica() {
		_, err := salvageEntries(m.dir.replicaPath(), func(entry *raft.Log) error {
			if entry.Type == raft.LogCommand && m.config.FSM.Uses(entry.Data) {
				return errUsed
			}
			return nil
		})
		if err == nil && !m.config.FSM.Unused() {
			err = errUsed
		}
		if err != nil {
			return errors.Join(err, m.dir.update(func(self *identity) { self.Unused = false }))
		}
	}
	m.log.Warn("this node's cluster has never held a job, and another was recovered; following that", "node", name)
	return m.join(other.Cluster, other.Epoch)
}

// adviseOnForeign says what to do about a node of another cluster. Other is empty if that node has not said.
// It never advises to give up jobs unless they have been saved.
func adviseOnForeign(self, dir string, own origin, peer string, other origin) string {
	start := fmt.Sprintf("the peer %s belongs to a different cluster", peer)
	switch {
	case own.Unused:
		return fmt.Sprintf("%s; to join it, stop skerry on %s and move %s away, which has never held a job",
			start, self, dir)
	case other.Unused:
		return fmt.Sprintf("%s, which has never held a job; keep this one: stop skerry on %s, "+
			"move its data directory away and start it again", start, peer)
	}
	which := ""
	if own.recovered() && !other.recovered() {
		which = fmt.Sprintf(" (the one with %s was recovered)", self)
	} else if other.recovered() && !own.recovered() {
		which = fmt.Sprintf(" (the one with %s was recovered)", peer)
	}
	return fmt.Sprintf("%s, and both may hold jobs%s; two clusters never merge, so first save each with "+
		"`skerry backup`, and then move the data directory away on the nodes of the one that you give up", start, which)
}
