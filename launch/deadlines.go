package launch

import (
	"time"

	"skerry/job"
	"skerry/launch/contract"
)

const (
	defaultKillWait = 30 * time.Second
	// afterGrace is the wait between TERM and KILL for a job that has had its warning and its grace period.
	afterGrace = time.Second
	// leaseCheck bounds a timer that guards a lease, because timers stand still while the machine sleeps.
	leaseCheck = time.Second / 2
)

// deadlines is the part of a run that time acts on. Its methods need the run's lock unless they take it.
type deadlines struct {
	watch     stopwatch
	suspended bool
	timer     *time.Timer

	timeLimit time.Duration
	warned    bool
	graceEnd  time.Duration // On watch; zero without a grace period.
	leaseEnd  time.Duration // On BootClock; zero without a lease.
	// killWait replaces the host's when there is a grace period, since another job has been promised its end.
	killWait time.Duration
}

func (r *run) setTerms(t contract.RunControl) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isClosed(r.ending) {
		return
	}
	if t.TimeLimit != r.timeLimit {
		// A job that is given more time is warned again, unless its new warning is due already.
		r.timeLimit = t.TimeLimit
		r.warned = r.warned && r.timeLimit > 0 && r.warningDue() <= r.watch.elapsed()
	}
	r.setSuspended(t.Suspended && t.Stop == nil && r.cause == nil)
	switch {
	case t.Stop == nil:
	case t.Grace <= 0 || len(r.steps) == 0:
		r.cause = t.Stop // It overrides the cause of a grace period.
		r.end(t.Stop)
	case r.job.Request.Warning == nil:
		r.killWait = t.Grace
		r.end(t.Stop)
	case r.graceEnd == 0:
		r.cause, r.graceEnd, r.killWait = t.Stop, r.watch.elapsed()+t.Grace, afterGrace
		r.warn()
	}
	r.checkDeadlines()
}

func (r *run) renew(leaseEnd time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkDeadlines() // A lease that has run out stays so, however late the timer is.
	r.leaseEnd = leaseEnd
	r.checkDeadlines()
}

func (r *run) setSuspended(suspended bool) {
	if suspended != r.suspended {
		r.suspended = suspended
		r.watch.setPaused(suspended)
		r.freeze()
	}
}

func (r *run) freeze() {
	if !r.prepared {
		return
	}
	if err := r.group.Freeze(r.suspended); err != nil {
		r.log.Error("suspending or resuming a job", "job", r.id.Job, "error", err)
	}
}

// warningDue leaves a job whose whole limit is shorter than its warning a moment to set up its handler.
func (r *run) warningDue() time.Duration {
	return max(r.timeLimit-r.job.Request.Warning.Before, min(r.timeLimit/2, time.Second))
}

func (r *run) warn() {
	w := r.job.Request.Warning
	r.warned = true
	r.signalLocked(contract.Signal{Number: w.Signal, Script: w.Batch, Steps: !w.Batch})
}

// checkDeadlines acts on what is due, and sets the timer for what comes next.
func (r *run) checkDeadlines() {
	r.disarm()
	if r.over {
		return
	}
	var next time.Duration
	within := func(d time.Duration) {
		if next == 0 || d < next {
			next = d
		}
	}
	now := r.watch.elapsed()
	due := func(at time.Duration) bool {
		if at > now && !r.suspended {
			within(at - now)
		}
		return at <= now
	}
	if r.leaseEnd != 0 {
		if left := r.leaseEnd - contract.BootClock(); left > 0 {
			within(min(left, leaseCheck))
		} else {
			r.killLocked(&job.Cause{Kind: job.ByLease, Node: r.node})
		}
	}
	if !isClosed(r.ending) && !r.scriptHasExited() {
		if r.timeLimit > 0 && r.job.Request.Warning != nil && !r.warned && due(r.warningDue()) {
			r.warn()
		}
		if r.timeLimit > 0 && due(r.timeLimit) {
			r.enforce(&job.Cause{Kind: job.ByTimeLimit, Node: r.node, Time: r.timeLimit})
		}
		if r.graceEnd != 0 && due(r.graceEnd) {
			r.end(r.cause)
		}
		for id, s := range r.steps {
			if limit := s.spec.Options.TimeLimit; limit > 0 && id >= 0 && due(s.began+limit) {
				s.stop(&job.Cause{Kind: job.ByTimeLimit, Node: r.node, Step: &id, Time: limit})
			}
		}
	}
	if next > 0 {
		r.timer = time.AfterFunc(next, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.checkDeadlines()
		})
	}
}

func (r *run) disarm() {
	if r.timer != nil {
		r.timer.Stop()
	}
}
