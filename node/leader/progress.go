package leader

import (
	"errors"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
)

// progress is `skerry wait`. It replies once all that a reference names has ended, or the caller's timeout is up.
func (c *Core) progress(now time.Time, call *activeCall, awaited *api.ProgressOf) {
	ref := awaited.Job
	if err := checkWholeJobs(ref); err != nil {
		call.fail(err)
		return
	}
	// This runs at each change to any element, so it looks at the others only when the one that it knows of has ended.
	unfinishedPart := ref
	hasEnded := func() bool {
		part, found := c.state.UnfinishedPart(unfinishedPart)
		if !found {
			part, found = c.state.UnfinishedPart(ref)
		}
		unfinishedPart = part
		return !found
	}
	c.polls.add(now, call, ref.ID, awaited.Timeout, func(_ time.Time, timedOut bool) bool {
		isFinal := hasEnded()
		if !isFinal && !timedOut && !awaited.AtOnce {
			return false
		}
		s := c.beginSurvey(ref, isFinal)
		call.Respond(func(history History) protocol.Reply {
			if err := s.complete(history); err != nil {
				return refusal(err)
			}
			if isFinal && s.lacksElements() && len(s.failed) == 0 { // Those that are gone may have failed.
				return refusal(invalid("history has only %d of the %d elements of array %d, because of keep_history; "+
					"those completed, but how the others ended is not known",
					s.all.Len(), s.record.Array.Size(), ref.ID))
			}
			return call.encode(call.progressOf(s))
		})
		return true
	})
}

func (call *activeCall) progressOf(s *survey) api.JobProgress {
	progress := api.JobProgress{
		Elements: s.all.Len(),
		Waiting:  s.waiting.Len(),
		Running:  s.unfinished.Len() - s.waiting.Len(),
		Failed:   s.failed.Len(),
	}
	if s.array != nil && !s.array.IsExact && s.namesWholeArray() {
		progress.Elements = max(s.record.Array.Size(), s.unfinished.Len()+progress.Failed)
	}
	if s.record.Array != nil {
		progress.FailedIndexes = firstRanges(s.failed, api.MaxFailedRanges)
	}
	if s.array == nil && progress.Elements == 1 {
		progress.Job = call.viewOf(s.record, &api.JobFilter{Brief: true}, waits{})
	}
	return progress
}

// checkWholeJobs holds a reference to its limits, and refuses one that names a step.
func checkWholeJobs(ref job.Ref) *api.Error {
	if err := checkFilter(&api.JobFilter{Refs: []job.Ref{ref}}); err != nil {
		return err
	}
	if ref.Step != nil {
		return invalid("%.60s is a step; name its job, %.60s", ref, job.Ref{ID: ref.ID, Indexes: ref.Indexes})
	}
	return nil
}

// refusal is the reply for an error that is either worded for the user or history's.
func refusal(err error) protocol.Reply {
	if worded, isWorded := errors.AsType[*api.Error](err); isWorded {
		return protocol.Reply{Error: worded}
	}
	return failure(err)
}
