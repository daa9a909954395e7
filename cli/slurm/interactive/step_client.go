package interactive

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/stepio"
)

// cancelledFlushTimeout bounds the wait for the last output of a step that srun was told to end.
const cancelledFlushTimeout = time.Second

// stepClient sees one step through, from when it is created until every node has reported its end.
//
// Only the goroutine in followStep touches the fields that change. Timers and other goroutines use post.
type stepClient struct {
	*jobClient
	options *SrunOptions
	job     *job.Job
	step    *job.Step
	streams *stepio.Client  // It has a connection to each of the step's nodes.
	ctx     context.Context // It ends when followStep returns.
	posted  chan func()

	nodes       []nodeProgress // They are in the order of step.Allocs.
	nodesLeft   int            // The loop runs while this is above zero.
	anyTaskDone bool
	worstExit   job.Exit
	// firstMPIFailure is the failure of an MPI rank that is taken to have caused those of the others.
	firstMPIFailure *job.Cause
	// endCause is why srun ended the step, or nil if it did not.
	endCause *job.Cause

	leader leaderWatch

	// cancelSignal is the first signal that told srun to end the step, or zero.
	cancelSignal unix.Signal
	// lastSignalAt is when srun last acted on a signal itself, as opposed to passing it on.
	lastSignalAt time.Time
}

// nodeProgress is what srun knows of the step's tasks on one node.
type nodeProgress struct {
	done        bool // The node has reported its result, or srun has given up on it.
	exitedRanks map[int]bool
	// unreportedFailures has the ranks that failed and that the user has yet to be told of, by how they exited.
	unreportedFailures map[job.Exit][]int
	// refusal is the error with which the node last turned srun's connection away.
	refusal error
	// unreachableSince is zero unless the step has ended at the leader and srun has no connection to the node.
	unreachableSince time.Time
}

// ownStreams is where a step's streams end in this process.
type ownStreams struct {
	stdin          io.Reader
	stdout, stderr *os.File
}

// followStep connects to the step's nodes, and returns when each has reported its result or is known to be lost.
func (c *jobClient) followStep(options *SrunOptions, j *job.Job, step *job.Step, own ownStreams) stepOutcome {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s := &stepClient{
		jobClient: c,
		options:   options,
		job:       j,
		step:      step,
		ctx:       ctx,
		posted:    make(chan func()),
		nodes:     make([]nodeProgress, len(step.Allocs)),
		nodesLeft: len(step.Allocs),
	}
	resized := make(chan os.Signal, 1)
	if s.hasTerminal() {
		signal.Notify(resized, unix.SIGWINCH)
		if size := terminalSize(); size != nil && *size != *step.Options.Terminal {
			resized <- unix.SIGWINCH // The window changed while the step waited.
		}
		restoreTerminal := c.makeTerminalRaw()
		defer restoreTerminal()
	}
	s.connect(own)
	s.after(leaderWatchDelay, s.watchLeader)
	s.loop(resized)
	return s.finish()
}

func (s *stepClient) hasTerminal() bool { return s.step.Options.Terminal != nil }

// isMpirunHelper reports whether an mpirun started this srun. That mpirun then speaks to the user itself.
func (s *stepClient) isMpirunHelper() bool { return s.step.Launcher != nil }

func (s *stepClient) isCancelled() bool { return s.cancelSignal != 0 }

// connect starts the streams. If that fails, they still connect, so that the nodes can be told to kill the step.
func (s *stepClient) connect(own ownStreams) {
	var err error
	s.streams, err = stepio.Connect(stepio.ClientConfig{
		Job:        s.job,
		Step:       s.step,
		Dial:       s.dialThroughDaemons,
		DialDirect: s.dialDirect,
		Stdin:      own.stdin,
		Stdout:     own.stdout,
		Stderr:     own.stderr,
	})
	if err != nil {
		s.killStep(&job.Cause{Kind: job.ByBadLaunch, Detail: err.Error(), Exit: &job.Exit{Code: 1}})
	}
}

func (s *stepClient) loop(resized <-chan os.Signal) {
	for s.nodesLeft > 0 {
		select {
		case event := <-s.streams.Updates():
			s.handleEvent(event)
		case sig := <-s.signals:
			s.handleSignal(sig.(unix.Signal))
		case <-resized:
			if size := terminalSize(); size != nil {
				s.streams.Resize(*size)
			}
		case run := <-s.posted:
			run()
		}
	}
}

// post has the loop run a function, unless the step is over. It must not be called from the loop itself.
func (s *stepClient) post(run func()) {
	select {
	case s.posted <- run:
	case <-s.ctx.Done():
	}
}

// after has the loop run a function after a delay, unless the step is over by then.
func (s *stepClient) after(delay time.Duration, run func()) {
	time.AfterFunc(delay, func() { s.post(run) })
}

// print writes a message of srun's own, in its place among the tasks' output.
func (s *stepClient) print(format string, args ...any) {
	s.streams.PrintOnce(s.message(format, args...))
}

// printCause words a cause exactly as the nodes do, so that the streams print it only once.
func (s *stepClient) printCause(cause *job.Cause) {
	s.streams.PrintOnce("skerry: " + cause.Sentence(s.job))
}

// stopStep ends the step on every node, and gives its tasks time to exit.
func (s *stepClient) stopStep(cause *job.Cause) {
	s.setEndCause(cause)
	s.streams.Stop(s.endCause)
}

// killStep ends the step on every node at once.
func (s *stepClient) killStep(cause *job.Cause) {
	s.setEndCause(cause)
	s.streams.Kill(s.endCause)
}

// setEndCause keeps and prints why srun ends the step. The first cause stands.
func (s *stepClient) setEndCause(cause *job.Cause) {
	if s.endCause != nil {
		return
	}
	cause.Step = &s.step.ID
	s.endCause = cause
	if !s.isMpirunHelper() {
		s.printCause(cause)
	}
}

// cancelledByOwner is the cause for a step that ends because its user asked for that.
func (s *stepClient) cancelledByOwner(detail string) *job.Cause {
	return &job.Cause{Kind: job.ByCancel, By: s.job.User.Name, ByUID: s.job.User.UID, Detail: detail}
}

// finish writes out the last of the output, and works out how the step ended.
func (s *stepClient) finish() stepOutcome {
	outputComplete := false
	err := s.interruptibly(func(ctx context.Context) error {
		if s.isCancelled() { // A reader that has stalled may be the very reason for the signal.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, cancelledFlushTimeout)
			defer cancel()
		}
		outputComplete = s.streams.Close(ctx)
		return nil
	})
	outcome := stepOutcome{exit: s.worstExit, signal: cmp.Or(s.cancelSignal, interruptingSignal(err))}
	if s.endCause != nil && s.endCause.Exit != nil {
		outcome.exit = *s.endCause.Exit
	}
	if !outputComplete {
		outcome.exit = asFailure(outcome.exit)
	}
	return outcome
}

// asFailure turns a success into status 1, and leaves a failure as it is.
func asFailure(exit job.Exit) job.Exit { return cmp.Or(exit, job.Exit{Code: 1}) }
