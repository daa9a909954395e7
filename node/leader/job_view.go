package leader

// This file decides how much of a job a caller is sent.

import (
	"skerry/job"
	"skerry/node/api"
)

// viewOf makes the copy of a job that the caller gets. It has the job's reason for waiting, and lacks what the filter
// does not ask for and what the caller may not read.
func (call *activeCall) viewOf(j *job.Job, filter *api.JobFilter, reasons waits) *job.Job {
	view := new(job.Job)
	call.fillView(view, j, filter, reasons)
	return view
}

// fillView is viewOf in a place of the caller's.
func (call *activeCall) fillView(view, j *job.Job, filter *api.JobFilter, reasons waits) {
	*view = *j
	if !filter.Steps {
		view.Steps = nil
	}
	if j.State == job.Pending {
		view.Wait = reasons.of(j.ID)
	}
	if filter.Brief {
		view.Owner = nil
		view.User = job.User{UID: j.User.UID, Name: j.User.Name}
		view.Request = briefRequest(&j.Request)
	}
	// A brief request has no private part, which spares most jobs of a long listing a second copy.
	hasPrivateParts := !filter.Brief || len(view.Steps) > 0 || view.Cause != nil
	if hasPrivateParts && !call.by.Owns(j) {
		*view = *view.Public()
	} else if hasPrivateParts && call.by.UID != j.User.UID {
		view.HideWebhook()
	}
}

// briefRequest keeps what the default listings print.
func briefRequest(r *job.Request) job.Request {
	return job.Request{
		Name:        r.Name,
		Batch:       r.Batch,
		SharedShape: r.SharedShape,
		Partitions:  r.Partitions,
		Reservation: r.Reservation,
		Account:     r.Account,
		QOS:         r.QOS,
		Nice:        r.Nice,
		Begin:       r.Begin,
		TimeLimit:   r.TimeLimit,
	}
}
