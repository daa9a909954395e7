package node

import (
	"context"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/notify"
	"skerry/node/protocol"
	"skerry/node/replica"
	"skerry/node/report"
	"skerry/node/state"
)

const (
	// maxLetters bounds the mail that has yet to be written. A letter only points to a job's record.
	maxLetters = 10_000
	// composeTimeout bounds the wait for the other records that a mail reports on.
	composeTimeout = 30 * time.Second
	// maxEndedArrays bounds the arrays that are remembered as told of. They need remembering for a moment only.
	maxEndedArrays = 1000
)

// letter is a mail that is due.
type letter struct {
	event   report.MailEvent
	job     *job.Job
	array   bool // It is about the whole array that job is part of.
	cluster string
}

// mailer takes the changes to jobs while this node leads, and picks those that their owners asked to hear of.
type mailer struct {
	letters     chan letter
	endedArrays []job.ID
}

// noteChange runs in the leader's loop, so it only decides.
func (d *daemon) noteChange(change state.Change, s *state.State) {
	l, due := d.mailer.letterFor(change, s.EndedArray)
	if due {
		d.queueLetter(l, s.Settings)
	}
}

func (d *daemon) queueLetter(l letter, settings *config.Settings) {
	l.cluster = settings.Cluster
	select {
	case d.mailer.letters <- l:
	default:
		d.outbox.NoteLoss(l.job.Label(), "too much mail is waiting")
	}
}

func (o *mailer) letterFor(change state.Change, endedArray func(job.ID) (worst *job.Job, isArray bool)) (letter, bool) {
	j := change.New
	if len(j.Request.MailTypes) == 0 {
		return letter{}, false
	}
	l := letter{event: report.MailEventOf(change.Old, j), job: j}
	l.array = j.Array != nil && !slices.Contains(j.Request.MailTypes, "ARRAY_TASKS")
	switch {
	case !l.array || l.event == "":
	case l.event == report.MailBegan && j.Array.Index == j.Array.Min && j.Attempt == 0:
	case l.event == report.MailEnded:
		// One scancel ends many elements, and each of them finds the array over.
		l.job, _ = endedArray(j.Array.ID)
		if l.job == nil || slices.Contains(o.endedArrays, j.Array.ID) {
			return l, false
		}
		o.endedArrays = append(o.endedArrays[max(0, len(o.endedArrays)-maxEndedArrays):], j.Array.ID)
	default:
		o.endedArrays = slices.DeleteFunc(o.endedArrays, func(id job.ID) bool { return id == j.Array.ID })
		return l, false
	}
	return l, l.event.Wanted(l.job)
}

// composeMail writes letters into the outbox. When ctx ends it writes those that are left, for the next daemon.
func (d *daemon) composeMail(ctx context.Context) {
	for ctx.Err() == nil || len(d.mailer.letters) > 0 {
		select {
		case <-ctx.Done():
		case l := <-d.mailer.letters:
			text := d.compose(ctx, l)
			d.outbox.Add(notify.Message{Owner: l.job.User.UID, Job: l.job.Label(), Text: text, Queued: time.Now()})
		}
	}
}

// compose makes do with the letter's own record if no leader gives the others.
func (d *daemon) compose(ctx context.Context, l letter) string {
	ctx, cancel := context.WithTimeout(ctx, composeTimeout)
	defer cancel()
	about := api.JobList{Now: time.Now(), Cluster: l.cluster, Jobs: []*job.Job{l.job}}
	if l.array {
		found, err := askLeader(ctx, d, protocol.Call{User: l.job.User}, api.Why, job.Ref{ID: l.job.Array.ID})
		if err == nil {
			about = found.JobList
		} else {
			d.Log.Warn("a mail about an array tells of one element only", "job", l.job.Label(), "error", err)
		}
	}
	var earlier []*job.Job
	if l.event == report.MailEnded {
		earlier, _ = api.EarlierRuns(ctx, api.Client{Socket: d.Socket}, about.Jobs) // Without them, it gives no advice.
	}
	return report.Mail(l.event, about, earlier)
}

// mailCommand is the one in force, so that a reload mends the mail that waits too.
func (d *daemon) mailCommand(replica *replica.Replica) []string {
	command := d.started.Settings.MailCommand
	replica.Locked(func(s *state.State) {
		if s.Settings != nil {
			command = s.Settings.MailCommand
		}
	})
	return command
}
