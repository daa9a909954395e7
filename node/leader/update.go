package leader

import (
	"cmp"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/sched"
)

// update is `scontrol update` of jobs. The leader checks the change for each job, and the entry lists those that pass.
func (c *Core) update(now time.Time, call *activeCall, change *api.JobUpdate) {
	if err := checkFilter(&change.Filter); err != nil {
		call.fail(err)
		return
	}
	dependency := cmp.Or(change.Dependency, &job.Dependency{})
	if err := checkRequest(&job.Request{Dependency: *dependency}); err != nil {
		call.fail(err)
		return
	}
	c.decideWithDependency(now, dependentDecision{
		call:       call,
		dependency: dependency,
		mode:       always(exclusive),
		onRepeat:   call.replyChanged,
		decide:     func(now time.Time, past state.PastResults) { c.decideUpdate(now, call, change, past) },
	})
}

func (c *Core) decideUpdate(now time.Time, call *activeCall, change *api.JobUpdate, past state.PastResults) {
	if err := c.driver.CheckDiskSpace(); err != nil {
		call.fail(invalid("%v", err))
		return
	}
	update := &state.Update{Change: *change, Past: past}
	var moved []*job.Job
	outcome := c.state.Each(&change.Filter, call.by, func(old *job.Job, _ *job.StepID) *api.Error {
		edited, err := state.Edited(old, change, call.by)
		if err != nil {
			return err
		}
		if err := c.checkEdit(now, old, edited, change); err != nil {
			return err
		}
		if edited.State == job.Pending {
			err = c.admit(now, edited, moved)
		} else if !call.by.Admin {
			err = c.checkExtension(now, old, edited.TimeLimit)
		}
		if err != nil {
			return err
		}
		update.Targets = append(update.Targets, state.TargetOf(edited))
		if edited.Partition != old.Partition {
			moved = append(moved, edited)
		}
		return nil
	})
	update.Refused = outcome.Failures
	c.proposeFor(now, call, state.Entry{Updated: update}, call.replyChanged)
}

// checkEdit holds an edited job to the rules that apply in any state and to any caller.
func (c *Core) checkEdit(now time.Time, old, edited *job.Job, change *api.JobUpdate) *api.Error {
	if err := checkNewLimit(now, old, edited, change); err != nil {
		return err
	}
	// A new dependency has been checked once for all jobs, and checking the old one would reset its progress.
	request := edited.Request
	request.Dependency = job.Dependency{}
	if err := checkRequest(&request); err != nil {
		return err
	}
	if change.Dependency != nil && c.waitsFor(change.Dependency, edited.ID, map[job.ID]bool{}) {
		return invalid("Circular job dependency: job %s would wait for itself", edited.Label())
	}
	return nil
}

// checkNewLimit refuses to take away more time than a job has left, or to let it run past its deadline.
func checkNewLimit(now time.Time, old, edited *job.Job, change *api.JobUpdate) *api.Error {
	left := old.TimeLimit - old.Elapsed(now)
	if change.TimeLimit == nil && change.AddTime < 0 && left+change.AddTime <= 0 {
		return invalid("job %s has %s left, so %s cannot be taken off its time limit; "+
			"take off less, or end it with scancel",
			old.Label(), job.FormatDuration(max(0, left)), job.FormatDuration(-change.AddTime))
	}
	deadline := edited.Request.Deadline
	if edited.State == job.Pending || deadline.IsZero() || edited.TimeLimit == old.TimeLimit {
		return nil
	}
	unlimited := edited.TimeLimit == 0
	overruns := edited.TimeLimit > old.TimeLimit && edited.TimeLimit-edited.Elapsed(now) > deadline.Sub(now)
	if unlimited || overruns {
		return invalid("job %s would then run past its deadline, which is in %s; give a shorter TimeLimit",
			edited.Label(), job.FormatDuration(max(0, deadline.Sub(now))))
	}
	return nil
}

// checkExtension says whether an owner may give their running job this time limit, in which zero is none.
// They may always lower it. They may raise it within max_extension, if that delays no other job.
func (c *Core) checkExtension(now time.Time, j *job.Job, limit time.Duration) *api.Error {
	longer := j.TimeLimit > 0 && (limit == 0 || limit > j.TimeLimit)
	if !longer {
		return nil
	}
	if c.state.Settings.MaxExtension == 0 {
		return denied("only an admin may extend a running job, unless the config file sets max_extension")
	}
	left := c.state.Settings.MaxExtension - j.Extended
	if limit == 0 || limit-j.TimeLimit > left {
		return denied("you may extend job %s by %s more; ask an admin for longer",
			j.Label(), job.FormatDuration(max(0, left)))
	}
	if err := sched.CanExtend(now, c.snapshot(), j.ID, limit); err != nil {
		return invalid("%v", err)
	}
	return nil
}
