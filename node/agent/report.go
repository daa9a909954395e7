package agent

import (
	"maps"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/launch/contract"
	"skerry/node/protocol"
)

// helloEvery is how often the hello is repeated until the leader answers. A node gets no work meanwhile.
const helloEvery = protocol.ResendAfter / 4

// repeats counts the repeats of news since the leader was last heard from.
type repeats struct {
	count     int
	notBefore time.Duration
	// queued says that any news in the next report is such a repeat.
	queued bool
}

// reported follows the making of a report. While the leader says nothing, each repeat puts the next one further off.
func (r *repeats) reported(now time.Duration, report *protocol.NodeReport) {
	if r.queued && report.HasNews() {
		r.notBefore = now + protocol.BackOff(protocol.ResendAfter, r.count)
		r.count++
	}
	r.queued = false
}

// Flush sends the report that the calls so far have made necessary, if any.
// Calling it after several of them gives fewer, larger messages.
func (c *Core) Flush(now time.Duration) {
	if c.session.id == "" {
		return
	}
	report := &protocol.NodeReport{Node: c.hello.Name, Session: c.session.id, Acked: c.session.received}
	if now >= c.heartbeatDue {
		report.Heartbeat = c.makeHeartbeat()
		c.heartbeatDue = now + protocol.HeartbeatEvery
		if !c.session.open {
			report.Hello = c.makeHello()
			c.heartbeatDue = now + helloEvery
		}
	}
	if c.session.open {
		c.addNews(now, report)
		c.session.repeats.reported(now, report)
		c.askForLease(now, report)
		c.followRebootOrder()
	}
	ackDue := c.session.acked != c.session.received
	if report.Heartbeat != nil || ackDue || report.HasNews() || report.Lease != 0 {
		c.session.acked = c.session.received
		c.driver.Send(report)
	}
}

// sendHeartbeat has the next Flush send a heartbeat.
func (c *Core) sendHeartbeat(now time.Duration) { c.heartbeatDue = now }

func (c *Core) makeHello() *protocol.Hello {
	hello := c.hello
	for _, r := range c.allRuns() {
		hello.Holds = append(hello.Holds, r.id)
	}
	return &hello
}

func (c *Core) makeHeartbeat() *protocol.Heartbeat {
	heartbeat := &protocol.Heartbeat{Unchecked: !c.session.open || !c.healthChecked, Sick: c.sickness}
	for _, r := range c.allRuns() {
		if r.stuck != "" && r.result == nil {
			heartbeat.Stuck = append(heartbeat.Stuck, r.stuck)
		}
		if r.stray {
			heartbeat.Strays++
		}
	}
	heartbeat.RebootFailure = c.reboot.failure
	c.driver.Measure(heartbeat)
	return heartbeat
}

// queueResends has the next report repeat the events and exits that went out at least age ago.
func (c *Core) queueResends(now, age time.Duration) {
	for id, runs := range c.runs {
		for _, r := range runs {
			if now-r.reportedAt >= age {
				r.reportAll = true
				c.unreported[id] = struct{}{}
			}
		}
	}
	for id, watches := range c.watches {
		for _, w := range watches {
			if w.exit != nil && now-w.reportedAt >= age {
				w.reportDue = true
				c.unreported[id] = struct{}{}
			}
		}
	}
}

// reportBuilder counts the bytes of what is added to a report.
type reportBuilder struct {
	report *protocol.NodeReport
	size   int
}

func (b *reportBuilder) full() bool { return b.size >= protocol.MessageBudget }

// addNews fills a report up to the budget of a message. The rest follows with the next report.
func (c *Core) addNews(now time.Duration, report *protocol.NodeReport) {
	builder := &reportBuilder{report: report}
	for _, id := range slices.Sorted(maps.Keys(c.unreported)) {
		if builder.full() {
			return
		}
		delete(c.unreported, id)
		for _, w := range c.watches[id] {
			builder.addExit(now, w)
		}
		for _, r := range c.runs[id] {
			if !r.stray {
				r.addDelivery(report)
				builder.addEvents(now, r)
			}
		}
	}
}

func (b *reportBuilder) addExit(now time.Duration, w *watch) {
	if !w.reportDue {
		return
	}
	b.report.ProcessExits = append(b.report.ProcessExits, *w.exit)
	b.size += wire.Size(w.exit)
	w.reportedAt = now
	w.reportDue = false
}

// addEvents adds a run's new events, or all of them if it is marked reportAll.
//
// The run's end never travels without its steps' results, which the leader would otherwise make up. What does not fit
// goes out when the run's events are repeated, and by then the leader has committed the first ones.
func (b *reportBuilder) addEvents(now time.Duration, r *run) {
	added := false
	add := func(event contract.Event) {
		event.Run = r.id
		b.report.Events = append(b.report.Events, event)
		b.size += wire.Size(event)
		added = true
	}
	if r.reportAll && r.stopping != nil {
		add(contract.Event{Stopping: r.stopping})
	}
	complete := true
	for _, id := range r.stepIDs() {
		s := r.steps[id]
		if s.end == nil {
			continue
		}
		due := r.reportAll || !s.reported
		fits := !added || !b.full() // Each run gets one event in, however large.
		if !due || !fits {
			complete = false
			continue
		}
		add(contract.Event{StepEnded: s.end})
		s.reported = true
	}
	if r.reportAll && r.result != nil && complete {
		add(contract.Event{Ended: r.result})
		if !r.started {
			b.report.NotStarted = append(b.report.NotStarted, r.id)
		}
	}
	// Only a complete report counts, since new events must not put off the repeat of older ones.
	if added && complete {
		r.reportedAt = now
	}
	r.reportAll = false
}
