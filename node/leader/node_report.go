package leader

import (
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/node/state"
)

// Report handles a node's message.
func (c *Core) Report(now time.Time, report *protocol.NodeReport) {
	if !c.began {
		if report.Hello != nil && len(c.earlyHellos) < maxBacklog {
			c.earlyHellos = append(c.earlyHellos, report)
		}
		return
	}
	s := c.sessionOf(now, report.Node)
	if report.Session != s.id && !c.beginSession(now, s, report) {
		return
	}
	c.changeSession(s, func() { s.hear(now, report.Heartbeat) })
	if report.Heartbeat != nil {
		c.noteClock(now, report.Node, s)
	}
	if !s.open {
		return
	}
	if s.outbox.acknowledge(report.Acked) {
		c.unflushed[report.Node] = struct{}{} // The next message may go.
	}
	c.settleDirectSignals(now)
	if report.HasNews() {
		c.proposeNews(now, report)
	}
	if report.Heartbeat != nil {
		c.checkCPUTime(now, report.Heartbeat.CPUTime)
		c.checkGPUs(now, report.Node, s)
		c.auditHealth(now, report.Node, s)
	}
	if report.Lease != 0 {
		c.grantLease(now, s, report)
	}
}

// hear notes a sign of life, and keeps its heartbeat if it has one.
func (s *session) hear(now time.Time, heartbeat *protocol.Heartbeat) {
	if now.Sub(s.lastHeard) >= silentAfter {
		s.outbox.stopBackingOff()
	}
	s.lastHeard = now
	s.silent = false
	if heartbeat == nil {
		return
	}
	if heartbeat.Sick != s.heartbeat.Sick {
		s.sickSince = now
	}
	s.heartbeat = *heartbeat
	if now.Before(s.digestDue) {
		s.heartbeat.Digest = ""
	}
}

// proposeNews proposes a report's events, exits and deliveries.
func (c *Core) proposeNews(now time.Time, report *protocol.NodeReport) {
	news := &state.NodeEvents{
		Node:         report.Node,
		Events:       report.Events,
		ProcessExits: report.ProcessExits,
		Deliveries:   report.Deliveries,
		NotStarted:   report.NotStarted,
	}
	acknowledge := func(time.Time, *state.Effects) { c.acknowledgeNews(news) }
	failedForPath := func(event contract.Event) bool { return c.pathFailure(report.Node, event) != nil }
	if c.state.Format < 2 || !slices.ContainsFunc(report.Events, failedForPath) {
		c.propose(now, state.Entry{Reported: news}, acknowledge)
		return
	}
	// Without an exclusive turn, two nodes' reports could each leave a job only the other node to try.
	c.inTurn(now, always(exclusive), func(now time.Time) {
		news.Retries = c.decideRetries(now, news)
		c.propose(now, state.Entry{Reported: news}, acknowledge)
	})
}

// acknowledgeNews sends new assignments for the jobs that the news was about, which is what stops the node repeating
// it. That is needed even after a repeat that changed nothing.
func (c *Core) acknowledgeNews(news *state.NodeEvents) {
	for _, event := range news.Events {
		c.markDirty(news.Node, event.Run.Job)
	}
	for _, exit := range news.ProcessExits {
		c.markDirty(news.Node, exit.Job)
	}
	for _, delivery := range news.Deliveries {
		c.markDirty(news.Node, delivery.Run.Job)
	}
}

// grantLease answers only after an empty entry has shown that this leader still has its majority.
func (c *Core) grantLease(now time.Time, s *session, report *protocol.NodeReport) {
	c.propose(now, state.Entry{}, func(_ time.Time, effects *state.Effects) {
		if effects != nil && s.id == report.Session {
			s.outbox.lease = max(s.outbox.lease, report.Lease)
			c.unflushed[report.Node] = struct{}{}
		}
	})
}

// checkCPUTime ends those of the reported runs whose nodes have together used up their --cpu-time.
func (c *Core) checkCPUTime(now time.Time, reported []protocol.CPUTime) {
	for _, cpuTime := range reported {
		j := c.state.Job(cpuTime.Run.Job)
		if j == nil || j.Run() != cpuTime.Run || j.State != job.Running {
			continue
		}
		limit := j.Request.CPUTime
		if c.totalCPUTime(now, j) >= limit {
			stop := &state.Stop{Run: j.Run(), Cause: job.Cause{Kind: job.ByCPUTime, Time: limit}}
			c.proposeOnce(now, fmt.Sprint("cpu time ", j.ID), state.Entry{Stopped: stop})
		}
	}
}

// totalCPUTime adds up what the latest heartbeats of a job's nodes say that it has used.
func (c *Core) totalCPUTime(now time.Time, j *job.Job) time.Duration {
	var total time.Duration
	for _, alloc := range j.Allocation {
		for _, cpuTime := range c.sessionOf(now, alloc.Node).heartbeat.CPUTime {
			if cpuTime.Run == j.Run() {
				total += cpuTime.Used
			}
		}
	}
	return total
}
