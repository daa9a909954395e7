package report

import (
	"fmt"
	"mime"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// MailEvent is a change to a job that its owner can ask to hear of.
type MailEvent string

// The events, as a subject line words them.
const (
	MailBegan    MailEvent = "began"
	MailEnded    MailEvent = "ended"
	MailRequeued MailEvent = "was requeued"
)

// MailEventOf is empty for any other change. Old is nil for a new record.
func MailEventOf(old, j *job.Job) MailEvent {
	switch {
	case old != nil && j.Attempt > old.Attempt && j.State == job.Pending:
		return MailRequeued
	case j.State == job.Running && (old == nil || old.State == job.Pending):
		return MailBegan
	case j.State.Ended() && (old == nil || !old.State.Ended()):
		return MailEnded
	}
	return ""
}

// Wanted reports whether the job's --mail-type asks for the event.
func (e MailEvent) Wanted(j *job.Job) bool {
	asks := func(kind string) bool { return slices.Contains(j.Request.MailTypes, kind) }
	switch e {
	case MailBegan:
		return asks("BEGIN")
	case MailRequeued:
		return asks("REQUEUE")
	case MailEnded:
		return asks("END") || asks("FAIL") && j.State != job.Completed || asks("TIME_LIMIT") && j.State == job.Timeout ||
			asks("INVALID_DEPEND") && j.Cause != nil && j.Cause.Kind == job.ByDependency
	}
	return false
}

// TimeMark is the highest percentage of its time limit that a job has reached and asks to hear of, or 0.
func TimeMark(j *job.Job, now time.Time) int {
	if j.TimeLimit <= 0 || len(j.Request.MailTypes) == 0 {
		return 0
	}
	for _, mark := range []int{90, 80, 50} {
		if j.Elapsed(now) >= j.TimeLimit/100*time.Duration(mark) && slices.Contains(j.Request.MailTypes, "TIME_LIMIT_"+strconv.Itoa(mark)) {
			return mark
		}
	}
	return 0
}

// MailTimeUsed is the event of reaching a [TimeMark].
func MailTimeUsed(mark int) MailEvent {
	return MailEvent(fmt.Sprintf("has used %d%% of its time limit", mark))
}

const (
	maxMailSteps   = 100
	maxSubjectName = 60
)

// Mail is a whole message, as `sendmail -t` takes it, about one job or the records of one array.
// Their earlier runs count for its advice.
func Mail(event MailEvent, about api.JobList, earlier []*job.Job) string {
	j := about.Jobs[0]
	var subject, body string
	if IsArray(about.Jobs) {
		a := NewArray(about.Jobs, about.Now)
		a.Advice = Advise(about.Jobs, earlier)
		subject, body = fmt.Sprintf("Array %d (%.*s) %s", a.ID, maxSubjectName, a.Name, event), a.Text(false)
		if event == MailEnded {
			subject += ": " + a.tally()
		}
	} else {
		r := NewJob(j, about.Now, nil)
		r.Advice = Advise(about.Jobs, earlier)
		subject = fmt.Sprintf("Job %s (%.*s) %s", r.Label, maxSubjectName, r.Name, event)
		if event == MailEnded {
			subject += ": " + string(r.State)
		}
		if left := len(r.Steps) - maxMailSteps; left > 0 {
			r.Steps, body = r.Steps[:maxMailSteps], fmt.Sprintf("\n`skerry show %s` lists %s.\n", r.Label, job.Counted(left, "more step"))
		}
		body = r.Text(false) + body
	}
	to := strings.FieldsFunc(j.Request.MailUser, func(r rune) bool { return r == ',' || r == ' ' })
	if slices.ContainsFunc(to, notAnAddress) {
		to = nil
		body = fmt.Sprintf("This came to you because --mail-user=%.100q is not an address.\n\n", j.Request.MailUser) + body
	}
	if len(to) == 0 {
		to = []string{job.Printable(j.User.Name)}
	}
	return foldLines("To: " + strings.Join(to, ", ") +
		"\nSubject: " + mime.QEncoding.Encode("utf-8", job.Printable("["+about.Cluster+"] "+subject)) +
		"\nAuto-Submitted: auto-generated\nMIME-Version: 1.0" +
		"\nContent-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n" + body)
}

// notAnAddress is stricter than the standard, which would let through what some mailers take for a file or a command.
func notAnAddress(text string) bool {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	name, domain, remote := strings.Cut(text, "@")
	const longest = 254 // RFC 5321 allows no more.
	return len(text) > longest || name == "" || name[0] == '-' || remote && domain == "" ||
		strings.Trim(name, alphanumeric+"._+-='") != "" || strings.Trim(domain, alphanumeric+".-") != ""
}
