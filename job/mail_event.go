package job

// This file decides which changes to a job call for a mail or a post to a webhook, by the job's --mail-type.

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// MailEvent is a change to a job that its owner can ask to hear of. Its text is how a subject line words it.
type MailEvent string

// These are the changes of state. [MailTimeUsed] makes the others.
const (
	MailBegan    MailEvent = "began"
	MailEnded    MailEvent = "ended"
	MailRequeued MailEvent = "was requeued"
	MailIdleGPUs MailEvent = "will be ended if its GPUs stay idle"
)

// MailEventOf compares a job before and after a change, and returns the empty event if no mail is ever sent for such
// a change. Before is nil for a job that is new.
func MailEventOf(before, after *Job) MailEvent {
	isNew := before == nil
	switch {
	case !isNew && after.Attempt > before.Attempt && after.State == Pending:
		return MailRequeued
	case after.State == Running && (isNew || before.State == Pending):
		return MailBegan
	case after.State.Ended() && (isNew || !before.State.Ended()):
		return MailEnded
	case !isNew && after.IdleWarning != nil && (before.IdleWarning == nil || *before.IdleWarning != *after.IdleWarning):
		return MailIdleGPUs
	}
	return ""
}

// Wanted reports whether the job's --mail-type asks for a change of state.
func (e MailEvent) Wanted(j *Job) bool {
	switch e {
	case MailBegan:
		return hasMailType(j, "BEGIN")
	case MailRequeued:
		return hasMailType(j, "REQUEUE")
	case MailEnded:
		return wantsMailOfEnd(j)
	case MailIdleGPUs: // Slurm has no type for it, so whoever takes any mail gets it.
		return len(j.Request.MailTypes) > 0
	}
	return false
}

// wantsMailOfEnd reports whether an ended job asks to hear of any end, or of the kind of end that it had.
func wantsMailOfEnd(j *Job) bool {
	dependencyFailed := j.Cause != nil && j.Cause.Kind == ByDependency
	return hasMailType(j, "END") ||
		(hasMailType(j, "FAIL") && j.State != Completed) ||
		(hasMailType(j, "TIME_LIMIT") && j.State == Timeout) ||
		(hasMailType(j, "INVALID_DEPEND") && dependencyFailed)
}

func hasMailType(j *Job, mailType string) bool {
	return slices.Contains(j.Request.MailTypes, mailType)
}

// TimeMark returns the highest percentage of its time limit that a job has reached and asks to hear of, as with
// --mail-type=TIME_LIMIT_80. It returns zero if there is none.
func TimeMark(j *Job, now time.Time) int {
	if j.TimeLimit <= 0 || len(j.Request.MailTypes) == 0 {
		return 0
	}
	for _, percent := range []int{90, 80, 50} {
		reached := j.Elapsed(now) >= j.TimeLimit/100*time.Duration(percent)
		if reached && hasMailType(j, "TIME_LIMIT_"+strconv.Itoa(percent)) {
			return percent
		}
	}
	return 0
}

// MailTimeUsed returns the event of reaching a [TimeMark].
func MailTimeUsed(percent int) MailEvent {
	return MailEvent(fmt.Sprintf("has used %d%% of its time limit", percent))
}

// MailsForWholeArray reports whether a job is of an array that sends one mail for all its elements, as is the default.
func (j *Job) MailsForWholeArray() bool { return j.Array != nil && !hasMailType(j, "ARRAY_TASKS") }
