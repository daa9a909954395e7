package leader

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// waiter is a call that is held until a job changes.
type waiter struct {
	call     *call
	deadline time.Time
	// patient says that the caller wants to go on waiting after the deadline.
	patient bool
	// try answers the call if it can, and must if last is set.
	try func(now time.Time, last bool) bool
}

// hold keeps a call until try answers it. Zero patience lasts for ever.
func (l *Core) hold(now time.Time, c *call, id job.ID, patience time.Duration, try func(now time.Time, last bool) bool) {
	l.withdraw(c.key()) // A repeat replaces the call that it gave up on.
	w := &waiter{call: c, deadline: now.Add(protocol.MaxLongPoll), patient: true, try: try}
	if left := patience - c.Waited; patience > 0 && left < protocol.MaxLongPoll {
		w.deadline = now.Add(left)
		w.patient = false
	}
	if !try(now, false) {
		l.waiting[id] = append(l.waiting[id], w)
		l.held[c.key()] = id
	}
}

// sift drops those of a job's waiters for which done says so, in the order of their arrival.
func (l *Core) sift(id job.ID, done func(*waiter) bool) {
	left := slices.DeleteFunc(l.waiting[id], func(w *waiter) bool {
		finished := done(w)
		if finished {
			delete(l.held, w.call.key())
		}
		return finished
	})
	l.waiting[id] = left
	if len(left) == 0 {
		delete(l.waiting, id)
	}
}

func (l *Core) wake(now time.Time, id job.ID) {
	if len(l.waiting[id]) > 0 {
		l.sift(id, func(w *waiter) bool { return w.try(now, false) })
	}
}

func (l *Core) withdraw(key string) {
	if id, found := l.held[key]; found {
		l.sift(id, func(w *waiter) bool { return w.call.key() == key })
	}
}

func (l *Core) tickWaiters(now time.Time) {
	for _, id := range slices.Sorted(maps.Keys(l.waiting)) {
		l.sift(id, func(w *waiter) bool {
			if now.Before(w.deadline) {
				return false
			}
			if w.patient {
				w.call.again()
				return true
			}
			return w.try(now, true)
		})
	}
}

func (l *Core) await(now time.Time, c *call, a *api.Awaited) {
	l.hold(now, c, a.Job, a.Timeout, func(now time.Time, last bool) bool {
		j := l.state.Job(a.Job)
		worst, isArray := l.state.EndedArray(a.Job)
		if isArray && a.Until == api.Ended {
			j = worst
			if j == nil && !last {
				return false
			} else if j == nil {
				j = l.state.Select(job.Ref{ID: a.Job})[0]
			}
		}
		list := l.newList(now)
		if j == nil {
			c.Respond(func(archive Archive) protocol.Reply { return worstInHistory(archive, c, list, a.Job) })
			return true
		}
		reached := j.State.Ended() || a.Until == api.Started && j.State.Active() || a.Until == api.Stopping && j.State == job.Completing
		if reached || last {
			list.Jobs = []*job.Job{c.view(new(job.Job), j, &api.JobFilter{}, l.planner.waits)}
			c.reply(list)
		}
		return reached || last
	})
}

func worstInHistory(archive Archive, c *call, list api.JobList, id job.ID) protocol.Reply {
	var worst *job.Job
	err := archive.Each(job.Ref{ID: id}, func(j *job.Job) {
		if worst == nil || state.Severity(j) > state.Severity(worst) {
			worst = j
		}
	})
	if err == nil && worst == nil {
		return protocol.Reply{Error: state.UnknownJob(job.Ref{ID: id})}
	}
	if err == nil {
		list.Jobs = []*job.Job{c.view(new(job.Job), worst, &api.JobFilter{}, waits{})}
	}
	return c.listing(list, list.Jobs, err)
}

func (l *Core) awaitStep(now time.Time, c *call, of *api.StepOf) {
	l.hold(now, c, of.Run.Job, 0, func(time.Time, bool) bool {
		j := l.state.Job(of.Run.Job)
		switch {
		case j == nil || j.Run() != of.Run || j.Step(of.Step) == nil:
			c.fail(state.UnknownJob(job.Ref{ID: of.Run.Job, Step: &of.Step}))
		case !c.by.Owns(j):
			c.fail(state.Denied(j))
		case j.Step(of.Step).State == job.Running && j.Step(of.Step).Stop == nil:
			return false
		default:
			c.reply(j.Step(of.Step))
		}
		return true
	})
}
