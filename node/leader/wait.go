package leader

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"

	"skerry/job"
	"skerry/job/wire"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/sched"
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
func (l *Logic) hold(now time.Time, c *call, id job.ID, patience time.Duration, try func(now time.Time, last bool) bool) {
	l.withdraw(c.key()) // A repeat replaces the call that it gave up on.
	w := &waiter{call: c, deadline: now.Add(MaxHold), patient: true, try: try}
	if left := patience - c.Waited; patience > 0 && left < MaxHold {
		w.deadline, w.patient = now.Add(left), false
	}
	if !try(now, false) {
		l.waiting[id], l.held[c.key()] = append(l.waiting[id], w), id
	}
}

// sift drops those of a job's waiters for which done says so, in the order of their arrival.
func (l *Logic) sift(id job.ID, done func(*waiter) bool) {
	left := slices.DeleteFunc(l.waiting[id], func(w *waiter) bool {
		finished := done(w)
		if finished {
			delete(l.held, w.call.key())
		}
		return finished
	})
	if l.waiting[id] = left; len(left) == 0 {
		delete(l.waiting, id)
	}
}

func (l *Logic) wake(now time.Time, id job.ID) {
	if len(l.waiting[id]) > 0 {
		l.sift(id, func(w *waiter) bool { return w.try(now, false) })
	}
}

func (l *Logic) withdraw(key string) {
	if id, found := l.held[key]; found {
		l.sift(id, func(w *waiter) bool { return w.call.key() == key })
	}
}

func (l *Logic) tickWaiters(now time.Time) {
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

func (l *Logic) await(now time.Time, c *call, a *api.Awaited) {
	l.hold(now, c, a.Job, a.Patience, func(now time.Time, last bool) bool {
		j := l.state.Job(a.Job)
		worst, isArray := l.state.EndedArray(a.Job)
		if isArray && a.Until == api.Ended {
			if j = worst; j == nil && !last {
				return false
			} else if j == nil {
				j = l.state.Select(job.Ref{ID: a.Job})[0]
			}
		}
		list := l.newList(now)
		if j == nil {
			c.Respond(func(archive Archive) Reply { return worstInHistory(archive, c, list, a.Job) })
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

func worstInHistory(archive Archive, c *call, list api.JobList, id job.ID) Reply {
	var worst *job.Job
	err := archive.Each(job.Ref{ID: id}, func(j *job.Job) {
		if worst == nil || state.Badness(j) > state.Badness(worst) {
			worst = j
		}
	})
	if err == nil && worst == nil {
		return Reply{Error: state.UnknownJob(job.Ref{ID: id})}
	}
	if err == nil {
		list.Jobs = []*job.Job{c.view(new(job.Job), worst, &api.JobFilter{}, waits{})}
	}
	return c.listing(list, list.Jobs, err)
}

func (l *Logic) awaitStep(now time.Time, c *call, of *api.StepOf) {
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

// exitGrace lets --immediate outwait a step that has exited and whose report is still on its way.
const exitGrace = 300 * time.Millisecond

func (l *Logic) createStep(now time.Time, c *call, n *api.NewStep) {
	created := func(a state.Answer) {
		if j := l.state.Job(a.Job); j != nil && j.Step(a.Step) != nil {
			c.reply(api.CreatedStep{Job: withoutSteps(j), Step: j.Step(a.Step)})
		} else {
			c.fail(invalid("job %d has ended", a.Job))
		}
	}
	if l.repeated(now, c, created) {
		return
	}
	if err := checkStep(n); err != nil {
		c.fail(err)
		return
	}
	if n.Patience > 0 {
		n.Patience = max(n.Patience, exitGrace)
	}
	needs := needsOf(n.Request)
	l.hold(now, c, n.Job, n.Patience, func(now time.Time, last bool) bool {
		j := l.state.Job(n.Job)
		if err := stepRefusal(j, n.Job, c.by); err != nil {
			c.fail(err)
			return true
		}
		if l.stepping[j.ID] || j.State == job.Suspended || !last && l.blocked == (stepTrial{j, needs}) {
			return false
		}
		step, blockedBy, err := sched.PlanStep(l.state.Cluster(), j, n.Request)
		switch {
		case err != nil:
			c.fail(invalid("%v", err))
		case step != nil:
			l.commitStep(now, c, &state.NewStep{Run: j.Run(), Step: describeStep(*step, n, c), Program: n.Program}, created)
		case last:
			c.reply(api.CreatedStep{Job: withoutSteps(j), BlockedBy: blockedBy})
		default:
			l.blocked = stepTrial{j, needs}
			return false
		}
		return true
	})
}

// stepTrial is what the plan of a step depends on. Every change to a job makes a new record.
type stepTrial struct {
	job   *job.Job
	needs string
}

func needsOf(r job.StepRequest) string {
	r.Name, r.Options = "", job.StepOptions{Terminal: r.Options.Terminal}
	return string(wire.Marshal(r))
}

// commitStep keeps the job's other steps back until this one is in the state that they are planned on.
func (l *Logic) commitStep(now time.Time, c *call, n *state.NewStep, created func(state.Answer)) {
	id := n.Run.Job
	l.stepping[id] = true
	l.commit(now, state.Entry{Call: c.key(), By: c.by, StepCreated: n}, func(now time.Time, effects *state.Effects) {
		delete(l.stepping, id)
		if effects == nil || effects.Answer.Error != nil {
			c.again() // Planned anew, it gets the real reason.
		} else {
			created(effects.Answer)
		}
		l.wake(now, id)
	})
}

func stepRefusal(j *job.Job, id job.ID, by state.Caller) *api.Error {
	switch {
	case j == nil:
		return state.UnknownJob(job.Ref{ID: id})
	case !by.Owns(j):
		return state.Denied(j)
	case j.State != job.Running && j.State != job.Suspended:
		return invalid("job %s is %s, and steps need a running job", j.Label(), j.State)
	case len(j.Steps) >= job.MaxSteps:
		return invalid("job %s has had %d steps, which is the limit; split the work into more jobs", j.Label(), job.MaxSteps)
	}
	return nil
}

func checkStep(n *api.NewStep) *api.Error {
	r := &n.Request
	texts := []string{r.Name, r.Options.WorkDir, r.Options.CPUBind, r.Options.Files.Stdin, r.Options.Files.Stdout, r.Options.Files.Stderr}
	if r.Launcher != nil {
		texts = append(texts, r.Launcher.Program)
	}
	if len(n.Program.Argv) == 0 && len(n.Program.RankArgv) == 0 || n.Program.Script != "" {
		return invalid("a step needs a command")
	}
	return cmp.Or(checkTexts(texts...), checkShape(&r.Shape), checkProgram(&n.Program))
}

// describeStep adds to a layout what the record says about the step.
func describeStep(step job.Step, n *api.NewStep, c *call) job.Step {
	step.Name, step.Options, step.Owner = n.Request.Name, n.Request.Options, &c.Process
	command := n.Program.Argv
	if asked := n.Request.Launcher; asked != nil {
		step.Launcher = &job.Launcher{Program: asked.Program, Ranks: asked.Ranks, Local: asked.Local, Gone: c.Parent == nil}
		if c.Parent != nil {
			step.Launcher.Process = *c.Parent
		}
		if asked.Program != "" {
			step.Name = path.Base(asked.Program)
		}
		if len(n.Command) > 0 {
			command = n.Command
		}
	} else {
		step.Invocation = cut(n.Request.Invocation)
	}
	room := job.MaxText
	for _, word := range command {
		if room -= len(word) + 1; room < 0 {
			step.Command = append(step.Command, "...")
			break
		}
		step.Command = append(step.Command, word)
	}
	return step
}
