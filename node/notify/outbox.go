package notify

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/daemonlog"
)

const (
	// Mail goes one at a time, but a command that takes over slowSend no longer holds up other owners' mail.
	// Up to maxSending commands may then run side by side.
	slowSend   = 2 * time.Second
	maxSending = 16
	// checkDueEvery is how often the outbox looks whether the pause of a failed mail is over.
	checkDueEvery = time.Second
	// lossShownFor is how long `skerry status` tells of mail that was given up.
	lossShownFor = 24 * time.Hour
)

// outbox is the messages that this node has yet to give to the mail command.
type outbox struct {
	dir     string
	log     *slog.Logger
	changed chan struct{} // It wakes run.
	serial  atomic.Uint64 // It keeps the names of files apart.

	mu       sync.Mutex // It guards the fields below and the mails in the queue, and is never held during I/O.
	queue    queue
	lost     int // It counts the mails that were given up, since the last day without a loss.
	lastLoss time.Time
}

// openOutbox reads the mail that is kept in dir.
func openOutbox(dir string, log *slog.Logger) *outbox {
	o := &outbox{dir: dir, log: log, changed: make(chan struct{}, 1), queue: newQueue()}
	o.load()
	return o
}

// add queues a message, whether or not there is room. It waits for the disk.
func (o *outbox) add(content message) {
	m := &mail{message: content, path: o.newPath(content), size: sizeOf(content)}
	if err := o.store(m); err != nil {
		o.log.Warn("a mail is kept in memory only", "job", m.Job, "error", err)
	} else {
		m.Text = ""
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue.add(m)
	wake.Nudge(o.changed)
}

func (o *outbox) hasRoom(uid uint32) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.queue.hasRoom(uid)
}

// isHalfEmpty reports whether an owner has room to spare.
func (o *outbox) isHalfEmpty(uid uint32) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.queue.hasRoom(uid) && o.queue.bytesOf(uid) < maxOwnerBytes/2
}

// countLoss records, for `skerry status`, that a mail will never be sent.
func (o *outbox) countLoss() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.lastLoss) > lossShownFor {
		o.lost = 0
	}
	o.lost++
	o.lastLoss = time.Now()
}

func (o *outbox) retryNow() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue.endPauses()
	wake.Nudge(o.changed)
}

// problem tells of mail that is failing or was lately given up, or is nil.
func (o *outbox) problem() *contract.Problem {
	o.mu.Lock()
	defer o.mu.Unlock()
	failing, why := o.queue.failing()
	hasLost := time.Since(o.lastLoss) < lossShownFor
	cannotSend := fmt.Sprintf("cannot send mail, as %s, and keeps %s to try again", why, job.Counted(failing, "mail"))
	gaveUp := "has given up " + job.Counted(o.lost, "mail")

	var what string
	switch {
	case failing > 0 && hasLost:
		what = cannotSend + "; it " + gaveUp
	case failing > 0:
		what = cannotSend
	case hasLost:
		what = gaveUp
	default:
		return nil
	}
	const remedy = "check mail_command in the config file, or that node's sendmail; its log has the details"
	return &contract.Problem{What: what, Remedy: remedy}
}

// run sends mail until ctx ends. It starts a goroutine for each try, and waits for them all.
func (o *outbox) run(ctx context.Context, commandInForce func() []string) {
	var tries sync.WaitGroup
	defer tries.Wait()
	slots := make(chan struct{}, maxSending)
	var lastCommand []string
	for o.awaitMail(ctx) {
		command := commandInForce()
		if !slices.Equal(command, lastCommand) {
			lastCommand = command
			o.retryNow() // The new command may take what the old one refused.
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		m := o.takeDue()
		if m == nil {
			<-slots
			wake.On(ctx, o.changed, checkDueEvery)
			continue
		}
		done := make(chan struct{})
		tries.Go(func() {
			o.try(ctx, command, m)
			<-slots
			close(done)
			wake.Nudge(o.changed)
		})
		wake.On(ctx, done, slowSend)
	}
}

// awaitMail returns once any mail waits, due or not. It returns false when ctx ends.
func (o *outbox) awaitMail(ctx context.Context) bool {
	for ctx.Err() == nil {
		o.mu.Lock()
		isEmpty := o.queue.bytes == 0
		o.mu.Unlock()
		if !isEmpty {
			return true
		}
		select {
		case <-o.changed:
		case <-ctx.Done():
		}
	}
	return false
}

func (o *outbox) takeDue() *mail {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.queue.take(time.Now())
}

// try gives a mail to the command once, and then keeps it or removes it.
func (o *outbox) try(ctx context.Context, command []string, m *mail) {
	text, failed := o.textOf(m)
	if failed == nil {
		failed = send(ctx, command, text)
	}
	if failed != nil && ctx.Err() != nil {
		return // The daemon is stopping, and leaves the mail for the next one.
	}
	o.mu.Lock()
	lastFailure := m.lastFailure
	kept := o.queue.finishTry(m, failed, time.Now())
	o.mu.Unlock()
	if !kept {
		o.discard(m)
	}
	if failed == nil {
		return
	}
	detail := daemonlog.Private(failed.detail)
	if !kept {
		o.log.Error("a mail was given up", "job", m.Job, "reason", failed.public, "error", detail)
		o.countLoss()
		return
	}
	if isNews := lastFailure == nil || *lastFailure != *failed; isNews {
		o.log.Warn("a mail was not sent, and will be tried again", "job", m.Job, "error", detail)
	}
}
