package leader

// An owner may always lower the time limit of a running job. They may raise it within max_extension, if that delays
// no other job and fits in its account's budget. This file is that part of an update's check, and runs
// without the lock.

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

// maxExtensionWork bounds the extended jobs times all unfinished jobs, up to which each extension is judged by passes
// of its own. That takes about 0.2 s, for which other decisions wait.
const maxExtensionWork = 100_000

// isOwnersExtension reports whether someone who is no admin raises the limit of a job that has started.
func (u *updateCheck) isOwnersExtension(old, edited *job.Job) bool {
	longer := old.TimeLimit > 0 && (edited.TimeLimit == 0 || edited.TimeLimit > old.TimeLimit)
	return longer && edited.State != job.Pending && !u.by.Admin
}

// checkMaxExtension refuses a higher time limit, in which zero is none, that the settings do not allow.
func (u *updateCheck) checkMaxExtension(j *job.Job, limit time.Duration) *api.Error {
	if u.maxExtension == 0 {
		return denied("only an admin may extend a running job, unless the config file sets max_extension")
	}
	left := u.maxExtension - j.Extended
	if limit == 0 || limit-j.TimeLimit > left {
		return denied("you may extend job %s by %s more; ask an admin for longer",
			j.Label(), job.FormatDuration(max(0, left)))
	}
	return nil
}

// harmlessExtensions returns those that delay no other job, and refuses the rest.
// If there are too many to judge one by one, they pass or fail together.
func (u *updateCheck) harmlessExtensions(extensions []jobEdit) (harmless []jobEdit) {
	work := len(extensions) * (len(u.snapshot.Pending) + len(u.snapshot.Running))
	if len(extensions) > 1 && work > maxExtensionWork {
		limits := map[job.ID]time.Duration{}
		for _, e := range extensions {
			limits[e.old.ID] = e.edited.TimeLimit
		}
		if err := sched.CanExtendAll(u.now, u.snapshot, limits); err != nil {
			u.refuse(invalid("none of the %d jobs was extended, since %v", len(extensions), err))
			return nil
		}
		return extensions
	}
	for _, e := range extensions {
		if err := sched.CanExtend(u.now, u.snapshot, e.old.ID, e.edited.TimeLimit); err != nil {
			u.refuse(invalid("%v", err))
		} else {
			harmless = append(harmless, e)
		}
	}
	return harmless
}

// extensionsInBudget returns those that their accounts' budgets have room for together, and refuses the rest.
func (u *updateCheck) extensionsInBudget(extensions []jobEdit) []jobEdit {
	if len(extensions) == 0 {
		return nil
	}
	budgets := sched.Budgets(u.now, u.snapshot)
	return slices.DeleteFunc(extensions, func(e jobEdit) bool {
		at := slices.IndexFunc(budgets, func(b sched.BudgetUse) bool { return b.Account == e.old.Request.Account })
		if at < 0 {
			return false
		}
		err := budgets[at].Extend(e.old, e.edited.TimeLimit-e.old.TimeLimit)
		if err != nil {
			u.refuse(invalid("%v", err))
		}
		return err != nil
	})
}
