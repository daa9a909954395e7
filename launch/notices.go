package launch

import (
	"fmt"
	"math/big"
	"strings"
	"time"

	"skerry/job"
)

// announce tells the user why the step is being stopped. It needs the run's lock.
func (s *step) announce(cause *job.Cause) {
	r := s.run
	id := s.spec.ID
	failed := cause.Kind == job.ByBadLaunch || cause.Kind == job.ByNodeFault
	switch {
	case r.forgotten || id == job.BatchStep && !isClosed(s.made):
	case failed:
		s.notice(sentenceLine(r.job, cause))
	case id >= 0 && (len(s.spec.Allocs) == 0 || s.spec.Allocs[0].Node != r.node): // The first node speaks for all.
	case id >= 0 && cause == r.cause && r.job.Request.Batch && cause.Kind != job.ByJobEnd: // The script's node gives the sentence.
		s.notice(cancelledLine(r.job, id, r.node, cause))
	default:
		told := *cause
		if told.Step == nil && id >= 0 && (cause != r.cause || cause.Kind == job.ByJobEnd) {
			told.Step = &id
		}
		s.notice(cancelledLine(r.job, id, r.node, cause), sentenceLine(r.job, &told))
	}
}

// notice adds lines to the step's stderr. It needs the run's lock.
func (s *step) notice(lines ...string) {
	switch {
	case s.errors != nil:
		s.errors.add(lines...)
	case s.streams != nil && !s.finished:
		for _, line := range lines {
			s.streams.Notice(line)
		}
	}
}

func sentenceLine(j *job.Job, cause *job.Cause) string { return "skerry: " + cause.Sentence(j) }

// cancelledLine is Slurm's, because workflow tools search error files for it.
func cancelledLine(j *job.Job, step job.StepID, node string, cause *job.Cause) string {
	what := fmt.Sprintf("JOB %d", j.ID)
	if step != job.BatchStep {
		what = fmt.Sprintf("STEP %d.%s", j.ID, step)
	}
	var due string
	switch cause.Kind {
	case job.ByTimeLimit, job.ByCPUTime:
		due = " DUE TO TIME LIMIT"
	case job.ByPreemption:
		due = " DUE TO PREEMPTION"
	case job.ByRequeue:
		due = " DUE TO JOB REQUEUE"
	case job.ByNodeLoss, job.ByNodeSilence, job.ByLease:
		due = " DUE TO NODE FAILURE"
	}
	return fmt.Sprintf("slurmstepd: error: *** %s ON %s CANCELLED AT %s%s ***", what, node, time.Now().Format("2006-01-02T15:04:05"), due)
}

// memoryLine has the words that those tools take for a kill for memory.
func memoryLine(j *job.Job, step job.StepID, kills int) string {
	return fmt.Sprintf("slurmstepd: error: Detected %d oom-kill event(s) in StepId=%d.%s, which exceeded its memory limit.", kills, j.ID, step)
}

func bindingLine(node string, rank, local int, threads []int) string {
	mask := new(big.Int)
	for _, thread := range threads {
		mask.SetBit(mask, thread, 1)
	}
	return fmt.Sprintf("cpu-bind=MASK - %s, task %2d %2d: mask %#x set", node, rank, local, mask)
}

func oneLine(text string) string {
	const longest = 1000
	text = strings.Join(strings.Fields(strings.ReplaceAll(strings.TrimSpace(text), "\n", "; ")), " ")
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}
