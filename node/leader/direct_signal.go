package leader

// A log of format 1 cannot hold a signal. So until every node is upgraded, a signal goes straight to the nodes, and its
// sender hears of success only when all of them have it.

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// directSignalTimeout ends the wait for the nodes before the caller's daemon would repeat the call.
const directSignalTimeout = 3 * time.Second

// directSignals is the calls whose signals have not reached all of their nodes.
type directSignals struct {
	lastNumber uint64
	calls      []directSignalCall
}

// directSignalCall is one such call. Its signals have the numbers from first to last.
type directSignalCall struct {
	first, last uint64
	deadline    time.Time
	changed     api.Changed
	reply       func(api.Changed)
}

func (d *directSignalCall) owns(signal protocol.DirectSignal) bool {
	return d.first <= signal.Number && signal.Number <= d.last
}

// signalDirectly puts a signal in the outbox of each node of each job that the request picks.
func (c *Core) signalDirectly(now time.Time, call *activeCall, request *api.Cancellation, reply func(api.Changed)) {
	first := c.directSignals.lastNumber + 1
	changed := c.state.Each(&request.Filter, call.by, func(j *job.Job, step *job.StepID) *api.Error {
		signal, err := state.SignalFor(request, j, step)
		if err != nil {
			return err
		}
		for _, alloc := range j.Allocation {
			if alloc.Released {
				continue
			}
			c.directSignals.lastNumber++
			direct := protocol.DirectSignal{Number: c.directSignals.lastNumber, Run: j.Run(), Signal: signal}
			box := &c.sessionOf(now, alloc.Node).outbox
			box.directSignals = append(box.directSignals, direct)
			c.unflushed[alloc.Node] = struct{}{}
		}
		return nil
	})
	c.directSignals.calls = append(c.directSignals.calls, directSignalCall{
		first:    first,
		last:     c.directSignals.lastNumber,
		deadline: now.Add(directSignalTimeout),
		changed:  changed,
		reply:    reply,
	})
	c.settleDirectSignals(now)
}

// settleDirectSignals replies to the calls whose signals have all arrived, and gives up on those that are overdue.
func (c *Core) settleDirectSignals(now time.Time) {
	var waiting []directSignalCall
	for _, call := range c.directSignals.calls {
		unreached := c.unreachedNodes(&call)
		switch {
		case len(unreached) == 0:
			call.reply(call.changed)
		case now.Before(call.deadline):
			waiting = append(waiting, call)
		default:
			for _, name := range unreached {
				c.sessions[name].outbox.dropDirectSignals(call.owns)
			}
			what := "the signal may not have reached " + slices.Min(unreached) + ", and keeping it until that answers"
			call.changed.Failures = append(call.changed.Failures, c.needsUpgrade(what))
			call.reply(call.changed)
		}
	}
	c.directSignals.calls = waiting
}

// unreachedNodes lists, in no order, the nodes that have not acknowledged their signals of a call.
func (c *Core) unreachedNodes(call *directSignalCall) []string {
	var names []string
	for name, s := range c.sessions {
		if slices.ContainsFunc(s.outbox.directSignals, call.owns) {
			names = append(names, name)
		}
	}
	return names
}
