package agent

import (
	"time"

	"skerry/launch/contract"
	"skerry/node/protocol"
)

// reconcile tells the supervisor whatever the leader wants of a run and it has not been told. It is safe to repeat.
func (c *Core) reconcile(now time.Duration, r *run) {
	if r.job == nil || r.stray || r.result != nil {
		return
	}
	if !r.started && r.wanted.Stop != nil {
		c.endUnstarted(r)
		return
	}
	if !r.started {
		if !c.mayStart(now, r) {
			return
		}
		c.startRun(now, r)
	}
	if r.controlChanged() {
		r.applied = new(r.wanted)
		c.driver.SetControl(r.id, r.wanted)
	}
	c.reconcileSteps(r)
	c.deliverSignals(r)
}

// endUnstarted reports the end of a run that was stopped before the supervisor had heard of it.
func (c *Core) endUnstarted(r *run) {
	r.result = &contract.RunResult{Cause: r.wanted.Stop}
	r.reportAll = true
	c.unreported[r.id.Job] = struct{}{}
}

func (c *Core) mayStart(now time.Duration, r *run) bool {
	if len(c.runs[r.id.Job]) > 1 {
		return false // An earlier attempt is still dying.
	}
	// The assignment may have been held up for any length of time. Only a fresh lease shows that it still holds.
	return !r.leased() || c.lease.left(now) >= c.settings.Lease/2
}

func (c *Core) startRun(now time.Duration, r *run) {
	r.started = true
	r.applied = new(r.wanted)
	c.driver.StartRun(r.job, c.settings.Host, r.wanted, now-r.startedAt)
	if r.leased() {
		c.driver.Renew(r.id, c.lease.left(now))
	}
}

// controlChanged reports whether the supervisor must be told the wanted control. Only the first stop counts.
func (r *run) controlChanged() bool {
	if r.applied == nil {
		return true
	}
	stopBegins := r.wanted.Stop != nil && r.applied.Stop == nil
	return stopBegins ||
		r.wanted.TimeLimit != r.applied.TimeLimit ||
		r.wanted.Suspended != r.applied.Suspended ||
		r.wanted.IdleWarning != r.applied.IdleWarning
}

func (c *Core) reconcileSteps(r *run) {
	for _, id := range r.stepIDs() {
		s := r.steps[id]
		if s.end != nil {
			continue
		}
		switch {
		case s.assignment.Stop != nil && !s.stopped:
			// The supervisor reports an end even for a step that it never started.
			s.started = true
			s.stopped = true
			c.driver.StopStep(r.id, id, s.assignment.Stop)
		case !s.started && s.assignment.Program != nil && r.wanted.Stop == nil:
			s.started = true
			c.driver.StartStep(r.id, s.assignment.Step, s.assignment.Program)
			s.assignment = protocol.StepAssignment{}
		}
	}
}
