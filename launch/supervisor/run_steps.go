package supervisor

// This file carries out the daemon's commands about the steps of a run.

import (
	"cmp"
	"fmt"
	"os"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/journal"
)

// startStep ignores a repeat, and a step that comes after the run is over.
func (r *run) startStep(spec *job.Step, program *job.Program) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.seenSteps[spec.ID] && !r.over {
		r.startStepLocked(spec, cmp.Or(program, &job.Program{}))
	}
}

// startStepLocked starts the goroutine of a new step. One that is already stopped still gets it, to report its end.
func (r *run) startStepLocked(spec *job.Step, program *job.Program) {
	s := r.newStepLocked(spec, program)
	r.seenSteps[spec.ID] = true
	r.steps[spec.ID] = s
	// Nothing waits for this record: if the supervisor dies, the run's own record ends all of its steps.
	if !r.forgotten {
		r.sup.journal.Add(journal.Record{Run: r.id, StepStarted: &spec.ID}, journal.Soon, nil)
	}
	if s.streams != nil {
		r.sup.registry.addStreams(s.key(), s.streams)
	}
	switch {
	case isClosed(r.ending):
		s.stopLocked(r.stepCauseLocked())
	case spec.Stop != nil:
		s.stopLocked(spec.Stop)
	case spec.Options.TimeLimit > 0:
		r.checkDeadlinesLocked()
	}
	r.sup.activity.goWork(s.execute)
}

// stopStep ends a step that has not started at once, and keeps it from ever starting.
func (r *run) stopStep(id job.StepID, cause *job.Cause) {
	r.mu.Lock()
	defer r.mu.Unlock()
	cause = cmp.Or(cause, &job.Cause{Kind: job.ByCancel})
	if s := r.steps[id]; s != nil {
		s.stopLocked(cause)
		return
	}
	if r.seenSteps[id] || r.over {
		return
	}
	r.seenSteps[id] = true
	end := &contract.StepEnd{Step: id, Result: job.StepResult{Exit: exitBeforeStart, Cause: cause}}
	r.emitLocked(contract.Event{StepEnded: end}, journal.Now)
	if id == job.BatchStep {
		r.stopLocked(cause)
	}
}

// adopt moves a login into the extern step, which the first login starts.
func (r *run) adopt(pid int) error {
	if pid <= 1 || pid == os.Getpid() {
		return fmt.Errorf("process %d cannot be part of a job", pid)
	}
	s := r.externStep()
	if s == nil {
		return r.sup.errNotRunning(r.id)
	}
	select {
	case <-s.hasCgroup:
	case <-s.stopped:
	}
	if !s.acquire() {
		return r.sup.errNotRunning(r.id)
	}
	defer s.release()
	return s.group.Add(pid)
}

// externStep returns nil if it is too late for one.
func (r *run) externStep() *step {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.seenSteps[job.ExternStep] && !isClosed(r.ending) {
		r.startStepLocked(&job.Step{ID: job.ExternStep}, &job.Program{})
	}
	return r.steps[job.ExternStep]
}
