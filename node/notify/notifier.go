package notify

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/forward"
	"skerry/node/report"
	"skerry/node/state"
)

// checkEvery is how often the notifier looks at time limits, at its problems, and whether its node has come to lead.
const checkEvery = 2 * time.Second

// Config is what a Notifier works with.
type Config struct {
	// ReadState calls a function with this node's copy of the state, under the state's lock.
	ReadState func(func(*state.State))
	// Leads reports whether this node leads, and HasLeader whether it knows any node that does.
	Leads     func() bool
	HasLeader func() bool
	// Commit puts an update through the log, and reports whether it has been applied.
	Commit func(context.Context, *state.OutboxUpdate) bool
	// Leader is asked for the jobs that the state does not have.
	Leader *forward.Leader
	// ErrorTail reads the end of a job's error file.
	ErrorTail func(context.Context, *job.Job) api.Tail
	// ReadStatus returns what `skerry status` shows to any user.
	ReadStatus func(context.Context) (report.Status, error)
	Now        func() time.Time
	Log        *slog.Logger
}

// Notifier sends the messages about jobs and problems while its node leads.
type Notifier struct {
	config Config
	// replicated is the state's outbox, and inMemory the one that stands in for it while the log is of format 1.
	replicated *outbox
	inMemory   *outbox
	mail       *mailGate
	webhooks   *poster

	queued   chan struct{} // It wakes dispatch.
	retries  atomic.Uint64 // It counts the calls of RetryNow.
	problems atomic.Pointer[[]contract.Problem]
}

// New returns a Notifier that sends nothing until Run.
func New(config Config) *Notifier {
	return &Notifier{
		config:     config,
		replicated: &outbox{config: &config},
		inMemory:   &outbox{config: &config, own: new(state.Outbox)},
		mail:       newMailGate(),
		webhooks:   newPoster(),
		queued:     make(chan struct{}, 1),
	}
}

// Run sends messages until ctx ends, and waits for its goroutines.
func (n *Notifier) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { n.dispatch(ctx) })
	workers.Go(func() { n.watchProblems(ctx) })

	var marks timeMarks
	for wake.After(ctx, checkEvery) {
		n.checkTimeMarks(ctx, &marks)
		n.checkProblems()
		wake.Nudge(n.queued)
	}
}

// Note takes a committed change to a job while this node leads. The caller holds the state's lock. It never blocks.
func (n *Notifier) Note(change state.Change) {
	if change.Notice == nil {
		return
	}
	if !change.NoticeKept {
		n.inMemory.own.Update(&state.OutboxUpdate{Added: []state.Notice{*change.Notice}}, change.Notice.At)
	}
	wake.Nudge(n.queued)
}

// RetryNow ends the pauses of the messages that have failed.
func (n *Notifier) RetryNow() {
	n.retries.Add(1)
	wake.Nudge(n.queued)
}

// senderID names one queue of one outbox.
type senderID struct {
	outbox *outbox
	queue  state.QueueID
}

// dispatch keeps a sender running for each queue that has notices, until ctx ends.
func (n *Notifier) dispatch(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	senders := map[senderID]*sender{}
	for {
		select {
		case <-n.queued:
		case <-ctx.Done():
			return
		}
		for id, s := range senders {
			if s.finished.Load() {
				delete(senders, id)
			}
			wake.Nudge(s.changed)
		}
		for _, box := range []*outbox{n.inMemory, n.replicated} {
			for _, queue := range box.contents().Queues {
				id := senderID{box, queue.ID}
				if senders[id] != nil {
					continue
				}
				s := newSender(n, box, queue.ID)
				senders[id] = s
				running.Go(func() {
					s.run(ctx)
					s.finished.Store(true)
					wake.Nudge(n.queued) // A notice may have come just as it finished.
				})
			}
		}
	}
}

// settings returns those in force. There are some once there is a notice.
func (n *Notifier) settings() (settings *config.Settings) {
	n.config.ReadState(func(current *state.State) { settings = current.Settings })
	return settings
}
