// Package launch runs jobs on this node, and knows nothing of the cluster.
//
// The daemon holds a [Client], which passes its orders to the supervisor: one
// process, started on demand, that is the parent of every task and outlives the
// daemon. The supervisor enforces limits by itself and keeps the node's record.
// A run's start is on disk before anything is forked, and a result before it is
// reported, so a run that the record does not know never ran here, for as long
// as [Client.JournalID] stays the same.
//
// A new run always goes to a supervisor of the daemon's own binary. After an
// upgrade, an older one goes on serving the runs that it has, and then exits.
//
// The daemon must keep reading [Client.Events], must expect to see an event again
// after either process restarts, and calls Forget once the cluster has a result.
package launch

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
)

// Config says where a node keeps its record, and whose it is.
type Config struct {
	Dir           string // Made if missing, and used for nothing else.
	Cluster, Node string
	Env           []string // NAME=VALUE for every task on this node, such as where its daemon listens.
	Log           *slog.Logger
	// LogLevel is the least severe level that a supervisor started by this client writes to its own log.
	LogLevel slog.Level
}

// Client is the daemon's handle on the node's jobs. Methods without a context
// never block, take effect in the order of their calls, and may be repeated.
// They keep their arguments, which must not be changed afterwards.
type Client struct {
	config    Config
	dir       directory
	openDir   *os.File
	id        *journalID
	current   *client   // It gets the new runs.
	clients   []*client // The current one and the retired ones. Neither list changes after Open.
	leftovers *leftovers
	backlog   *queue[contract.Event]
	events    chan contract.Event

	open    context.Context // It ends with Close or Shutdown.
	cancel  context.CancelFunc
	ending  sync.Once
	workers sync.WaitGroup

	mu     sync.Mutex
	gaps   []contract.UnenforcedLimit
	owners map[job.Run]*client // Of the runs that retired supervisors have.
}

// Events is the news of every run. It is closed by Close and Shutdown.
func (r *Client) Events() <-chan contract.Event { return r.events }

// Unenforced lists what this node cannot enforce.
func (r *Client) Unenforced() []contract.UnenforcedLimit {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.gaps
}

// StartRun sets up the job's share of this node. It has already run for elapsed.
// Once a run has been forgotten, this would start it anew.
func (r *Client) StartRun(j *job.Job, host contract.HostSettings, terms contract.RunControl, elapsed time.Duration) {
	r.send(command{
		Verb: startRun, Run: j.Run(), Job: j, Host: &host, Env: r.config.Env, Terms: terms,
		Moment: contract.BootClock() - elapsed,
	})
}

// StartStep starts a step's tasks on this node. The end of job.BatchStep ends the run.
// A run's Ended stands for any step that has had no StepEnded, such as one that came too late for it.
func (r *Client) StartStep(run job.Run, step *job.Step, p *job.Program) {
	r.send(command{Verb: startStep, Run: run, Step: step, Program: p})
}

// SetControl changes a run's time limit, suspends or resumes it, or stops it. A stop cannot be taken back.
func (r *Client) SetControl(run job.Run, terms contract.RunControl) {
	r.send(command{Verb: setTerms, Run: run, Terms: terms})
}

// StopStep ends a step with TERM and then KILL. One that was never started ends at once, and never will.
func (r *Client) StopStep(run job.Run, step job.StepID, cause *job.Cause) {
	r.send(command{Verb: stopStep, Run: run, StepID: step, Cause: cause})
}

// Signal sends a signal, unless its Serial shows it to be a repeat.
func (r *Client) Signal(run job.Run, s contract.Signal) {
	r.send(command{Verb: signalRun, Run: run, Signal: s})
}

// Renew sets the run's lease to end that long from now. If it does end, the run
// is killed by job.ByLease. Time that the machine spends asleep counts.
func (r *Client) Renew(run job.Run, remaining time.Duration) {
	r.send(command{Verb: renewLease, Run: run, Moment: max(1, contract.BootClock()+remaining)})
}

// ForgetStep drops the result of a step that has ended. The step still cannot start again.
func (r *Client) ForgetStep(run job.Run, step job.StepID) {
	r.send(command{Verb: forgetStep, Run: run, StepID: step})
}

// Forget drops a run's record. If it still runs, it is killed first, with no events.
func (r *Client) Forget(run job.Run) { r.send(command{Verb: forgetRun, Run: run}) }

// Live measures a run now.
func (r *Client) Live(ctx context.Context, run job.Run) (contract.LiveUsage, error) {
	answer, err := r.clientOf(run).ask(ctx, command{Verb: askLive, Run: run})
	return answer.Live, err
}

// Adopt moves a process into the run's job.ExternStep, which ends with the run.
func (r *Client) Adopt(ctx context.Context, run job.Run, pid int) error {
	_, err := r.clientOf(run).ask(ctx, command{Verb: askAdopt, Run: run, PID: pid})
	return err
}

// Attach connects to the streams of a step. It works from StartStep until the
// output has been drained, even if the step or its run was forgotten meanwhile.
func (r *Client) Attach(ctx context.Context, run job.Run, step job.StepID) (net.Conn, error) {
	conn, err := r.dialStep(ctx, greeting{Attach: &stepKey{run, step}})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (r *Client) dialStep(ctx context.Context, g greeting) (*net.UnixConn, error) {
	c, err := r.findStreams(ctx, *g.Attach)
	if err != nil {
		return nil, err
	}
	conn, err := c.dial()
	if err != nil {
		return nil, err
	}
	g.Format, g.Build = format, ownBuild()
	if err := wire.Write(conn, g); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// findStreams may ask every supervisor, since a step's streams outlast the record of whose run it was.
// The question queues behind StartStep, which a new connection would overtake.
func (r *Client) findStreams(ctx context.Context, key stepKey) (*client, error) {
	question := command{Verb: askStreams, Run: key.Run, StepID: key.Step}
	likeliest := r.clientOf(key.Run)
	_, refusal := likeliest.ask(ctx, question)
	if refusal == nil {
		return likeliest, nil
	}
	for _, c := range r.clients {
		if c == likeliest || c.isStuck() {
			continue
		}
		if _, err := c.ask(ctx, question); err == nil {
			return c, nil
		}
	}
	return nil, refusal
}

func (r *Client) clientOf(run job.Run) *client {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.owners[run]; c != nil {
		return c
	}
	return r.current
}

func (r *Client) send(c command) {
	r.clientOf(c.Run).commands.put(c)
	if c.Verb == forgetRun {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.owners, c.Run)
	}
}

// Close lets go of the node's jobs, which run on. With none running, it returns
// when the supervisor and its cgroups are gone.
func (r *Client) Close() error { return r.end(askBusy) }

// Shutdown kills every run and returns when nothing of them or the supervisor
// remains. On record they end by job.ByNodeLoss.
func (r *Client) Shutdown() error { return r.end(askShutdown) }

// end puts a last question to every supervisor, so that all commands before it have arrived.
func (r *Client) end(last verb) error {
	failures := make([]error, len(r.clients)+1)
	r.ending.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		exiting := make([]bool, len(r.clients))
		var asking sync.WaitGroup
		for i, c := range r.clients {
			asking.Go(func() { exiting[i], failures[i] = c.takeLeave(ctx, last) })
		}
		asking.Wait()
		r.cancel()
		r.workers.Wait()
		for i, c := range slices.Backward(r.clients) {
			if exiting[i] {
				failures[i] = c.awaitExit(ctx)
			}
		}
		failures[len(r.clients)] = r.openDir.Close()
	})
	return errors.Join(failures...)
}

// deliver keeps a slow reader of Events from holding up answers.
func (r *Client) deliver() {
	defer close(r.events)
	for {
		select {
		case <-r.backlog.ready:
		case <-r.open.Done():
			return
		}
		for _, e := range r.backlog.take() {
			if e.Ended != nil {
				wake.Nudge(r.leftovers.changed)
			}
			select {
			case r.events <- e:
			case <-r.open.Done():
				return
			}
		}
	}
}
