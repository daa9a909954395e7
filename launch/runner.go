// Package launch runs jobs on this node, and knows nothing of the cluster.
//
// The daemon holds a [Runner], which passes its orders to the supervisor: one
// process, started on demand, that is the parent of every task and outlives the
// daemon. The supervisor enforces limits by itself and keeps the node's record.
// A run's start is on disk before anything is forked, and a result before it is
// reported, so a run that the record does not know never ran here.
//
// The daemon must keep reading [Runner.Events], must expect to see an event again
// after either process restarts, and calls Forget once the cluster has a result.
package launch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"skerry/job"
	"skerry/job/wire"
)

// Config says where a node keeps its record, and whose it is.
type Config struct {
	Dir           string // Made if missing, and used for nothing else.
	Cluster, Node string
	Env           []string // NAME=VALUE for every task on this node, such as where its daemon listens.
	Log           *slog.Logger
}

// Runner is the daemon's handle on the node's jobs. Methods without a context
// never block, take effect in the order of their calls, and may be repeated.
// They keep their arguments, which must not be changed afterwards.
type Runner struct {
	config   Config
	dir      *os.File
	commands *queue[command]
	backlog  *queue[Event]
	events   chan Event

	closing   chan struct{}
	closeOnce sync.Once
	workers   sync.WaitGroup

	mu           sync.Mutex
	gaps         []Gap
	troubles     []Trouble
	questions    map[uint64]chan report
	lastQuestion uint64
}

// Open takes charge of the node's runs and lists those on record. Their events
// are replayed. A run whose supervisor is gone is killed, and then ends by job.ByNodeLoss.
func Open(c Config) (*Runner, []Held, error) {
	if c.Log == nil {
		c.Log = slog.Default()
	}
	var err error
	if c.Dir, err = filepath.Abs(c.Dir); err != nil {
		return nil, nil, err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, nil, err
	}
	dir, err := os.Open(c.Dir)
	if err != nil {
		return nil, nil, err
	}
	r := &Runner{
		config: c, dir: dir, commands: newQueue[command](), backlog: newQueue[Event](), events: make(chan Event, 256),
		closing: make(chan struct{}), questions: map[uint64]chan report{},
	}
	first, err := r.connect()
	if err != nil {
		return nil, nil, errors.Join(err, dir.Close())
	}
	r.workers.Go(func() { r.converse(first) })
	r.workers.Go(r.deliver)
	return r, first.Held, nil
}

// Events is the news of every run. It is closed by Close and Shutdown.
func (r *Runner) Events() <-chan Event { return r.events }

// Gaps lists what this node cannot enforce.
func (r *Runner) Gaps() []Gap {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.gaps
}

// StartRun sets up the job's share of this node. It has already run for elapsed.
// Once a run has been forgotten, this would start it anew.
func (r *Runner) StartRun(j *job.Job, host Host, terms Terms, elapsed time.Duration) {
	r.commands.put(command{Verb: startRun, Run: j.Run(), Job: j, Host: &host, Env: r.config.Env, Terms: terms, Moment: BootClock() - elapsed})
}

// StartStep starts a step's tasks on this node. The end of job.BatchStep ends the run.
// A run's Ended stands for any step that has had no StepEnded, such as one that came too late for it.
func (r *Runner) StartStep(run job.Run, step *job.Step, p *job.Program) {
	r.commands.put(command{Verb: startStep, Run: run, Step: step, Program: p})
}

// SetTerms changes a run's time limit, suspends or resumes it, or stops it. A stop cannot be taken back.
func (r *Runner) SetTerms(run job.Run, terms Terms) {
	r.commands.put(command{Verb: setTerms, Run: run, Terms: terms})
}

// StopStep ends a step with TERM and then KILL. One that was never started ends at once, and never will.
func (r *Runner) StopStep(run job.Run, step job.StepID, cause *job.Cause) {
	r.commands.put(command{Verb: stopStep, Run: run, StepID: step, Cause: cause})
}

// Signal sends a signal, once for each call.
func (r *Runner) Signal(run job.Run, s Signal) {
	r.commands.put(command{Verb: signalRun, Run: run, Signal: s})
}

// Renew sets the run's lease to end that long from now. If it does end, the run
// is killed by job.ByLease. Time that the machine spends asleep counts.
func (r *Runner) Renew(run job.Run, remaining time.Duration) {
	r.commands.put(command{Verb: renewLease, Run: run, Moment: max(1, BootClock()+remaining)})
}

// ForgetStep drops the result of a step that has ended. The step still cannot start again.
func (r *Runner) ForgetStep(run job.Run, step job.StepID) {
	r.commands.put(command{Verb: forgetStep, Run: run, StepID: step})
}

// Forget drops a run's record. If it still runs, it is killed first, with no events.
func (r *Runner) Forget(run job.Run) { r.commands.put(command{Verb: forgetRun, Run: run}) }

// Live measures a run now.
func (r *Runner) Live(ctx context.Context, run job.Run) (Live, error) {
	answer, err := r.ask(ctx, command{Verb: askLive, Run: run})
	return answer.Live, err
}

// Adopt moves a process into the run's job.ExternStep, which ends with the run.
func (r *Runner) Adopt(ctx context.Context, run job.Run, pid int) error {
	_, err := r.ask(ctx, command{Verb: askAdopt, Run: run, PID: pid})
	return err
}

// Attach connects to the streams of a step. It works from StartStep until the
// output has been drained, even if the step or its run was forgotten meanwhile.
func (r *Runner) Attach(ctx context.Context, run job.Run, step job.StepID) (net.Conn, error) {
	// The question queues behind StartStep, which a new connection would overtake.
	if _, err := r.ask(ctx, command{Verb: askStreams, Run: run, StepID: step}); err != nil {
		return nil, err
	}
	conn, err := r.dialStep(greeting{Attach: &stepKey{run, step}})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (r *Runner) dialStep(g greeting) (*net.UnixConn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: r.socketPath()})
	if err != nil {
		return nil, fmt.Errorf("reaching the supervisor: %w", err)
	}
	g.Format = format
	if err := wire.Write(conn, g); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Close lets go of the node's jobs, which run on. With none running, it returns
// when the supervisor and its cgroups are gone.
func (r *Runner) Close() error { return r.end(askBusy) }

// Shutdown kills every run and returns when nothing of them or the supervisor
// remains. On record they end by job.ByNodeLoss.
func (r *Runner) Shutdown() error { return r.end(askShutdown) }

func (r *Runner) end(last verb) (err error) {
	r.closeOnce.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		answer, errAsk := r.ask(ctx, command{Verb: last})
		close(r.closing)
		r.workers.Wait()
		if last == askShutdown || errAsk == nil && !answer.Busy { // One that shuts down may exit before it answers.
			errAsk = r.awaitExit(ctx)
		}
		err = errors.Join(errAsk, r.dir.Close())
	})
	return err
}

var errClosed = errors.New("the node is shutting down")

func (r *Runner) ask(ctx context.Context, c command) (report, error) {
	answers := make(chan report, 1)
	r.mu.Lock()
	r.lastQuestion++
	c.Question = r.lastQuestion
	r.questions[c.Question] = answers
	r.mu.Unlock()
	defer r.answer(report{Question: c.Question})
	r.commands.put(c)
	select {
	case answer := <-answers:
		if answer.Error != "" {
			return answer, errors.New(answer.Error)
		}
		return answer, nil
	case <-ctx.Done():
		return report{}, fmt.Errorf("waiting for the supervisor: %w", ctx.Err())
	case <-r.closing:
		return report{}, errClosed
	}
}

func (r *Runner) answer(a report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if answers := r.questions[a.Question]; answers != nil {
		delete(r.questions, a.Question)
		answers <- a
	}
}

// deliver keeps a slow reader of Events from holding up answers.
func (r *Runner) deliver() {
	defer close(r.events)
	for {
		select {
		case <-r.backlog.ready:
		case <-r.closing:
			return
		}
		for _, e := range r.backlog.take() {
			select {
			case r.events <- e:
			case <-r.closing:
				return
			}
		}
	}
}
