package leader

// This file is how a node joins a leader, and how the leader notices that it has fallen silent.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/sched"
	"skerry/topology"
)

// silentAfter is how long a node may go unheard before it gets no new work. It allows for one lost heartbeat.
const silentAfter = 5 * protocol.HeartbeatEvery / 2

// session is what the leader knows of a node beyond the state. There is one for each node from the term's start,
// and its id is empty until the node has said hello.
type session struct {
	id    string
	hello *protocol.Hello
	// open is set once the hello is committed. Only then does the node get assignments.
	open bool
	// helloFormat is the format in which the hello went into the log.
	helloFormat int

	lastHeard time.Time
	silent    bool
	heartbeat protocol.Heartbeat
	sickSince time.Time
	// plannedGPUStates is what the planner was last told of the node's GPUs.
	plannedGPUStates []sched.GPUState
	// lastClockOffset is how far the node's clock was ahead at its last heartbeat.
	lastClockOffset time.Duration
	// Until digestDue, the digest in a heartbeat may be from before the edit that was last reloaded.
	digestDue time.Time

	outbox outbox
}

// responding accepts nil, which is a node that this leader has not heard of.
func (s *session) responding() bool { return s != nil && s.open && !s.silent }

// unavailable says why the node can take no work just now, or nothing. It accepts nil.
func (s *session) unavailable() string {
	switch {
	case !s.responding():
		return "not responding"
	case s.heartbeat.Unchecked:
		return "its health has not been checked yet"
	case s.heartbeat.Strays > 0:
		return "it is ending jobs that outlived their booking"
	}
	return s.heartbeat.Sick
}

// heldMemory is what the node last said of its /dev/shm, while it responds. It accepts nil.
func (s *session) heldMemory() contract.HeldMemory {
	if !s.responding() {
		return contract.HeldMemory{}
	}
	return s.heartbeat.HeldMemory
}

// close makes the node say hello again. Any lease that was still on its way goes with the session.
func (s *session) close() {
	s.id = ""
	s.open = false
}

// sessionOf finds or makes a node's session. The silence of a new one counts from now.
func (c *Core) sessionOf(now time.Time, node string) *session {
	if c.sessions[node] == nil {
		c.sessions[node] = &session{lastHeard: now}
	}
	return c.sessions[node]
}

// changeSession makes a change, and tells the planner if it decides whether the node takes work, or how much.
func (c *Core) changeSession(s *session, change func()) {
	before := s.unavailable()
	heldBefore := s.heldMemory().Bytes
	change()
	if s.unavailable() != before || s.heldMemory().Bytes != heldBefore {
		c.planner.nodesChanged()
	}
}

// beginSession handles a report whose session is not the node's current one. It reports whether that now is.
func (c *Core) beginSession(now time.Time, s *session, report *protocol.NodeReport) bool {
	if report.Hello == nil {
		c.driver.Send(report.Node, &protocol.Assignments{Session: report.Session, Greet: true})
		return false
	}
	if refusal := c.checkHello(now, s, report.Hello); refusal != "" {
		c.driver.Send(report.Node, &protocol.Assignments{Session: report.Session, Refused: refusal})
		return false
	}
	c.changeSession(s, func() {
		s.id = report.Session
		s.hello = report.Hello
		s.helloFormat = c.state.Format
		s.open = false
		s.outbox.reset(report.Hello)
	})
	c.propose(now, state.Entry{NodeJoined: &report.Hello.Joined}, func(_ time.Time, effects *state.Effects) {
		if effects != nil && s.id == report.Session && c.state.Node(report.Node) != nil {
			c.openSession(report.Node, s, report.Hello)
		}
	})
	return true
}

// openSession runs once the hello is committed. The node is then told about every job that either side knows of.
func (c *Core) openSession(node string, s *session, hello *protocol.Hello) {
	if hello.Format < c.state.Format {
		s.close() // The format rose meanwhile, so its next hello is refused.
		return
	}
	c.changeSession(s, func() { s.open = true })
	c.unflushed[node] = struct{}{}
	for _, id := range c.state.Involving(node) {
		c.markDirty(node, id)
	}
	for _, run := range hello.Holds {
		c.markDirty(node, run.Job)
	}
}

// checkHello says why a node may not join, or nothing.
func (c *Core) checkHello(now time.Time, s *session, hello *protocol.Hello) string {
	if hello.Format < c.state.Format {
		return fmt.Sprintf("the cluster uses format %d, and this node's skerry reads only %d; upgrade skerry on it",
			c.state.Format, hello.Format)
	}
	n := c.state.Node(hello.Name)
	if n == nil {
		return c.checkNewName(hello.Name)
	}
	// Another machine takes over a name only from a node that has fallen silent.
	otherMachine := n.Journal != hello.Journal && n.Address != hello.Address
	alive := n.Lost == nil && now.Sub(s.lastHeard) < silentAfter
	if otherMachine && alive {
		return fmt.Sprintf("the machine at %s is already called %s; give this one another name with --name",
			n.Address, hello.Name)
	}
	return ""
}

// checkNewName refuses a name that differs only in case from a known one. A cluster of one may be renamed freely.
func (c *Core) checkNewName(name string) string {
	known, _ := topology.NewSpelling(c.state.NodeNames()).Find(name)
	if known == "" || c.state.Alone {
		return ""
	}
	return fmt.Sprintf("the cluster has a node %s, and names match in any case; "+
		"start this one with --name %[1]s if it is that node, and otherwise with another name", known)
}

// checkSessions repeats unacknowledged assignments, marks nodes as silent, and gives up on those that stay so.
func (c *Core) checkSessions(now time.Time) {
	bytesInFlight := c.bytesInFlight()
	for _, name := range slices.Sorted(maps.Keys(c.sessions)) {
		s := c.sessions[name]
		silence := now.Sub(s.lastHeard)
		overdue := s.outbox.overdue(now, bytesInFlight)
		// A node that has said nothing since a message left is found silent sooner than by a missed heartbeat.
		ignoredMessage := overdue && silence >= s.outbox.inFlight.timeout
		if ignoredMessage || silence >= silentAfter {
			c.changeSession(s, func() { s.silent = true })
		}
		if overdue {
			s.outbox.abandonInFlight()
			c.unflushed[name] = struct{}{}
		}
		if silence >= cmp.Or(c.state.Settings.NodeTimeout, silentAfter) {
			c.loseNode(now, name, s)
		}
		c.askForFullHello(name, s)
	}
}

// askForFullHello has a node say hello again after an upgrade, if the older format left out a part of what it said of
// its GPUs or containers. Without their addresses, the state could not tell its cards apart after a reboot.
func (c *Core) askForFullHello(name string, s *session) {
	if !s.responding() || s.helloFormat >= c.state.Format {
		return
	}
	n := c.state.Node(name)
	if n == nil {
		return
	}
	if !slices.Equal(n.Machine.AllGPUs(), s.hello.Machine.AllGPUs()) || n.RunsContainers != s.hello.RunsContainers {
		c.driver.Send(name, &protocol.Assignments{Session: s.id, Greet: true})
	}
}

// bytesInFlight adds up the messages that may still be on the leader's link.
func (c *Core) bytesInFlight() (bytes int) {
	for _, s := range c.sessions {
		if s.open && s.outbox.inFlight != nil {
			bytes += s.outbox.inFlight.bytes
		}
	}
	return bytes
}

func (c *Core) loseNode(now time.Time, name string, s *session) {
	s.close()
	n := c.state.Node(name)
	if n == nil {
		delete(c.sessions, name)
	} else if n.Lost == nil {
		c.proposeOnce(now, "lost "+name, state.Entry{NodeLost: name})
	}
}
