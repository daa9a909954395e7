package supervisor

// This file tells the user what the node does to a step, in lines on the step's standard error.

import (
	"fmt"
	"time"

	"skerry/job"
)

// notify adds lines to the step's standard error. It never blocks.
func (s *step) notify(lines ...string) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	s.notifyLocked(lines...)
}

func (s *step) notifyLocked(lines ...string) {
	switch {
	case s.errorFile != nil:
		s.errorFile.add(lines...)
	case s.streams != nil && !s.finished:
		for _, line := range lines {
			s.streams.Notice(line)
		}
	}
}

// notifyAndFlush is for a line that should come before the batch script's own output.
func (s *step) notifyAndFlush(line string) {
	s.notify(line)
	if s.errorFile != nil {
		s.errorFile.flush()
	}
}

// showMessageLocked shows the text of `scontrol notify` in the batch script's error file or, in a job that has none,
// by each srun. It has the time, without which srun would take a second one with the same words for a repeat.
func (r *run) showMessageLocked(message string) {
	line := "skerry: " + time.Now().Format(time.TimeOnly) + ": " + job.Printable(message)
	for id, s := range r.steps {
		speaksForStep := s.isFromSrun() && len(s.spec.Allocs) > 0 && s.spec.Allocs[0].Node == r.node
		if id == job.BatchStep || speaksForStep && !r.job.Request.Batch {
			s.notifyLocked(line)
		}
	}
}

// announceStopLocked tells the user why the step is being stopped, once for all of its nodes.
func (s *step) announceStopLocked(cause *job.Cause) {
	r := s.run
	id := s.spec.ID
	scriptNeverStarted := id == job.BatchStep && !isClosed(s.hasCgroup)
	if r.forgotten || scriptNeverStarted {
		return
	}
	if cause.Kind == job.ByBadLaunch || cause.Kind == job.ByNodeFault { // Only this node knows of those.
		s.notifyLocked(causeLine(r.job, cause))
		return
	}
	cancelled := cancelledLine(r.job, id, r.node, cause)
	if !s.isFromSrun() {
		s.notifyLocked(cancelled, causeLine(r.job, cause))
		return
	}
	if len(s.spec.Allocs) == 0 || s.spec.Allocs[0].Node != r.node { // The step's first node speaks for all.
		return
	}
	wholeJobStopped := cause == r.cause && cause.Kind != job.ByJobEnd
	if wholeJobStopped && r.job.Request.Batch { // The batch script's notice gives the cause.
		s.notifyLocked(cancelled)
		return
	}
	told := *cause
	if told.Step == nil && !wholeJobStopped {
		told.Step = &id
	}
	s.notifyLocked(cancelled, causeLine(r.job, &told))
}

// notifyMemoryKill starts with Slurm's line. Workflow tools take its last words as a reason to ask for more memory,
// so those are left out if it was the node that ran out.
func (s *step) notifyMemoryKill(cause *job.Cause, kills int) {
	j := s.run.job
	line := fmt.Sprintf("slurmstepd: error: Detected %d oom-kill event(s) in StepId=%d.%s", kills, j.ID, s.spec.ID)
	if !cause.NodeFull {
		line += ", which exceeded its memory limit"
	}
	s.notify(line+".", causeLine(j, cause))
}

func (s *step) notifyReadError(err error) {
	r := s.run
	r.sup.log.Warn("a step's usage could not be read", "job", r.id.Job, "step", s.spec.ID, "error", err)
	s.notify(fmt.Sprintf("skerry: %s could not read the usage of step %s, so a kill for memory may go unreported: %v",
		r.node, s.spec.ID, err))
}

func causeLine(j *job.Job, cause *job.Cause) string { return "skerry: " + cause.Sentence(j) }

// cancelledLine is Slurm's, because workflow tools search error files for it.
func cancelledLine(j *job.Job, step job.StepID, node string, cause *job.Cause) string {
	what := fmt.Sprintf("JOB %d", j.ID)
	if step != job.BatchStep {
		what = fmt.Sprintf("STEP %d.%s", j.ID, step)
	}
	var why string
	switch cause.Kind {
	case job.ByTimeLimit, job.ByCPUTime:
		why = " DUE TO TIME LIMIT"
	case job.ByPreemption:
		why = " DUE TO PREEMPTION"
	case job.ByRequeue:
		why = " DUE TO JOB REQUEUE"
	case job.ByNodeLoss, job.ByNodeSilence, job.ByLease:
		why = " DUE TO NODE FAILURE"
	}
	when := time.Now().Format("2006-01-02T15:04:05")
	return fmt.Sprintf("slurmstepd: error: *** %s ON %s CANCELLED AT %s%s ***", what, node, when, why)
}
