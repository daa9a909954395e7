package state

// This file is `scontrol update` of jobs.

import (
	"cmp"
	"time"

	"skerry/job"
	"skerry/node/schema"
)

// Edited returns a copy of a job with a change made to its request, or the reason why it cannot be made.
// The leader calls it to check an update, and Apply to carry it out.
func Edited(j *job.Job, change *schema.JobUpdate, by Caller) (*job.Job, *schema.Error) {
	if !stoppable(j) {
		return nil, wrongState(j, "can no longer be changed")
	}
	j = copyJob(j)
	editLabels(&j.Request, change)
	editRequeue(j, change)
	if err := editThrottle(j, change); err != nil {
		return nil, err
	}
	if err := editTimeLimit(j, change); err != nil {
		return nil, err
	}
	if err := editPriority(j, change, by); err != nil {
		return nil, err
	}
	editedStart := editStart(&j.Request, change)
	editedPlace := editPlace(&j.Request, change)
	if (editedStart || editedPlace) && j.State != job.Pending {
		return nil, wrongState(j, "that can be changed only while it waits")
	}
	if editedPlace {
		j.Avoid = nil // It has other paths now, or other nodes to choose from.
	}
	return j, nil
}

// set copies a value to a field unless it is nil.
func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func editLabels(request *job.Request, change *schema.JobUpdate) {
	set(&request.Name, change.Name)
	set(&request.Comment, change.Comment)
	set(&request.Account, change.Account)
	set(&request.QOS, change.QOS)
	set(&request.WCKey, change.WCKey)
	set(&request.MailUser, change.MailUser)
	if change.Webhook && len(request.MailTypes) == 0 {
		request.MailTypes = job.DefaultWebhookTypes()
	}
	set(&request.MailTypes, change.MailTypes)
}

// editStart changes when a job may start, and reports whether the update names any of that.
func editStart(request *job.Request, change *schema.JobUpdate) bool {
	set(&request.TimeMin, change.TimeMin)
	set(&request.Begin, change.Begin)
	set(&request.Deadline, change.Deadline)
	set(&request.Dependency, change.Dependency)
	return change.TimeMin != nil || change.Begin != nil || change.Deadline != nil || change.Dependency != nil
}

// editPlace changes a job's nodes and paths, and reports whether the update names any of them.
func editPlace(request *job.Request, change *schema.JobUpdate) bool {
	set(&request.Partitions, change.Partitions)
	set(&request.Reservation, change.Reservation)
	request.SharedShape = cmp.Or(change.Shape, request.SharedShape)
	set(&request.Files, change.Files)
	set(&request.WorkDir, change.WorkDir)
	editedNodes := change.Partitions != nil || change.Reservation != nil || change.Shape != nil
	return editedNodes || change.Files != nil || change.WorkDir != nil
}

func editRequeue(j *job.Job, change *schema.JobUpdate) {
	if change.Requeue == nil || *change.Requeue == j.Request.Requeue {
		return
	}
	j.Request.Requeue = *change.Requeue
	// A run that began without a lease has none to run out, so it gets the default instead.
	if j.Request.Requeue == job.RequeueLeased && j.State != job.Pending {
		j.Request.Requeue = ""
	}
}

func editThrottle(j *job.Job, change *schema.JobUpdate) *schema.Error {
	if change.Throttle == nil {
		return nil
	}
	if j.Array == nil {
		return invalid("job %s is not an array, so it has no ArrayTaskThrottle", j.Label())
	}
	j.Array = new(*j.Array)
	j.Array.Limit = max(0, *change.Throttle)
	return nil
}

// editTimeLimit changes the request of a waiting job, and the limit in force of a running one.
func editTimeLimit(j *job.Job, change *schema.JobUpdate) *schema.Error {
	var limit time.Duration
	switch {
	case change.TimeLimit != nil:
		limit = *change.TimeLimit
	case change.AddTime == 0:
		return nil
	case j.TimeLimit == 0:
		return invalid("job %s has no time limit to add to; give the whole TimeLimit", j.Label())
	default:
		limit = max(time.Second, j.TimeLimit+change.AddTime)
	}
	if j.State == job.Pending {
		j.Request.TimeLimit = limit
	} else {
		j.TimeLimit = max(0, limit)
	}
	return nil
}

// editPriority changes Nice and Priority. As in Slurm, a priority of zero holds the job, and any other releases it.
func editPriority(j *job.Job, change *schema.JobUpdate, by Caller) *schema.Error {
	setsPriority := change.Priority != nil && *change.Priority != 0
	negativeNice := change.Nice != nil && *change.Nice < 0
	if (setsPriority || negativeNice) && !by.Admin {
		return denied("only an admin may move job %s forward; a positive Nice moves other jobs back", j.Label())
	}
	set(&j.Request.Nice, change.Nice)
	set(&j.Priority, change.Priority)
	if change.Priority == nil || j.Hold == job.HeldByAdmin && !by.Admin {
		return nil
	}
	j.Hold = ""
	if j.Priority == 0 {
		j.Hold = holdBy(by)
	}
	return nil
}

// TargetOf names a result of Select, as edited, for an Update.
func TargetOf(j *job.Job) Target {
	target := Target{Run: j.Run(), State: j.State, Partition: j.Partition, TimeLimit: j.TimeLimit}
	if j.Array != nil {
		target.Indexes = j.Array.Indexes()
	}
	return target
}

func (s *State) update(update *Update, by Caller) schema.Changed {
	s.Edits++
	changed := schema.Changed{Failures: update.Refused}
	audit := newJobAudit(by, "update", updateDetails(&update.Change)...)
	for _, target := range update.Targets {
		count(&changed, s.updateTarget(update, target, by, audit))
	}
	s.auditJobs(audit)
	return changed
}

func (s *State) updateTarget(update *Update, target Target, by Caller, audit *jobAudit) *schema.Error {
	old := s.findRun(target.Run)
	selected := old
	if old != nil && old.Array.Shared() && old.Array.Waiting.String() != target.Indexes.String() {
		selected = job.Ref{ID: old.Array.ID, Indexes: target.Indexes}.Select(old)
	}
	if s.inFormat1() {
		selected = s.selectedInFormat1(selected)
	}
	if selected == nil || old.State != target.State {
		return invalid("job %d changed meanwhile; try again", target.Run.Job)
	}
	if err := s.checkDetach(selected); err != nil {
		return err
	}
	// The change is tried first, since a refusal must leave the elements in their shared record.
	if _, err := Edited(selected, &update.Change, by); err != nil {
		return err
	}
	j, _ := Edited(s.detachSelected(selected), &update.Change, by)
	j.Partition = target.Partition
	j.TimeLimit = target.TimeLimit
	if j.TimeLimit != old.TimeLimit {
		j.CutBy = ""
	}
	extended := j.State != job.Pending && old.TimeLimit > 0 && j.TimeLimit > old.TimeLimit
	if extended && !by.Admin {
		j.Extended += j.TimeLimit - old.TimeLimit
	}
	s.put(j)
	audit.add(j, nil)
	if update.Change.Name != nil {
		s.queueNextSingleton(old)
	}
	if j.State == job.Pending {
		s.checkNewDependency(j.ID, update.Past)
	}
	return nil
}
