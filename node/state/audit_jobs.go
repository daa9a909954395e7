package state

// This file makes the audit records about jobs. Only what an admin does to another user's job makes one, so no user
// can push a record out.

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/schema"
)

// maxAuditJobs is how many jobs a record names.
const maxAuditJobs = 10

// jobAudit gathers what one entry does to others' jobs, as a record for each owner.
type jobAudit struct {
	by      Caller
	action  string
	details []string
	byOwner map[uint32]*schema.AuditRecord
}

func newJobAudit(by Caller, action string, details ...string) *jobAudit {
	return &jobAudit{by: by, action: action, details: details}
}

// add counts a job, or one of its steps, unless it is the caller's own.
func (a *jobAudit) add(j *job.Job, step *job.StepID) {
	if j.User.UID == a.by.UID {
		return
	}
	record := a.byOwner[j.User.UID]
	if record == nil {
		record = &schema.AuditRecord{
			Kind:    schema.AuditJob,
			Action:  a.action,
			By:      a.by.forAudit(),
			Owner:   auditUser(j.User.UID, j.User.Name),
			Details: a.details,
		}
		if a.byOwner == nil {
			a.byOwner = map[uint32]*schema.AuditRecord{}
		}
		a.byOwner[j.User.UID] = record
	}
	record.JobCount += j.Elements()
	switch {
	case len(record.Jobs) > maxAuditJobs:
	case len(record.Jobs) == maxAuditJobs:
		record.Jobs = append(record.Jobs, "...")
	case step != nil:
		record.Jobs = append(record.Jobs, shortened(j.Label()+"."+step.String()))
	default:
		record.Jobs = append(record.Jobs, shortened(j.Label()))
	}
}

// auditJobs adds the records that were gathered.
func (s *State) auditJobs(a *jobAudit) {
	for _, uid := range slices.Sorted(maps.Keys(a.byOwner)) {
		s.audit(*a.byOwner[uid])
	}
}

// eachAudited is Each for an entry. It gathers the jobs that act has changed, and then adds their records.
func (s *State) eachAudited(
	filter *schema.JobFilter, audit *jobAudit, act func(*job.Job, *job.StepID) *schema.Error,
) schema.Changed {
	changed := s.Each(filter, audit.by, func(j *job.Job, step *job.StepID) *schema.Error {
		changesBefore := len(s.effects.Changes)
		refusal := act(j, step)
		if refusal == nil && len(s.effects.Changes) > changesBefore {
			audit.add(j, step)
		}
		return refusal
	})
	s.auditJobs(audit)
	return changed
}

// updateDetails names the fields that an update sets. It gives a value only where that is known to be public, so a
// field that is added later is safe.
func updateDetails(change *schema.JobUpdate) []string {
	var details []string
	for field, value := range reflect.ValueOf(change).Elem().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if value.IsZero() || name == "filter" {
			continue
		}
		if text, isPublic := publicValue(change, name); isPublic {
			name += "=" + text
		}
		details = append(details, name)
	}
	return details
}

// publicValue takes the json name of a field that is set.
func publicValue(change *schema.JobUpdate, name string) (text string, isPublic bool) {
	switch name {
	case "time_limit":
		if *change.TimeLimit <= 0 {
			return "unlimited", true
		}
		return job.FormatDuration(*change.TimeLimit), true
	case "add_time":
		if change.AddTime < 0 {
			return "-" + job.FormatDuration(change.AddTime.Abs()), true
		}
		return job.FormatDuration(change.AddTime), true
	case "nice":
		return fmt.Sprint(*change.Nice), true
	case "priority":
		return fmt.Sprint(*change.Priority), true
	case "throttle":
		return fmt.Sprint(*change.Throttle), true
	case "account":
		return *change.Account, true
	case "partitions":
		return strings.Join(*change.Partitions, ","), true
	case "reservation":
		return *change.Reservation, true
	}
	return "", false
}
