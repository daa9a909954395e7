package node

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/leader"
	"skerry/node/report"
	"skerry/node/state"
)

const (
	// maxLetters bounds the mail that waits for a slow command. More is dropped, and the log says so.
	maxLetters  = 10_000
	mailTimeout = time.Minute
	// maxEndedArrays bounds the arrays that are remembered as told of. They need remembering for a moment only.
	maxEndedArrays = 1000
)

// letter is a mail that is due.
type letter struct {
	event   report.MailEvent
	job     *job.Job
	array   bool // It is about the whole array that job is part of.
	cluster string
	command []string
}

// outbox takes the changes to jobs while this node leads. A mail is sent at most
// once: one that is still here when the daemon stops is lost.
type outbox struct {
	letters     chan letter
	endedArrays []job.ID
}

// noteChange runs in the leader's loop, so it only decides.
func (d *daemon) noteChange(change state.Change, s *state.State) {
	l, due := d.outbox.letterFor(change, s.EndedArray)
	if due {
		d.queueLetter(l, s.Settings)
	}
}

func (d *daemon) queueLetter(l letter, settings *config.Settings) {
	l.cluster, l.command = settings.Cluster, settings.MailCommand
	select {
	case d.outbox.letters <- l:
	default:
		d.Log.Warn("a mail was dropped, because mail_command is not keeping up", "job", l.job.Label())
	}
}

func (o *outbox) letterFor(change state.Change, endedArray func(job.ID) (worst *job.Job, isArray bool)) (letter, bool) {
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
		if l.job, _ = endedArray(j.Array.ID); l.job == nil || slices.Contains(o.endedArrays, j.Array.ID) {
			return l, false
		}
		o.endedArrays = append(o.endedArrays[max(0, len(o.endedArrays)-maxEndedArrays):], j.Array.ID)
	default:
		o.endedArrays = slices.DeleteFunc(o.endedArrays, func(id job.ID) bool { return id == j.Array.ID })
		return l, false
	}
	return l, l.event.Wanted(l.job)
}

func (d *daemon) sendMail(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case l := <-d.outbox.letters:
			if err := d.post(ctx, l); err != nil {
				d.Log.Warn("a mail was not sent; check mail_command in the config file, or this node's sendmail", "job", l.job.Label(), "error", err)
			}
		}
	}
}

func (d *daemon) post(ctx context.Context, l letter) error {
	ctx, cancel := context.WithTimeout(ctx, mailTimeout)
	defer cancel()
	about := api.JobList{Now: time.Now(), Cluster: l.cluster, Jobs: []*job.Job{l.job}}
	if l.array {
		found, err := askLeader(ctx, d, leader.Call{User: l.job.User}, api.Why, job.Ref{ID: l.job.Array.ID})
		if err != nil {
			return err
		}
		about = found.JobList
	}
	if len(l.command) == 0 {
		l.command = []string{"sendmail", "-i", "-t"}
	}
	cmd := exec.CommandContext(ctx, l.command[0], l.command[1:]...)
	cmd.Stdin, cmd.WaitDelay = strings.NewReader(report.Mail(l.event, about)), time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %.400s", l.command[0], err, cmp.Or(strings.TrimSpace(string(output)), "no message"))
	}
	return nil
}
