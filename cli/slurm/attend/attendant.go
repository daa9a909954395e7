package attend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/node/api"
)

// queueTimeout is how long a job may wait before the user is told.
const queueTimeout = 300 * time.Millisecond

// attendant is what srun and salloc have in common.
type attendant struct {
	Manner
	name    string
	client  api.Client // Patient once there is a job.
	signals chan os.Signal
}

func newAttendant(name string, m Manner) *attendant {
	runtime.GOMAXPROCS(1) // It only passes messages on, which is cheapest within one thread.
	a := &attendant{Manner: m, name: name, client: api.Local(), signals: make(chan os.Signal, 16)}
	var told sync.Once // A step may have a call under way for each of its nodes.
	a.client.Waiting = func(why string) { told.Do(func() { a.inform("%s", why) }) }
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) { // As under nohup.
			signal.Notify(a.signals, sig)
		}
	}
	// A closed stdout is then an error to handle, and not a death that leaves the job behind.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return a
}

func (a *attendant) line(format string, args ...any) string {
	return a.name + ": " + job.Printable(fmt.Sprintf(format, args...))
}

func (a *attendant) inform(format string, args ...any) {
	if !a.Quiet {
		fmt.Fprintln(os.Stderr, a.line(format, args...))
	}
}

// fail reports an error, and returns the exit status for it.
func (a *attendant) fail(err error) int {
	if sig, ok := errors.AsType[interruption](err); ok {
		return job.Exit{Signal: int(sig)}.Status()
	}
	fmt.Fprintln(os.Stderr, a.line("error: %v", err))
	return 1
}

// interruption is a signal that ended a wait.
type interruption unix.Signal

func (i interruption) Error() string { return "interrupted by " + unix.SignalName(unix.Signal(i)) }

func isUserSignal(sig os.Signal) bool { return sig == unix.SIGUSR1 || sig == unix.SIGUSR2 }

// interruptibly runs f with a context that a signal ends. USR1 and USR2 are for tasks, and there are none.
func (a *attendant) interruptibly(f func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	done := make(chan error, 1)
	go func() { done <- f(ctx) }()
	for {
		select {
		case err := <-done:
			return cmp.Or(context.Cause(ctx), err)
		case sig := <-a.signals:
			if !isUserSignal(sig) {
				cancel(interruption(sig.(unix.Signal)))
			}
		}
	}
}

// allocation is a job of the command's own.
type allocation struct {
	*job.Job
	cluster string
	waited  bool
}

var errBusy = errors.New("Unable to allocate resources: Requested nodes are busy")

// allocate submits a job and waits for it to start. It leaves no job behind when it fails.
func (a *attendant) allocate(submission api.Submission, refusal string) (got allocation, err error) {
	var id job.ID
	err = a.interruptibly(func(ctx context.Context) error {
		submitted, err := api.Submit.Do(ctx, a.client, submission)
		if err != nil {
			return fmt.Errorf("%s: %w", refusal, err)
		}
		id = submitted.ID
		a.client.RetryForever = true
		got = (allocation{Job: submitted.Started, cluster: submitted.Cluster})
		if got.Job == nil {
			got, err = a.awaitStart(ctx, id)
		}
		return err
	})
	if err != nil && id != 0 {
		a.cancel(id, err)
		if errors.As(err, new(interruption)) {
			a.inform("Job allocation %d has been revoked", id)
		}
	}
	return got, err
}

func (a *attendant) awaitStart(ctx context.Context, id job.ID) (got allocation, err error) {
	for patience := cmp.Or(a.Immediate, queueTimeout); ; patience = 0 {
		list, err := api.Await.Do(ctx, a.client, api.Awaited{Job: id, Until: api.Started, Timeout: patience})
		if err != nil {
			return got, err
		}
		got.Job = list.Jobs[0]
		got.cluster = list.Cluster
		switch {
		case got.State == job.Running || got.State == job.Suspended:
			if got.waited {
				a.inform("job %d has been allocated resources", id)
			}
			return got, nil
		case got.State != job.Pending:
			return got, fmt.Errorf("Job allocation %d has been revoked. %s", id, endOf(got.Job))
		case a.Immediate > 0:
			return got, errBusy
		case !got.waited:
			got.waited = true
			if a.name == "salloc" {
				a.inform("Pending job allocation %d", id)
			}
			a.inform("job %d queued and waiting for resources", id)
		}
	}
}

// endOf says why a job is over.
func endOf(j *job.Job) string {
	if j.Cause != nil {
		return j.Cause.Sentence(j)
	}
	return fmt.Sprintf("It is %s.", cmp.Or(j.Outcome, j.State))
}

// cancel is brief, and may fail: the job ends anyway when its owner exits. The reason goes on the job's record.
func (a *attendant) cancel(id job.ID, reason error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	cancellation := api.Cancellation{Filter: api.JobFilter{Refs: []job.Ref{{ID: id}}}, Abandoned: a.abandonment(reason)}
	if _, err := api.Cancel.Do(ctx, a.client, cancellation); err != nil {
		a.fail(fmt.Errorf("job %d could not be cancelled: %w", id, err))
	}
}

// release waits for a leader if it must, or the job would go on record as abandoned.
func (a *attendant) release(id job.ID, exit job.Exit) {
	err := a.interruptibly(func(ctx context.Context) error {
		_, err := api.Release.Do(ctx, a.client, api.Released{Job: id, Exit: exit})
		return err
	})
	if err != nil && !api.Is(err, api.UnknownJob) {
		a.fail(fmt.Errorf("job %d could not be released: %w", id, err))
	}
}
