package state

import (
	"time"

	"skerry/job"
	"skerry/node/api"
)

// Edited returns a copy of j with an update made to its request. The leader
// calls it to judge the update, and Apply to carry it out.
func Edited(j *job.Job, u *api.JobUpdate, by Caller) (*job.Job, *api.Error) {
	if !stoppable(j) {
		return nil, wrongState(j, "can no longer be changed")
	}
	j = edit(j)
	r := &j.Request
	set(&r.Name, u.Name)
	set(&r.Comment, u.Comment)
	set(&r.Account, u.Account)
	set(&r.QOS, u.QOS)
	set(&r.WCKey, u.WCKey)
	set(&r.MailUser, u.MailUser)
	set(&r.MailTypes, u.MailTypes)
	if u.Requeue != nil && *u.Requeue != r.Requeue {
		// A run that began without a lease has none to run out.
		r.Requeue = *u.Requeue
		if r.Requeue == job.RequeueLeased && j.State != job.Pending {
			r.Requeue = ""
		}
	}
	if u.Throttle != nil {
		if j.Array == nil {
			return nil, api.Errorf(api.Invalid, "job %s is not an array, so it has no ArrayTaskThrottle", j.Label())
		}
		array := *j.Array
		j.Array = &array
		array.Limit = max(0, *u.Throttle)
	}
	if err := editTimeLimit(j, u); err != nil {
		return nil, err
	}
	if !by.Admin && (u.Priority != nil && *u.Priority != 0 || u.Nice != nil && *u.Nice < 0) {
		return nil, api.Errorf(api.Denied, "Access/permission denied: only an admin may move job %s forward; a positive Nice moves other jobs back", j.Label())
	}
	set(&r.Nice, u.Nice)
	if set(&j.Priority, u.Priority) && j.Hold != job.HeldByAdmin || u.Priority != nil && by.Admin {
		j.Hold = ""
		if j.Priority == 0 {
			j.Hold = holdBy(by)
		}
	}
	onlyWaiting := []bool{
		set(&r.TimeMin, u.TimeMin), set(&r.Begin, u.Begin), set(&r.Deadline, u.Deadline), set(&r.Dependency, u.Dependency),
		set(&r.Partitions, u.Partitions), set(&r.Reservation, u.Reservation), set(&r.Shape, u.Shape),
		set(&r.Files, u.Files), set(&r.WorkDir, u.WorkDir),
	}
	if u.Partitions != nil || u.Reservation != nil || u.Shape != nil || u.Files != nil || u.WorkDir != nil {
		j.Avoid = nil // It has other paths now, or other nodes to choose from.
	}
	for _, changed := range onlyWaiting {
		if changed && j.State != job.Pending {
			return nil, wrongState(j, "that can be changed only while it waits")
		}
	}
	return j, nil
}

func set[T any](field, value *T) bool {
	if value != nil {
		*field = *value
	}
	return value != nil
}

// editTimeLimit changes the request of a waiting job, and the limit in force of a running one.
func editTimeLimit(j *job.Job, u *api.JobUpdate) *api.Error {
	limit := j.TimeLimit
	switch {
	case u.TimeLimit != nil:
		limit = *u.TimeLimit
	case u.AddTime == 0:
		return nil
	case limit == 0:
		return api.Errorf(api.Invalid, "job %s has no time limit to add to; give the whole TimeLimit", j.Label())
	default:
		limit = max(time.Second, limit+u.AddTime)
	}
	if j.State == job.Pending {
		j.Request.TimeLimit = limit
	} else {
		j.TimeLimit = max(0, limit)
	}
	return nil
}

// TargetOf names a result of Select, as edited, for an Update.
func TargetOf(j *job.Job) Target {
	t := Target{Run: j.Run(), State: j.State, Partition: j.Partition, TimeLimit: j.TimeLimit}
	if j.Array != nil {
		t.Indexes = indexesOf(j)
	}
	return t
}

func (s *State) update(u *Update, by Caller) api.Changed {
	s.Edits++
	c := api.Changed{Failures: u.Refused}
	for _, t := range u.Targets {
		if err := s.updateOne(u, t, by); err == nil {
			c.Count++
		} else if len(c.Failures) < maxFailures {
			c.Failures = append(c.Failures, err)
		}
	}
	return c
}

func (s *State) updateOne(u *Update, t Target, by Caller) *api.Error {
	old := s.current(t.Run)
	selected := old
	if old != nil && old.Array.Shared() && old.Array.Waiting.String() != t.Indexes.String() {
		selected = job.Ref{ID: old.Array.ID, Indexes: t.Indexes}.Select(old)
	}
	if selected == nil || old.State != t.State {
		return api.Errorf(api.Invalid, "job %d changed meanwhile; try again", t.Run.Job)
	}
	if _, err := Edited(selected, &u.Change, by); err != nil {
		return err
	}
	j, _ := Edited(s.detachSelected(selected), &u.Change, by) // Checked above, before anything was detached.
	j.Partition = t.Partition
	j.TimeLimit = t.TimeLimit
	if j.State != job.Pending && !by.Admin && old.TimeLimit > 0 && j.TimeLimit > old.TimeLimit {
		j.Extended += j.TimeLimit - old.TimeLimit
	}
	s.put(j)
	if u.Change.Name != nil {
		s.wakeSingleton(old)
	}
	if j.State == job.Pending {
		s.judgeAnew(j.ID, u.Past)
	}
	return nil
}
