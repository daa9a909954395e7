package notify

import (
	"context"
	"sync/atomic"
	"time"

	"skerry/internal/wake"
	"skerry/node/config"
	"skerry/node/daemonlog"
	"skerry/node/state"
)

// failuresUntilShown is how many tries in a row must fail before `skerry why` and `skerry status` tell of it.
const failuresUntilShown = 2

// failure is why a message was not sent.
type failure struct {
	// public is for every user to read. It names neither the mail command nor its output, which may hold a password.
	public string
	// detail is for the log, and has both. A post has none.
	detail string
	// retryAfter is the pause that a server has asked for.
	retryAfter time.Duration
}

// sender sends the notices of one queue, one at a time. Only its own goroutine uses it, but for changed and finished.
type sender struct {
	notifier *Notifier
	outbox   *outbox
	queue    state.QueueID
	changed  chan struct{} // It tells of new notices.
	finished atomic.Bool

	pauses pauses
	// The pauses end when either of these changes, since a reload may have mended what failed.
	settings *config.Settings
	retries  uint64
	// text is that of the notice with the number textOf, which is kept for its next try.
	text   []byte
	textOf uint64
}

func newSender(notifier *Notifier, box *outbox, queue state.QueueID) *sender {
	return &sender{
		notifier: notifier,
		outbox:   box,
		queue:    queue,
		changed:  make(chan struct{}, 1),
		pauses:   newPauses(queue),
	}
}

// run returns when the queue is empty, the node no longer leads or ctx ends.
func (s *sender) run(ctx context.Context) {
	for ctx.Err() == nil {
		waiting := s.outbox.waiting(s.queue)
		if len(waiting) == 0 {
			return
		}
		s.followReloads()
		notice, wait := s.pauses.next(waiting, time.Now())
		if notice == nil {
			wake.On(ctx, s.changed, wait)
			continue
		}
		failed := s.try(ctx, notice)
		switch {
		case failed == nil:
			s.pauses.sent(notice)
			s.outbox.update(ctx, &state.OutboxUpdate{Queue: s.queue, Sent: []uint64{notice.Number}})
		case ctx.Err() == nil:
			s.noteFailure(ctx, notice, waiting, failed)
		}
		if s.queue.Posts {
			wake.After(ctx, postGap) // It comes after the last post too, so that the next sender keeps the pace.
		}
	}
}

func (s *sender) followReloads() {
	settings := s.notifier.settings()
	retries := s.notifier.retries.Load()
	if settings != s.settings || retries != s.retries {
		s.pauses.end()
	}
	s.settings = settings
	s.retries = retries
}

// try sends a notice once.
func (s *sender) try(ctx context.Context, notice *state.Notice) *failure {
	if !s.queue.Posts {
		// Many a cluster has no sendmail, and should not write its mail again and again for nothing.
		if failed := checkCommand(s.settings.MailCommand); failed != nil {
			return failed
		}
	}
	if s.textOf != notice.Number {
		text, err := s.notifier.compose(ctx, notice)
		if err != nil {
			return &failure{public: "the job's record cannot be read", detail: err.Error()}
		}
		s.text = text
		s.textOf = notice.Number
	}
	if s.queue.Problems {
		return s.notifier.webhooks.postToAdmins(ctx, s.settings, s.text)
	}
	if s.queue.Posts {
		return s.notifier.webhooks.post(ctx, s.notifier.settings, notice.Address, s.text)
	}
	return s.notifier.mail.send(ctx, s.settings.MailCommand, string(s.text))
}

// noteFailure has a notice pause, or gives it up. Only news is committed and logged, and not each try.
func (s *sender) noteFailure(ctx context.Context, notice *state.Notice, waiting []*state.Notice, failed *failure) {
	noun := nounOf(s.queue)
	log := s.notifier.config.Log.With("job", notice.Label, "user", notice.User.Name, "reason", failed.public)
	if s.queue.Problems {
		log = s.notifier.config.Log.With("to", "admin_webhook", "reason", failed.public)
	}
	detail := daemonlog.Private(failed.detail)
	update := &state.OutboxUpdate{Queue: s.queue, Failure: failed.public}

	failures := s.pauses.failed(notice, failed.retryAfter, time.Now())
	update.GivenUp = s.pauses.expire(notice, waiting, s.notifier.config.Now())
	if len(update.GivenUp) > 0 {
		log.Error("a "+noun+" was given up", "count", len(update.GivenUp), "error", detail)
		s.outbox.update(ctx, update)
		return
	}
	isNews := failures >= failuresUntilShown && notice.Failure != failed.public
	if failures == 1 || isNews && notice.Failure != "" {
		log.Warn("a "+noun+" was not sent, and will be tried again", "error", detail)
	}
	if isNews {
		update.Failed = []uint64{notice.Number}
		s.outbox.update(ctx, update)
	}
}

func nounOf(queue state.QueueID) string {
	if queue.Posts {
		return "post"
	}
	return "mail"
}
