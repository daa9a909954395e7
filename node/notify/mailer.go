package notify

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/forward"
	"skerry/node/protocol"
	"skerry/node/report"
	"skerry/node/state"
)

// checkSkippedEvery is how often the mailer looks whether an owner can be told of mail that was given up.
const checkSkippedEvery = 5 * time.Second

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
	Now       func() time.Time
	Log       *slog.Logger
}

// Mailer sends the mail about jobs while its node leads, and afterwards whatever is left of that.
type Mailer struct {
	config  Config
	letters letterQueues
	queued  chan struct{} // It wakes composeLetters.
	outbox  *outbox
	changes changeFilter // The state's lock guards it.
}

// NewMailer reads the mail that an earlier daemon left. It sends nothing until Run.
func NewMailer(config Config) *Mailer {
	return &Mailer{
		config:  config,
		letters: letterQueues{owners: map[uint32]*ownerLetters{}},
		queued:  make(chan struct{}, 1),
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
	if m.letters.add(l) {
		wake.Nudge(m.queued)
	} else {
		m.skip(l)
	}
}

// skip gives up a letter for which its owner has no room. Only the first of a flood is logged.
func (m *Mailer) skip(l letter) {
	m.outbox.countLoss()
	if isFirst := m.letters.skip(l); isFirst {
		m.config.Log.Error("too much of a user's mail is waiting, so more is given up",
			"user", l.job.User.Name, "job", l.job.Label())
	}
}

// composeLetters writes letters into the outbox, on a goroutine for each owner who has some. When ctx ends it writes
// those that are left, for the next daemon.
func (m *Mailer) composeLetters(ctx context.Context) {
	var composers sync.WaitGroup
	for running := true; running; {
		running = wake.On(ctx, m.queued, checkSkippedEvery)
		for _, uid := range m.letters.claim() {
			composers.Go(func() { m.composeFor(ctx, uid) })
		}
		m.tellOfSkipped(m.outbox.isHalfEmpty)
	}
	composers.Wait()
	m.tellOfSkipped(func(uint32) bool { return true })
}

func (m *Mailer) composeFor(ctx context.Context, uid uint32) {
	for {
		l, found := m.letters.next(uid)
		switch {
		case !found:
			return
		case m.outbox.hasRoom(uid):
			m.outbox.add(newMessage(l.job, m.compose(ctx, l)))
		default:
			m.skip(l)
		}
	}
}

// tellOfSkipped sends one mail in place of all that an owner has missed. Until isDue, their flood may still last.
func (m *Mailer) tellOfSkipped(isDue func(uid uint32) bool) {
	for _, skipped := range m.letters.takeSkipped(isDue) {
		m.outbox.add(newMessage(skipped.Last, skipped.Mail()))
	}
}

func newMessage(about *job.Job, text string) message {
	return message{Owner: about.User.UID, Job: about.Label(), Text: text, Queued: time.Now()}
}

// compose returns a letter's text. It makes do with the letter's own record if no leader gives the others.
// It asks as the job's owner, so that the work counts as theirs at the leader.
func (m *Mailer) compose(ctx context.Context, l letter) string {
	asOwner := protocol.Call{User: l.job.User}
	about := subjectOf(l)
	if l.wholeArray {
		array := new(report.Subject)
		err := forward.AskInPages(ctx, m.config.Leader, asOwner, api.Why, job.Ref{ID: l.job.Array.ID}, array.AddPage)
		if err == nil {
			about = array
		} else {
			m.config.Log.Warn("a mail about an array tells of one element only", "job", l.job.Label(), "error", err)
		}
	}
	if filter, needed := about.EarlierRuns(); needed && l.event == report.MailEnded {
		// If this fails, the mail gives no advice.
		_ = forward.AskInPages(ctx, m.config.Leader, asOwner, api.History, filter, func(page api.HistoryPage) error {
			about.AddEarlierRuns(page.JobList)
			return nil
		})
	}
	return about.Mail(l.event)
}

// subjectOf is the letter's own record alone.
func subjectOf(l letter) *report.Subject {
	subject := new(report.Subject)
	alone := api.JobList{Now: time.Now(), Cluster: l.cluster, Jobs: []*job.Job{l.job}}
	_ = subject.AddPage(api.Explained{JobList: alone}) // It never fails.
	return subject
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
