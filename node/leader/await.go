package leader

import (
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// awaitJob replies with a job once it has reached a stage, or when the caller's timeout is up.
func (c *Core) awaitJob(now time.Time, call *activeCall, awaited *api.Awaited) {
	c.polls.add(now, call, awaited.Job, awaited.Timeout, func(now time.Time, timedOut bool) bool {
		j := c.state.Job(awaited.Job)
		worst, isArray := c.state.EndedArray(awaited.Job)
		if isArray && awaited.Until == api.Ended {
			switch {
			case worst != nil: // Every element has ended.
				j = worst
			case timedOut:
				j = c.state.Select(job.Ref{ID: awaited.Job})[0]
			default:
				return false
			}
		}
		list := c.newList(now)
		if j == nil {
			call.Respond(func(history History) protocol.Reply {
				return replyFromHistory(history, call, list, awaited.Job)
			})
			return true
		}
		if !hasReached(j, awaited.Until) && !timedOut {
			return false
		}
		list.Jobs = []*job.Job{call.viewOf(j, &api.JobFilter{}, c.planner.waits)}
		call.reply(list)
		return true
	})
}

func hasReached(j *job.Job, stage api.Stage) bool {
	switch {
	case j.State.Ended():
		return true
	case stage == api.Started:
		return j.State.Active()
	case stage == api.Stopping:
		return j.State == job.Completing
	}
	return false
}

// replyFromHistory answers for a job that has left the state. For an array it gives the element with the worst end.
func replyFromHistory(history History, call *activeCall, list api.JobList, id job.ID) protocol.Reply {
	var worst *job.Job
	err := eachInHistory(history, id, func(j *job.Job) {
		if worst == nil || state.Severity(j) > state.Severity(worst) {
			worst = j
		}
	})
	if err != nil {
		return failure(err)
	}
	if worst == nil {
		return protocol.Reply{Error: state.UnknownJob(job.Ref{ID: id})}
	}
	list.Jobs = []*job.Job{call.viewOf(worst, &api.JobFilter{}, waits{})}
	return call.encode(list)
}

// awaitStep replies with a step once it has ended or has been told to stop.
func (c *Core) awaitStep(now time.Time, call *activeCall, awaited *api.StepOf) {
	c.polls.add(now, call, awaited.Run.Job, 0, func(time.Time, bool) bool {
		j := c.state.Job(awaited.Run.Job)
		var step *job.Step
		if j != nil && j.Run() == awaited.Run {
			step = j.Step(awaited.Step)
		}
		switch {
		case step == nil:
			call.fail(state.UnknownJob(job.Ref{ID: awaited.Run.Job, Step: &awaited.Step}))
		case !call.by.Owns(j):
			call.fail(state.Denied(j))
		case step.State == job.Running && step.Stop == nil:
			return false
		default:
			call.reply(step)
		}
		return true
	})
}
