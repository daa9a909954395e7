package leader

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/topology"
)

// link is what the leader knows of a node beyond the state.
type link struct {
	heard      time.Time
	silent     bool
	vitals     protocol.Heartbeat
	lastOffset time.Duration // Of its clock, as last seen.
	sickAt     time.Time
	// Until digestDue, the digest in the vitals may be from before the edit that was last reloaded.
	digestDue time.Time

	session string
	hello   *protocol.Hello
	open    bool // The session's Hello is committed.
	outbox
}

// unavailable says why the node can take no work just now, or nothing. It accepts nil.
func (k *link) unavailable() string {
	switch {
	case k == nil || !k.open || k.silent:
		return "not responding"
	case k.vitals.Unchecked:
		return "its health has not been checked yet"
	case k.vitals.Strays > 0:
		return "it is ending jobs that outlived their booking"
	}
	return k.vitals.Sick
}

func (l *Core) link(now time.Time, name string) *link {
	if l.links[name] == nil {
		l.links[name] = &link{heard: now}
	}
	return l.links[name]
}

// changeLink makes a change that may decide whether the node takes work.
func (l *Core) changeLink(k *link, change func()) {
	before := k.unavailable()
	change()
	if k.unavailable() != before {
		l.planner.touch(true)
	}
}

// Report handles a node's message.
func (l *Core) Report(now time.Time, r *protocol.NodeReport) {
	if !l.began {
		if r.Hello != nil && len(l.greetings) < maxEarly {
			l.greetings = append(l.greetings, r)
		}
		return
	}
	k := l.link(now, r.Node)
	if r.Session != k.session && !l.greet(now, k, r) {
		return
	}
	l.changeLink(k, func() {
		k.heard = now
		k.silent = false
		if v := r.Heartbeat; v != nil {
			if v.Sick != k.vitals.Sick {
				k.sickAt = now
			}
			k.vitals = *v
			if now.Before(k.digestDue) {
				k.vitals.Digest = ""
			}
			l.compareClocks(now, r.Node, k)
		}
	})
	if !k.open {
		return
	}
	l.acknowledge(r.Node, k, r.Acked)
	l.settleDirectSignals(now)
	if r.HasNews() {
		l.commitReport(now, r)
	}
	if r.Heartbeat != nil {
		l.checkCPUTime(now, r.Heartbeat.CPUTime)
	}
	if r.Lease != 0 {
		l.grantLease(now, k, r)
	}
}

// forgetDigests drops what nodes have said of their files, until each has had time to look again.
func (l *Core) forgetDigests(now time.Time) {
	for _, k := range l.links {
		k.vitals.Digest = ""
		k.digestDue = now.Add(protocol.ReadFileEvery + protocol.ResendAfter)
	}
}

// clockSlack is the most by which clocks may differ, or one may jump, unnoticed.
const clockSlack = 3 * time.Second

// compareClocks believes an offset only when two heartbeats agree on it, since one may have been held up.
func (l *Core) compareClocks(now time.Time, node string, k *link) {
	seen := k.vitals.Clock.Sub(now.Round(0))
	steady := (seen - k.lastOffset).Abs() < protocol.HeartbeatEvery/4
	k.lastOffset = seen
	if seen.Abs() < clockSlack {
		seen = 0
	}
	if n := l.state.Node(node); steady && n != nil && ((seen-n.ClockOffset).Abs() > time.Second || seen == 0 && n.ClockOffset != 0) {
		l.chore(now, "clock "+node, state.Entry{ClockSeen: &state.Clock{Node: node, Ahead: seen}})
	}
}

// greet starts the session of a report, and reports whether it did.
func (l *Core) greet(now time.Time, k *link, r *protocol.NodeReport) bool {
	if r.Hello == nil {
		l.world.Send(r.Node, &protocol.Assignments{Session: r.Session, Greet: true})
		return false
	}
	if why := l.refusal(now, k, r.Hello); why != "" {
		l.world.Send(r.Node, &protocol.Assignments{Session: r.Session, Refused: why})
		return false
	}
	l.changeLink(k, func() { k.session, k.hello, k.open, k.outbox = r.Session, r.Hello, false, k.restart() })
	l.commit(now, state.Entry{NodeJoined: &r.Hello.Joined}, func(now time.Time, effects *state.Effects) {
		if effects == nil || k.session != r.Session || l.state.Node(r.Node) == nil {
			return
		}
		if r.Hello.Format < l.state.Format { // The format rose meanwhile, so its next Hello is refused.
			k.session = ""
			return
		}
		l.changeLink(k, func() { k.open = true })
		l.unsent[r.Node] = struct{}{}
		for _, id := range l.state.Involving(r.Node) {
			l.markDirty(r.Node, id)
		}
		for _, run := range r.Hello.Holds {
			l.markDirty(r.Node, run.Job)
		}
	})
	return true
}

func (l *Core) refusal(now time.Time, k *link, h *protocol.Hello) string {
	if h.Format < l.state.Format {
		return fmt.Sprintf("the cluster uses format %d, and this node's skerry reads only %d; upgrade skerry on it", l.state.Format, h.Format)
	}
	if known := l.namesake(h); known != "" {
		return fmt.Sprintf("the cluster has a node %s, and names match in any case; "+
			"start this one with --name %[1]s if it is that node, and otherwise with another name", known)
	}
	// A newcomer with another disk takes the name only from a node that has fallen silent.
	if n := l.state.Node(h.Name); n != nil && n.Journal != h.Journal && n.Lost == nil && now.Sub(k.heard) < silentAfter && n.Address != h.Address {
		return fmt.Sprintf("the machine at %s is already called %s; give this one another name with --name", n.Address, h.Name)
	}
	return ""
}

// namesake finds a node whose name differs only in case from that of a new one. A cluster of one may be renamed freely.
func (l *Core) namesake(h *protocol.Hello) string {
	if l.state.Node(h.Name) != nil || l.state.Alone {
		return ""
	}
	known, _ := topology.NewSpelling(l.state.NodeNames()).Find(h.Name)
	return known
}

func (l *Core) commitReport(now time.Time, r *protocol.NodeReport) {
	report := &state.NodeEvents{
		Node: r.Node, Events: r.Events, ProcessExits: r.ProcessExits, Deliveries: r.Deliveries, NotStarted: r.NotStarted,
	}
	// The orders that follow are the acknowledgement, also of a repeat that changed nothing.
	acknowledge := func(time.Time, *state.Effects) {
		for _, e := range r.Events {
			l.markDirty(r.Node, e.Run.Job)
		}
		for _, d := range r.ProcessExits {
			l.markDirty(r.Node, d.Job)
		}
		for _, d := range r.Deliveries {
			l.markDirty(r.Node, d.Run.Job)
		}
	}
	failedForPath := func(e contract.Event) bool { return l.pathFailure(r.Node, e) != nil }
	if l.state.Format < 2 || !slices.ContainsFunc(r.Events, failedForPath) {
		l.commit(now, state.Entry{Reported: report}, acknowledge)
		return
	}
	// Otherwise two nodes' reports could each leave only the other node to try.
	l.inTurn(now, always(exclusive), func(now time.Time) {
		report.Retries = l.retries(now, report)
		l.commit(now, state.Entry{Reported: report}, acknowledge)
	})
}

// grantLease answers only after an empty entry has shown that this leader still has its majority.
func (l *Core) grantLease(now time.Time, k *link, r *protocol.NodeReport) {
	l.commit(now, state.Entry{}, func(_ time.Time, effects *state.Effects) {
		if effects != nil && k.session == r.Session {
			k.lease = max(k.lease, r.Lease)
			l.unsent[r.Node] = struct{}{}
		}
	})
}

// checkCPUTime ends a job whose nodes have together used up its --cpu-time.
func (l *Core) checkCPUTime(now time.Time, reported []protocol.CPUTime) {
	for _, report := range reported {
		j := l.state.Job(report.Run.Job)
		if j == nil || j.Run() != report.Run || j.State != job.Running {
			continue
		}
		var used time.Duration
		for _, share := range j.Allocation {
			for _, c := range l.link(now, share.Node).vitals.CPUTime {
				if c.Run == report.Run {
					used += c.Used
				}
			}
		}
		if limit := j.Request.CPUTime; used >= limit {
			l.chore(now, fmt.Sprint("cpu time ", j.ID), state.Entry{Stopped: &state.Stop{Run: report.Run, Cause: job.Cause{Kind: job.ByCPUTime, Time: limit}}})
		}
	}
}

func (l *Core) tickLinks(now time.Time) {
	for _, name := range slices.Sorted(maps.Keys(l.links)) {
		k := l.links[name]
		n := l.state.Node(name)
		quiet := now.Sub(k.heard)
		// An order left unanswered shows a silence sooner than a missed heartbeat does.
		if unanswered := k.flight != nil && now.Sub(k.flight.sent) >= protocol.ResendAfter; unanswered || quiet >= silentAfter {
			l.changeLink(k, func() { k.silent = quiet >= protocol.ResendAfter })
			if unanswered {
				k.takeBack()
				l.unsent[name] = struct{}{}
			}
		}
		if quiet < cmp.Or(l.state.Settings.NodeTimeout, silentAfter) {
			continue
		}
		// With the session goes any lease that was still on its way.
		k.session = ""
		k.open = false
		if n == nil {
			delete(l.links, name)
		} else if n.Lost == nil {
			l.chore(now, "lost "+name, state.Entry{NodeLost: name})
		}
	}
}

const silentAfter = 5 * protocol.HeartbeatEvery / 2
