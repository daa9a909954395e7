package leader

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	if err := cmp.Or(checkRequest(&job.Request{Dependency: *dependency}), checkLimitChange(change)); err != nil {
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

// decideUpdate keeps its turn while it checks the jobs without the lock, since it may name a whole queue.
func (c *Core) decideUpdate(now time.Time, call *activeCall, change *api.JobUpdate, past state.PastResults) {
	if err := c.driver.CheckDiskSpace(); err != nil {
		call.fail(invalid("%v", err))
		return
	}
	if err := c.checkNewTerms(change); err != nil {
		call.fail(invalid("%v", err))
		return
	}
	if change.MailUser != nil {
		if err := c.checkAddress(*change.MailUser); err != nil {
			call.fail(err)
			return
		}
	}
	check := c.newUpdateCheck(now, call.by, change)
	c.keepTurn(call, func() func(time.Time) {
		edits := check.run()
		update := &state.Update{Change: *change, Past: past, Refused: check.refused}
		for _, e := range edits {
			update.Targets = append(update.Targets, state.TargetOf(e.edited))
		}
		growth := growthByOwner(edits)
		return func(now time.Time) {
			if err := c.checkGrowth(growth); err != nil {
				call.fail(err)
				return
			}
			c.proposeFor(now, call, state.Entry{Updated: update}, call.replyChanged)
		}
	})
}

// checkNewTerms keeps an update from moving jobs into closed partitions, and spells its account as the settings do.
func (c *Core) checkNewTerms(change *api.JobUpdate) error {
	if change.Account != nil && len(c.state.Settings.Policy.Accounts) > 0 {
		change.Account = new(strings.ToLower(*change.Account))
	}
	if change.Partitions == nil {
		return nil
	}
	open, err := c.state.Cluster().OpenPartitions(*change.Partitions)
	change.Partitions = &open
	return err
}

// jobEdit is one job before and after an update.
type jobEdit struct {
	old, edited *job.Job
	// splits says that the update names only some of a record's elements, which then get a record of their own.
	splits bool
}

// updateCheck is all that the check of an update needs of the state. None of it ever changes.
type updateCheck struct {
	now    time.Time
	by     state.Caller
	change *api.JobUpdate
	// selected is the jobs that the update names, which have not been edited yet.
	selected []jobEdit
	// awaited is the waiting jobs that a new dependency leads to, directly or through others.
	awaited      map[job.ID]bool
	maxExtension time.Duration
	hasAccounts  bool
	snapshot     sched.Snapshot
	// admission has a snapshot for each owner, by uid. The jobs that the update moves to other partitions or accounts
	// are added to it, since they count towards the limits there.
	admission map[uint32]sched.Snapshot

	refused []*api.Error
}

func (c *Core) newUpdateCheck(now time.Time, by state.Caller, change *api.JobUpdate) *updateCheck {
	check := &updateCheck{
		now:          now,
		by:           by,
		change:       change,
		awaited:      map[job.ID]bool{},
		maxExtension: c.state.Settings.MaxExtension,
		hasAccounts:  len(c.state.Settings.Policy.Accounts) > 0,
		snapshot:     c.snapshot(),
		admission:    map[uint32]sched.Snapshot{},
	}
	outcome := c.state.Each(&change.Filter, by, func(j *job.Job, _ *job.StepID) *api.Error {
		splits := j.Array.Shared() && j.Elements() != c.state.Job(j.ID).Elements()
		check.selected = append(check.selected, jobEdit{old: j, splits: splits})
		if _, known := check.admission[j.User.UID]; !known {
			snapshot := c.admissionSnapshot(j.User.UID)
			snapshot.Pending = slices.Clip(snapshot.Pending)
			check.admission[j.User.UID] = snapshot
		}
		return nil
	})
	check.refused = outcome.Failures
	if change.Dependency != nil {
		const noJob = 0 // With no target to find, the search goes through all that the dependency leads to.
		c.waitsFor(change.Dependency, noJob, check.awaited)
	}
	return check
}

// run returns the edits that pass, and notes why the others do not.
func (u *updateCheck) run() (passed []jobEdit) {
	var extensions []jobEdit
	for _, e := range u.selected {
		var err *api.Error
		e.edited, err = u.edit(e.old)
		switch {
		case err != nil:
			u.refuse(err)
		case u.isOwnersExtension(e.old, e.edited):
			extensions = append(extensions, e)
		default:
			passed = append(passed, e)
		}
	}
	return append(passed, u.extensionsInBudget(u.harmlessExtensions(extensions))...)
}

func (u *updateCheck) refuse(err *api.Error) {
	const maxRefusals = 100
	if len(u.refused) < maxRefusals {
		u.refused = append(u.refused, err)
	}
}

// edit makes the change to a copy of a job, and holds that to every rule which needs no pass of the scheduler.
func (u *updateCheck) edit(old *job.Job) (*job.Job, *api.Error) {
	edited, err := state.Edited(old, u.change, u.by)
	if err != nil {
		return nil, err
	}
	if err := checkNewLimit(u.now, old, edited, u.change); err != nil {
		return nil, err
	}
	if err := u.checkAccount(old); err != nil {
		return nil, invalid("%v", err)
	}
	// A new dependency has been checked once for all jobs, and checking the old one would reset its progress.
	request := edited.Request
	request.Dependency = job.Dependency{}
	if err := checkRequest(&request); err != nil {
		return nil, err
	}
	switch {
	case u.awaited[edited.ID]:
		return nil, invalid("Circular job dependency: job %s would wait for itself", edited.Label())
	case edited.State == job.Pending:
		return edited, u.admit(old, edited)
	case u.isOwnersExtension(old, edited):
		return edited, u.checkMaxExtension(old, edited.TimeLimit)
	}
	return edited, nil
}

// checkAccount refuses a new account that the job's owner may not charge, or that comes after the job's start.
func (u *updateCheck) checkAccount(j *job.Job) error {
	if u.change.Account == nil || !u.hasAccounts {
		return nil
	}
	if j.State != job.Pending {
		return fmt.Errorf("job %s has started, and stays in the account that it began in", j.Label())
	}
	chosen, err := u.snapshot.Cluster.ChooseAccount(&j.User, *u.change.Account)
	if err == nil && chosen != "" && chosen != *u.change.Account {
		return fmt.Errorf("job %s must be in an account; give one, such as Account=%s", j.Label(), chosen)
	}
	return err
}

func (u *updateCheck) admit(old, edited *job.Job) *api.Error {
	snapshot := u.admission[old.User.UID]
	if err := admit(u.now, snapshot, edited); err != nil {
		return err
	}
	if edited.Partition != old.Partition || edited.Request.Account != old.Request.Account {
		snapshot.Pending = append(snapshot.Pending, edited)
		u.admission[old.User.UID] = snapshot
	}
	return nil
}

// ownerGrowth is what an update adds to one user's queue.
type ownerGrowth struct {
	user job.User
	size state.QueueSize
}

// growthByOwner is by uid. It takes no account of what the jobs would share, nor of those that shrink.
func growthByOwner(edits []jobEdit) map[uint32]ownerGrowth {
	growth := map[uint32]ownerGrowth{}
	for _, e := range edits {
		more := state.QueueSize{Bytes: max(0, state.RecordBytes(e.edited)-state.RecordBytes(e.old))}
		if e.splits {
			more.Jobs = 1
		}
		uid := e.old.User.UID
		growth[uid] = ownerGrowth{user: e.old.User, size: growth[uid].size.Plus(more)}
	}
	return growth
}

func (c *Core) checkGrowth(growth map[uint32]ownerGrowth) *api.Error {
	for _, uid := range slices.Sorted(maps.Keys(growth)) {
		if err := c.checkRoom(growth[uid].user, growth[uid].size, forAcceptedJobs); err != nil {
			return err
		}
	}
	return nil
}

// checkLimitChange bounds the time that an update sets or adds, so that no sum with it overflows.
func checkLimitChange(change *api.JobUpdate) *api.Error {
	if change.TimeLimit != nil {
		return checkDuration("TimeLimit", *change.TimeLimit)
	}
	return checkDuration("a change of TimeLimit", change.AddTime.Abs())
}

// checkNewLimit refuses to take away more time than a job has left, or to let it run for too long or past its deadline.
func checkNewLimit(now time.Time, old, edited *job.Job, change *api.JobUpdate) *api.Error {
	if edited.TimeLimit > old.TimeLimit {
		if err := checkDuration("the TimeLimit of job "+old.Label(), edited.TimeLimit); err != nil {
			return err
		}
	}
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
