package supervisor

// This file suspends, resumes and stops a run.

import (
	"cmp"
	"fmt"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/journal"
)

// killWaitAfterGrace is the time between TERM and KILL for a job that has had its warning and its grace period.
const killWaitAfterGrace = time.Second

// setControl brings the run in line with what the cluster wants of it now.
func (r *run) setControl(control contract.RunControl) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isClosed(r.ending) {
		return
	}
	r.setTimeLimitLocked(control.TimeLimit)
	r.warnOfIdleGPUsLocked(control.IdleWarning)
	isStopping := control.Stop != nil || r.cause != nil
	r.setSuspendedLocked(control.Suspended && !isStopping)
	if control.Stop != nil {
		r.stopWithGraceLocked(control.Stop, control.Grace)
	}
	r.checkDeadlinesLocked()
}

// stopWithGraceLocked stops the run so that it is gone once the grace period is over, since another job has been
// promised its end.
func (r *run) stopWithGraceLocked(cause *job.Cause, grace time.Duration) {
	switch {
	case grace <= 0 || len(r.steps) == 0:
		r.cause = cause // This overrides the cause of a grace period that is under way.
		r.stopLocked(cause)
	case r.job.Request.Warning == nil: // The job asked for no warning signal, so TERM is its warning.
		r.deadlines.killWait = grace
		r.stopLocked(cause)
	case r.deadlines.graceEnd == 0:
		r.cause = cause
		r.deadlines.graceEnd = r.clock.elapsed() + grace
		r.deadlines.killWait = killWaitAfterGrace
		r.warnLocked()
	}
}

func (r *run) isSuspended() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.suspended
}

func (r *run) setSuspendedLocked(suspended bool) {
	if suspended != r.suspended {
		r.suspended = suspended
		r.clock.setPaused(suspended)
		r.updateFreezerLocked()
	}
}

// updateFreezerLocked freezes or thaws the run's processes, to match r.suspended.
func (r *run) updateFreezerLocked() {
	if !r.hasCgroup {
		return
	}
	if err := r.group.Freeze(r.suspended); err != nil {
		r.sup.log.Error("suspending or resuming a job", "job", r.id.Job, "error", err)
	}
}

// stopLocked stops every step, with TERM and then KILL. The first cause stands, and nil means that the batch script
// has ended by itself.
func (r *run) stopLocked(cause *job.Cause) {
	if isClosed(r.ending) {
		return
	}
	r.cause = cmp.Or(r.cause, cause)
	close(r.ending)
	r.setSuspendedLocked(false)
	for _, s := range r.steps {
		s.stopLocked(r.stepCauseLocked())
	}
}

// stepCauseLocked is why the steps of a run that is ending are stopped.
func (r *run) stepCauseLocked() *job.Cause {
	return cmp.Or(r.cause, &job.Cause{Kind: job.ByJobEnd, Node: r.node})
}

// enforceLocked stops the run on the node's own decision, which the cluster has yet to hear of.
func (r *run) enforceLocked(cause *job.Cause) {
	if r.cause == nil && !isClosed(r.ending) {
		r.emitLocked(contract.Event{Stopping: cause}, journal.Now)
	}
	r.stopLocked(cause)
}

// enforceCPUTime stops a run that has used up its CPU time on this node.
func (r *run) enforceCPUTime(used time.Duration) {
	limit := r.job.Request.CPUTime
	if limit <= 0 || used < limit {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.enforceLocked(&job.Cause{Kind: job.ByCPUTime, Node: r.node, Time: limit})
}

// kill stops the run with no TERM and no wait. It also hurries one that is already stopping.
func (r *run) kill(cause *job.Cause) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.killLocked(cause)
}

func (r *run) killLocked(cause *job.Cause) {
	for _, s := range r.steps {
		s.killLocked(cmp.Or(r.cause, cause))
	}
	r.enforceLocked(cause)
}

// killForMemory has a step's meter make a kill, as if the step had reached its limit.
func (r *run) killForMemory(id job.StepID, everyProcess bool) error {
	r.mu.Lock()
	s := r.steps[id]
	r.mu.Unlock()
	if s == nil || !isClosed(s.hasCgroup) || !s.meter.KillForMemory(everyProcess) {
		return fmt.Errorf("step %s of job %d has no process on %s", id, r.id.Job, r.node)
	}
	return nil
}

// forget kills the run in silence: it has no more events, and its user gets no notice of the stop.
func (r *run) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgotten = true
	r.killLocked(&job.Cause{Kind: job.ByJobEnd, Node: r.node})
}
