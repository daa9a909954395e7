// Package notify hands mail to the site's mail command.
//
// A message is on disk from [Outbox.Add] until the command has taken it, and is tried again after a failure or
// a restart. So one whose command was under way when the daemon stopped may be sent twice.
package notify

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/contract"
)

const (
	// Mail goes one at a time, but a command that takes over slowSend no longer holds up other owners.
	slowSend   = 2 * time.Second
	maxSending = 16
	// lossShownFor is how long `skerry status` tells of mail that was given up.
	lossShownFor = 24 * time.Hour
)

// Outbox is the mail that this node has yet to send.
type Outbox struct {
	dir     string
	log     *slog.Logger
	changed chan struct{}

	mu       sync.Mutex // It is never held during I/O.
	queue    queue
	lost     int
	lastLoss time.Time

	serial atomic.Uint64
}

// Open reads the mail that is kept in dir. The directory is made when it is first needed.
func Open(dir string, log *slog.Logger) *Outbox {
	o := &Outbox{dir: dir, log: log, changed: make(chan struct{}, 1), queue: queue{owners: map[uint32]*owner{}}}
	o.load()
	return o
}

// Add queues a message. It waits for the disk.
func (o *Outbox) Add(message Message) {
	name := fmt.Sprintf("%020d-%d%s", message.Queued.UnixNano(), o.serial.Add(1), spoolSuffix)
	m := &mail{Message: message, path: filepath.Join(o.dir, name)}
	if err := o.store(m); err != nil {
		o.log.Warn("a mail is kept in memory only", "job", m.Job, "error", err)
	}
	o.mu.Lock()
	o.queue.add(m)
	dropped := o.queue.trim()
	o.mu.Unlock()
	for _, old := range dropped {
		o.discard(old)
		o.NoteLoss(old.Job, "too much mail is waiting")
	}
	wake.Nudge(o.changed)
}

// NoteLoss records that a mail about a job will never be sent.
func (o *Outbox) NoteLoss(label, why string) {
	o.log.Error("a mail was given up", "job", label, "reason", why)
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.lastLoss) > lossShownFor {
		o.lost = 0
	}
	o.lost++
	o.lastLoss = time.Now()
}

// RetryNow ends the pauses of the mail that has failed.
func (o *Outbox) RetryNow() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue.hurry()
	wake.Nudge(o.changed)
}

// Problem says what is wrong with mail, or is nil.
func (o *Outbox) Problem() *contract.Problem {
	o.mu.Lock()
	defer o.mu.Unlock()
	const remedy = "check mail_command in the config file, or that node's sendmail; its log has the details"
	count, why := o.queue.failing()
	var lost string
	if time.Since(o.lastLoss) < lossShownFor {
		lost = "has given up " + job.Counted(o.lost, "mail")
	}
	if count == 0 && lost == "" {
		return nil
	}
	if count == 0 {
		return &contract.Problem{What: lost, Remedy: remedy}
	}
	what := fmt.Sprintf("cannot send mail, as %s, and keeps %s to try again", why, job.Counted(count, "mail"))
	if lost != "" {
		what += "; it " + lost
	}
	return &contract.Problem{What: what, Remedy: remedy}
}

// Run sends mail until ctx ends. It calls command for the one in force, which is empty for sendmail.
func (o *Outbox) Run(ctx context.Context, command func() []string) {
	var sending sync.WaitGroup
	defer sending.Wait()
	slots := make(chan struct{}, maxSending)
	var last []string
	for o.awaitMail(ctx) {
		current := command()
		if !slices.Equal(current, last) {
			last = current
			o.RetryNow()
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		o.mu.Lock()
		m := o.queue.take(time.Now())
		o.mu.Unlock()
		if m == nil {
			<-slots
			pause(ctx, o.changed, time.Second)
			continue
		}
		done := make(chan struct{})
		sending.Go(func() {
			o.try(ctx, current, m)
			<-slots
			close(done)
			wake.Nudge(o.changed)
		})
		pause(ctx, done, slowSend)
	}
}

// awaitMail returns once any mail waits, or with false when ctx ends.
func (o *Outbox) awaitMail(ctx context.Context) bool {
	for ctx.Err() == nil {
		o.mu.Lock()
		waiting := o.queue.bytes > 0
		o.mu.Unlock()
		if waiting {
			return true
		}
		select {
		case <-o.changed:
		case <-ctx.Done():
		}
	}
	return false
}

func pause(ctx context.Context, until <-chan struct{}, most time.Duration) {
	select {
	case <-until:
	case <-time.After(most):
	case <-ctx.Done():
	}
}

func (o *Outbox) try(ctx context.Context, command []string, m *mail) {
	failed := send(ctx, command, m.Text)
	if failed != nil && ctx.Err() != nil {
		return // It is left for the next daemon.
	}
	o.mu.Lock()
	repeated := failed != nil && m.failure != nil && *m.failure == *failed
	kept := o.queue.settle(m, failed, time.Now())
	o.mu.Unlock()
	if !kept {
		o.discard(m)
	}
	switch {
	case failed == nil:
	case !kept:
		o.NoteLoss(m.Job, failed.detail)
	case !repeated:
		o.log.Warn("a mail was not sent, and will be tried again", "job", m.Job, "error", failed.detail)
	}
}
