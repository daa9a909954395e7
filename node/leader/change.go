package leader

import (
	"cmp"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/sched"
)

// checkFilter bounds the work that a filter can ask for. It reports whether the call goes on.
func (c *call) checkFilter(f *api.JobFilter) bool {
	elements := 0
	for _, ref := range f.Refs {
		if err := ref.Indexes.Check(); err != nil {
			c.fail(invalid("%v", err))
			return false
		}
		elements += 1 + ref.Indexes.Len()
	}
	if elements > 2*job.MaxArraySize {
		c.fail(invalid("the call names %d jobs, which is too many at once; name a whole array by its id alone", elements))
	}
	return elements <= 2*job.MaxArraySize
}

func (c *call) replyChanged(a state.Answer) { c.reply(a.Changed) }

func (l *Core) control(now time.Time, c *call, control *api.JobControl) {
	if c.checkFilter(&control.Filter) && (control.Verb != api.Suspend && control.Verb != api.Resume || c.needAdmin("suspend and resume jobs")) {
		l.carryOut(now, c, state.Entry{Controlled: control}, c.replyChanged)
	}
}

func (l *Core) release(now time.Time, c *call, released *api.Released) {
	l.carryOut(now, c, state.Entry{Released: released}, func(state.Answer) { c.reply(api.None{}) })
}

func (l *Core) update(now time.Time, c *call, u *api.JobUpdate) {
	if !c.checkFilter(&u.Filter) {
		return
	}
	dependency := cmp.Or(u.Dependency, &job.Dependency{})
	if err := checkRequest(&job.Request{Dependency: *dependency}); err != nil {
		c.fail(err)
		return
	}
	l.withPasts(now, c, always(exclusive), c.replyChanged, dependency, func(now time.Time, pasts state.PastResults) {
		if full := l.world.LowOnRoom(); full != nil {
			c.fail(invalid("%v", full))
			return
		}
		var moved []*job.Job
		update := &state.Update{Change: *u, Past: pasts}
		update.Refused = l.state.Each(&u.Filter, c.by, func(old *job.Job, _ *job.StepID) *api.Error {
			j, err := l.judgeUpdate(now, old, u, c.by, moved)
			if err != nil {
				return err
			}
			update.Targets = append(update.Targets, state.TargetOf(j))
			if j.Partition != old.Partition {
				moved = append(moved, j)
			}
			return nil
		}).Failures
		l.carryOut(now, c, state.Entry{Updated: update}, c.replyChanged)
	})
}

func (l *Core) judgeUpdate(now time.Time, old *job.Job, u *api.JobUpdate, by state.Caller, moved []*job.Job) (*job.Job, *api.Error) {
	j, err := state.Edited(old, u, by)
	if err != nil {
		return nil, err
	}
	if err := checkNewLimit(now, old, j, u); err != nil {
		return nil, err
	}
	request := j.Request
	request.Dependency = job.Dependency{}
	if err := checkRequest(&request); err != nil {
		return nil, err
	}
	if u.Dependency != nil && l.dependsOn(u.Dependency, j, map[job.ID]bool{}) {
		return nil, invalid("Circular job dependency: job %s would wait for itself", j.Label())
	}
	if j.State == job.Pending {
		return j, l.admit(now, j, moved...)
	}
	if longer := old.TimeLimit > 0 && (j.TimeLimit == 0 || j.TimeLimit > old.TimeLimit); longer && !by.Admin {
		return j, l.judgeExtension(now, old, j.TimeLimit)
	}
	return j, nil
}

// checkNewLimit refuses to take away more time than a job has left, or to let it run past its deadline.
func checkNewLimit(now time.Time, old, j *job.Job, u *api.JobUpdate) *api.Error {
	left := old.TimeLimit - old.Elapsed(now)
	if u.TimeLimit == nil && u.AddTime < 0 && left+u.AddTime <= 0 {
		return invalid("job %s has %s left, so %s cannot be taken off its time limit; take off less, or end it with scancel",
			old.Label(), job.FormatDuration(max(0, left)), job.FormatDuration(-u.AddTime))
	}
	deadline := j.Request.Deadline
	if j.State == job.Pending || deadline.IsZero() || j.TimeLimit == old.TimeLimit {
		return nil
	}
	if j.TimeLimit == 0 || j.TimeLimit > old.TimeLimit && j.TimeLimit-j.Elapsed(now) > deadline.Sub(now) {
		return invalid("job %s would then run past its deadline, which is in %s; give a shorter TimeLimit",
			j.Label(), job.FormatDuration(max(0, deadline.Sub(now))))
	}
	return nil
}

func (l *Core) dependsOn(d *job.Dependency, target *job.Job, seen map[job.ID]bool) bool {
	for _, c := range d.Conditions {
		if c.Kind == job.Singleton || c.Status != "" {
			continue
		}
		for _, on := range l.state.Select(c.On) {
			if on.ID == target.ID {
				return true
			}
			if !seen[on.ID] && on.State == job.Pending {
				seen[on.ID] = true
				if l.dependsOn(&on.Request.Dependency, target, seen) {
					return true
				}
			}
		}
	}
	return false
}

// judgeExtension says whether an owner may raise the limit of their running job.
func (l *Core) judgeExtension(now time.Time, j *job.Job, limit time.Duration) *api.Error {
	switch left := l.state.Settings.MaxExtension - j.Extended; {
	case l.state.Settings.MaxExtension == 0:
		return api.Errorf(api.Denied, "Access/permission denied: only an admin may extend a running job, unless the config file sets max_extension")
	case limit == 0 || limit-j.TimeLimit > left:
		return api.Errorf(api.Denied, "Access/permission denied: you may extend job %s by %s more; ask an admin for longer", j.Label(), job.FormatDuration(max(0, left)))
	}
	if err := sched.CanExtend(now, l.snapshot(), j.ID, limit); err != nil {
		return invalid("%v", err)
	}
	return nil
}
