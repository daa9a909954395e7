package daemon

// This file answers a call for history as it would have been answered some time ago. A job's record has the times of
// all that happened to it, so nothing has to be remembered for that.

import (
	"context"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/forward"
	"skerry/node/socket"
)

// pastView rewrites the pages of one reply.
type pastView struct {
	then   time.Time
	filter api.HistoryFilter
	// readRuns lists every run of some jobs.
	readRuns func(refs []job.Ref) ([]*job.Job, error)
}

func (h *handler) answerWithLag(ctx context.Context, call *socket.Call, then time.Time) {
	view := &pastView{then: then}
	if err := wire.Unmarshal(call.Body, &view.filter); err != nil {
		call.Refuse(err)
		return
	}
	if view.filter.Since.After(then) { // A job that has ended since was still there.
		view.filter.Since = then
	}
	ctx = call.UntilHangUp(ctx)
	view.readRuns = func(refs []job.Ref) (runs []*job.Job, err error) {
		filter := api.HistoryFilter{JobFilter: api.JobFilter{Refs: refs, Steps: view.filter.Steps}, Duplicates: true}
		err = forward.AskInPages(ctx, h.Leader, call.Call, api.History, filter, func(page api.HistoryPage) error {
			runs = append(runs, page.Jobs...)
			return nil
		})
		return runs, err
	}
	// The last page goes out differently, so each is held back until the next has come.
	var held wire.Raw
	err := forward.AskInPages(ctx, h.Leader, call.Call, api.History, view.filter, func(page api.HistoryPage) error {
		if held != nil && !call.SendPage(held) {
			return api.CutShort("it was not read")
		}
		err := view.rewind(&page.JobList)
		held = wire.Marshal(page)
		return err
	})
	if ctx.Err() == nil {
		call.Respond(held, err)
	}
}

// rewind replaces the jobs of a list with what they were then.
func (v *pastView) rewind(list *api.JobList) error {
	unfinished, err := v.findUnfinishedRuns(list.Jobs)
	if err != nil {
		return err
	}
	var jobs []*job.Job
	for _, j := range list.Jobs {
		if earlier := unfinished[j.ID]; earlier != nil && earlier.Attempt < j.Attempt {
			if v.filter.Duplicates {
				continue // The earlier run is in the list by itself.
			}
			j = earlier
		}
		if past := jobAt(j, v.then); past != nil && v.filter.Passes(past) {
			jobs = append(jobs, past)
		}
	}
	list.Jobs = jobs
	list.Now = v.then
	return nil
}

// findUnfinishedRuns returns, for each job that has been requeued, its first run that had not ended by then.
func (v *pastView) findUnfinishedRuns(jobs []*job.Job) (map[job.ID]*job.Job, error) {
	var requeued []job.Ref
	for _, j := range jobs {
		if j.Attempt > 0 {
			requeued = append(requeued, job.Ref{ID: j.ID})
		}
	}
	if len(requeued) == 0 {
		return nil, nil
	}
	runs, err := v.readRuns(requeued)
	first := map[job.ID]*job.Job{}
	for _, run := range runs {
		isFirst := first[run.ID] == nil || run.Attempt < first[run.ID].Attempt
		if isFirst && !hadEnded(run.State, run.Ended, v.then) {
			first[run.ID] = run
		}
	}
	return first, err
}

func hadEnded(state job.State, ended, then time.Time) bool {
	return state.Ended() && !ended.After(then)
}

// jobAt returns a run as it was at a time, or nil if its job had not been submitted.
func jobAt(j *job.Job, then time.Time) *job.Job {
	if j.Submitted.After(then) {
		return nil
	}
	if j.State == job.Pending || hadEnded(j.State, j.Ended, then) {
		return j
	}
	past := *j
	past.Ended = time.Time{}
	past.Exit = job.Exit{}
	past.Cause = nil
	past.Outcome = ""
	past.Steps = nil
	if j.State != job.Suspended || j.SuspendedAt.After(then) {
		past.State = job.Running
		past.SuspendedAt = time.Time{}
	}
	if j.Started.IsZero() || j.Started.After(then) {
		past.State = job.Pending
		past.Started = time.Time{}
		past.Allocation = nil
		return &past
	}
	past.Allocation = slices.Clone(j.Allocation)
	for i := range past.Allocation {
		alloc := &past.Allocation[i]
		alloc.Released = false
		alloc.Usage = job.Usage{}
		alloc.Samples = nil
	}
	for _, s := range j.Steps {
		if !s.Started.After(then) {
			past.Steps = append(past.Steps, stepAt(s, then))
		}
	}
	return &past
}

// stepAt returns a step as it was at a time after its start.
func stepAt(s *job.Step, then time.Time) *job.Step {
	if hadEnded(s.State, s.Ended, then) {
		return s
	}
	past := *s
	past.State = job.Running
	past.Ended = time.Time{}
	past.Exit = job.Exit{}
	past.Cause = nil
	past.Stop = nil
	past.Allocs = slices.Clone(s.Allocs)
	for i := range past.Allocs {
		past.Allocs[i].Result = nil
	}
	return &past
}
