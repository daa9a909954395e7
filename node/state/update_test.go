package state

// Edited lists the fields of an update by hand. These tests fail for one that it has missed.

import (
	"reflect"
	"testing"
	"time"

	"skerry/internal/testfields"
	"skerry/job"
	"skerry/node/schema"
)

func jobToUpdate(state job.State) *job.Job {
	return &job.Job{State: state, TimeLimit: time.Hour, Array: &job.Array{}}
}

func TestEveryFieldOfAnUpdateChangesAWaitingJob(t *testing.T) {
	testfields.Rule[schema.JobUpdate]{
		Holds: func(before, after *schema.JobUpdate) bool {
			unchanged, _ := Edited(jobToUpdate(job.Pending), before, admin)
			changed, err := Edited(jobToUpdate(job.Pending), after, admin)
			return err == nil && !reflect.DeepEqual(changed, unchanged)
		},
		Exceptions: []string{"Filter"},
		Decide:     "apply it in Edited",
	}.Check(t)
}

func TestEveryFieldOfAnUpdateIsRefusedForARunningJobOrKnownToApply(t *testing.T) {
	testfields.Rule[schema.JobUpdate]{
		Holds: func(_, after *schema.JobUpdate) bool {
			_, err := Edited(jobToUpdate(job.Running), after, admin)
			return err != nil
		},
		Exceptions: []string{
			"Filter", "Name", "Comment", "Account", "QOS", "WCKey", "MailUser", "MailTypes", "Webhook",
			"TimeLimit", "AddTime", "Requeue", "Throttle", "Nice", "Priority",
		},
		Decide: "refuse it in Edited once the job has started, or list it here if it may change then",
	}.Check(t)
}

func TestEveryFieldOfARequestCanBeUpdatedOrIsKnownToBeFixed(t *testing.T) {
	testfields.Rule[job.Request]{
		Holds: func(before, after *job.Request) bool {
			update := schema.JobUpdate{Shape: after.SharedShape}
			for field, value := range reflect.ValueOf(after).Elem().Fields() {
				if twin := reflect.ValueOf(&update).Elem().FieldByName(field.Name); twin.IsValid() {
					twin.Set(value.Addr())
				}
			}
			changed, err := Edited(&job.Job{State: job.Pending, Request: *before}, &update, admin)
			return err == nil && reflect.DeepEqual(&changed.Request, after)
		},
		Exceptions: []string{
			"Batch", "PBS", "CPUTime", "Warning", "Hold", "SubmitDir", "SubmitHost", "Command", "SubmitLine", "Unread",
			"Container",
		},
		Decide: "give JobUpdate a field of that name and apply it in Edited, or list it here if it never changes",
	}.Check(t)
}
