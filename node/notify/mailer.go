package notify

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/forward"
	"skerry/node/protocol"
	"skerry/node/report"
	"skerry/node/state"
)

const (
	// maxLetters bounds the mail whose text has yet to be written.
	maxLetters = 10_000
	// composeTimeout bounds the wait for the other records that a mail reports on.
	composeTimeout = 30 * time.Second
)

// Config is what a Mailer works with.
type Config struct {
	// SpoolDir is where mail waits. It is made when it is first needed.
	SpoolDir string
	// FileCommand is mail_command in this node's file. It applies until the node has the cluster's settings.
	FileCommand []string
	// ReadState calls a function with this node's copy of the state, under the state's lock.
	ReadState func(func(*state.State))
	IsLeader  func() bool
	Leader    *forward.Leader
	// Client reaches this node's own daemon, through which history is read.
	Client api.Client
	Now    func() time.Time
	Log    *slog.Logger
}

// Mailer sends the mail about jobs while its node leads, and afterwards whatever is left of that.
type Mailer struct {
	config  Config
	letters chan letter
	outbox  *outbox
	changes changeFilter // The state's lock guards it.
}

// NewMailer reads the mail that an earlier daemon left. It sends nothing until Run.
func NewMailer(config Config) *Mailer {
	return &Mailer{
		config:  config,
		letters: make(chan letter, maxLetters),
		outbox:  openOutbox(config.SpoolDir, config.Log),
	}
}

// Run sends mail until ctx ends, and waits for its goroutines.
func (m *Mailer) Run(ctx context.Context) {
	var stages sync.WaitGroup
	stages.Go(func() { m.watchTimeMarks(ctx) })
	stages.Go(func() { m.composeLetters(ctx) })
	stages.Go(func() { m.outbox.run(ctx, m.commandInForce) })
	stages.Wait()
}

// Note queues the mail that a change to a job calls for, if any. The caller holds the state's lock. It never blocks.
func (m *Mailer) Note(change state.Change, current *state.State) {
	if l, due := m.changes.letterFor(change, current); due {
		m.queueLetter(l, current.Settings.Cluster)
	}
}

// RetryNow ends the pauses of the mail that has failed.
func (m *Mailer) RetryNow() { m.outbox.retryNow() }

// Problem says what is wrong with mail, or is nil.
func (m *Mailer) Problem() *contract.Problem { return m.outbox.problem() }

func (m *Mailer) queueLetter(l letter, cluster string) {
	l.cluster = cluster
	select {
	case m.letters <- l:
	default:
		m.outbox.noteLoss(l.job.Label(), tooMuchMail)
	}
}

// composeLetters writes letters into the outbox. When ctx ends it writes those that are left, for the next daemon.
func (m *Mailer) composeLetters(ctx context.Context) {
	for ctx.Err() == nil || len(m.letters) > 0 {
		select {
		case <-ctx.Done():
		case l := <-m.letters:
			text := m.compose(ctx, l)
			m.outbox.add(message{Owner: l.job.User.UID, Job: l.job.Label(), Text: text, Queued: time.Now()})
		}
	}
}

// compose returns a letter's text. It makes do with the letter's own record if no leader gives the others.
func (m *Mailer) compose(ctx context.Context, l letter) string {
	ctx, cancel := context.WithTimeout(ctx, composeTimeout)
	defer cancel()
	about := api.JobList{Now: time.Now(), Cluster: l.cluster, Jobs: []*job.Job{l.job}}
	if l.wholeArray {
		asOwner := protocol.Call{User: l.job.User}
		array, err := forward.Ask(ctx, m.config.Leader, asOwner, api.Why, job.Ref{ID: l.job.Array.ID})
		if err == nil {
			about = array.JobList
		} else {
			m.config.Log.Warn("a mail about an array tells of one element only", "job", l.job.Label(), "error", err)
		}
	}
	var earlierRuns []*job.Job
	if l.event == report.MailEnded {
		earlierRuns, _ = api.EarlierRuns(ctx, m.config.Client, about.Jobs) // Without them, the mail gives no advice.
	}
	return report.Mail(l.event, about, earlierRuns)
}

// commandInForce is asked before each try, so that a reload also mends the mail that already waits.
func (m *Mailer) commandInForce() []string {
	command := m.config.FileCommand
	m.config.ReadState(func(current *state.State) {
		if current.Settings != nil {
			command = current.Settings.MailCommand
		}
	})
	return command
}
