package supervisor

// This file acts on a run when its time has come: its lease, its warning signal, its time limit, the end of its grace
// period, and the time limits of its steps. One timer serves them all.

import (
	"time"

	"skerry/job"
	"skerry/launch/contract"
)

// leaseCheckInterval bounds the timer of a run with a lease, because timers stand still while the machine sleeps.
const leaseCheckInterval = time.Second / 2

// deadlines is the moments at which something happens to a run. run.mu guards it. Zero means that there is none.
type deadlines struct {
	timeLimit time.Duration // It is on the run's clock.
	graceEnd  time.Duration // It is on the run's clock.
	leaseEnd  time.Duration // It is on contract.BootClock.
	// killWait replaces the node's time between TERM and KILL when there is a grace period.
	killWait time.Duration
	warned   bool // The job has had its warning signal.

	timer *time.Timer
}

func (d *deadlines) stopTimer() {
	if d.timer != nil {
		d.timer.Stop()
	}
}

// nextCheck collects the time until the nearest deadline.
type nextCheck struct {
	after time.Duration // Zero means that there is no deadline.
}

func (n *nextCheck) within(d time.Duration) {
	if n.after == 0 || d < n.after {
		n.after = d
	}
}

func (r *run) setTimeLimitLocked(limit time.Duration) {
	d := &r.deadlines
	if limit == d.timeLimit {
		return
	}
	d.timeLimit = limit
	// A job that is given more time is warned again, unless its new warning is due already.
	d.warned = d.warned && limit > 0 && r.warningTimeLocked() <= r.clock.elapsed()
}

// renewLease takes the lease's new end on contract.BootClock.
func (r *run) renewLease(end time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkDeadlinesLocked() // A lease that has run out stays so, however late the timer is.
	r.deadlines.leaseEnd = end
	r.checkDeadlinesLocked()
}

// checkDeadlinesLocked acts on what is due, and sets the timer for what comes next.
func (r *run) checkDeadlinesLocked() {
	r.deadlines.stopTimer()
	if r.over {
		return
	}
	var next nextCheck
	r.checkLeaseLocked(&next)
	if !isClosed(r.ending) && !r.scriptHasExitedLocked() {
		r.checkTimeLimitsLocked(&next)
	}
	if next.after > 0 {
		r.deadlines.timer = time.AfterFunc(next.after, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.checkDeadlinesLocked()
		})
	}
}

// checkLeaseLocked applies even to a run that is suspended or already stopping.
func (r *run) checkLeaseLocked(next *nextCheck) {
	if r.deadlines.leaseEnd == 0 {
		return
	}
	if left := r.deadlines.leaseEnd - contract.BootClock(); left > 0 {
		next.within(min(left, leaseCheckInterval))
	} else {
		r.killLocked(&job.Cause{Kind: job.ByLease, Node: r.node})
	}
}

// checkTimeLimitsLocked is for the deadlines on the run's clock, which do not come closer while it is suspended.
func (r *run) checkTimeLimitsLocked(next *nextCheck) {
	d := &r.deadlines
	now := r.clock.elapsed()
	isDue := func(deadline time.Duration) bool {
		if deadline > now && !r.suspended {
			next.within(deadline - now)
		}
		return deadline <= now
	}
	awaitsWarning := d.timeLimit > 0 && r.job.Request.Warning != nil && !d.warned
	if awaitsWarning && isDue(r.warningTimeLocked()) {
		r.warnLocked()
	}
	if d.timeLimit > 0 && isDue(d.timeLimit) {
		r.enforceLocked(&job.Cause{Kind: job.ByTimeLimit, Node: r.node, Time: d.timeLimit})
	}
	if d.graceEnd != 0 && isDue(d.graceEnd) {
		r.stopLocked(r.cause)
	}
	for id, s := range r.steps {
		limit := s.spec.Options.TimeLimit
		if s.isFromSrun() && limit > 0 && isDue(s.startedAt+limit) {
			s.stopLocked(&job.Cause{Kind: job.ByTimeLimit, Node: r.node, Step: &id, Time: limit})
		}
	}
}

// scriptHasExitedLocked reports whether all that is left of the run is its cleaning up.
func (r *run) scriptHasExitedLocked() bool {
	script := r.steps[job.BatchStep]
	return script != nil && script.closed && script.cause == nil
}

// warningTimeLocked is when a job with --signal is warned. One whose whole limit is shorter than its warning is left
// a moment to set up its handler.
func (r *run) warningTimeLocked() time.Duration {
	limit := r.deadlines.timeLimit
	earliest := min(limit/2, time.Second)
	return max(limit-r.job.Request.Warning.Before, earliest)
}

func (r *run) warnLocked() {
	warning := r.job.Request.Warning
	r.deadlines.warned = true
	r.signalLocked(contract.Signal{Number: warning.Signal, Script: warning.Batch, Steps: !warning.Batch})
}
