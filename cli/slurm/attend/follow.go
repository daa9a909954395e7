package attend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/stepio"
)

const (
	// reportWait gathers the tasks that fail together into one line, and lets their last words come first.
	reportWait = 300 * time.Millisecond
	// blameWait is how long the failures of MPI ranks count as one event.
	blameWait = 50 * time.Millisecond
	// launchWait lets other nodes meet the same fault by themselves, so that the record has its code and not a kill.
	launchWait = 500 * time.Millisecond
)

// follower sees one step through. Only the goroutine in follow touches it.
type follower struct {
	*attendant
	order   *SrunOrder
	job     *job.Job
	step    *job.Step
	session *stepio.Session
	ctx     context.Context // Ends with follow.
	later   chan func()

	nodes   []nodeState
	left    int // Nodes that are not done.
	anyExit bool
	worst   job.Exit
	suspect *job.Cause // The MPI rank that failed first.
	verdict *job.Cause // Why srun ended the step, if it did.

	record        recordState
	cancelled     bool
	firstSignal   interruption // The one that cancelled it.
	lastInterrupt time.Time
}

type nodeState struct {
	done    bool
	exited  map[int]bool
	failed  map[job.Exit][]int // Ranks that have yet to be reported.
	refusal error
	absent  time.Time // Since when it has been out of reach, once the step's record has ended.
}

// follow returns when every node has had its say, or is known to be lost.
func (a *attendant) follow(o *SrunOrder, j *job.Job, step *job.Step) ending {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	f := &follower{attendant: a, order: o, job: j, step: step, ctx: ctx, later: make(chan func()), nodes: make([]nodeState, len(step.Allocs)), left: len(step.Allocs)}
	resized := make(chan os.Signal, 1)
	if step.Options.Terminal != nil {
		signal.Notify(resized, unix.SIGWINCH)
		if size := terminalSize(); size != nil && *size != *step.Options.Terminal { // It changed while the job waited.
			resized <- unix.SIGWINCH
		}
		defer a.makeRaw()()
	}
	var err error
	f.session, err = stepio.Connect(stepio.SessionConfig{Job: j, Step: step, Dial: f.dial, Shortcut: f.dialShortcut, Stdin: standardInput(), Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		f.end(f.session.Kill, &job.Cause{Kind: job.ByBadLaunch, Detail: err.Error(), Exit: &job.Exit{Code: 1}})
	}
	f.after(recordDelay, f.watchRecord)
	for f.left > 0 {
		select {
		case e := <-f.session.Events():
			f.handle(e)
		case sig := <-a.signals:
			f.signalled(sig.(unix.Signal))
		case <-resized:
			if size := terminalSize(); size != nil {
				f.session.Resize(*size)
			}
		case act := <-f.later:
			act()
		}
	}
	return f.conclude()
}

// post has the follower's goroutine act, unless it has finished.
func (f *follower) post(act func()) {
	select {
	case f.later <- act:
	case <-f.ctx.Done():
	}
}

func (f *follower) after(wait time.Duration, act func()) {
	time.AfterFunc(wait, func() { f.post(act) })
}

func (f *follower) say(format string, args ...any) { f.session.Say(f.line(format, args...)) }

func (f *follower) handle(e stepio.Event) {
	switch n := &f.nodes[e.Node]; {
	case n.done:
	case e.Exit != nil:
		f.taskExited(e.Node, *e.Exit)
	case e.Failure != nil:
		f.rankFailed(e.Failure)
	case e.Result != nil:
		f.nodeDone(e.Node, *e.Result)
	case e.Refusal != nil:
		n.refusal = e.Refusal
		f.refused(e.Node)
	}
}

func (f *follower) taskExited(node int, task stepio.TaskExit) {
	n := &f.nodes[node]
	options := &f.step.Options
	if n.exited == nil {
		n.exited = map[int]bool{}
		n.failed = map[job.Exit][]int{}
	}
	n.exited[task.Rank] = true
	if !f.anyExit && options.WaitAfterExit > 0 {
		f.after(options.WaitAfterExit, func() {
			f.end(f.session.Stop, f.cancellation(fmt.Sprintf("task %d exited %s ago, which is all that --wait allows", task.Rank, options.WaitAfterExit)))
		})
	}
	f.anyExit = true
	if task.Exit == (job.Exit{}) {
		return
	}
	if len(n.failed) == 0 {
		f.after(reportWait, func() { f.reportFailures(node) })
	}
	if v := f.verdict; v != nil && (f.suspect != nil || v.Kind == job.ByBadLaunch) && task.Exit.Signal == int(unix.SIGKILL) { // That was srun's own doing.
		return
	}
	n.failed[task.Exit] = append(n.failed[task.Exit], task.Rank)
	if options.KillOnBadExit && f.step.Tasks() > 1 && !f.cancelled {
		f.end(f.session.Stop, &job.Cause{
			Kind: job.ByTask, Node: f.step.Allocs[node].Node, Exit: &task.Exit,
			Detail: fmt.Sprintf("task %d ended with status %d, and --kill-on-bad-exit is set", task.Rank, task.Exit.Status()),
		})
	}
}

// rankFailed ends the step for the failure that came first. Ranks abort when a
// peer crashes, and that news can outrun the crash's own, so a crash is given a moment.
func (f *follower) rankFailed(cause *job.Cause) {
	crashed := func(c *job.Cause) bool {
		return c.Exit.Signal != 0 && c.Exit.Signal != int(unix.SIGABRT) && c.Exit.Signal != int(unix.SIGPIPE)
	}
	if f.suspect == nil {
		f.after(blameWait, func() { f.end(f.session.Kill, f.suspect) })
	}
	if f.suspect == nil || crashed(cause) && !crashed(f.suspect) {
		f.suspect = cause
	}
}

func (f *follower) nodeDone(node int, result job.StepResult) {
	f.nodes[node].done = true
	f.left--
	f.reportFailures(node)
	f.worst = f.worst.Worse(result.Exit)
	switch c := result.Cause; {
	case c == nil:
	case c.Kind == job.ByBadLaunch || c.Kind == job.ByNodeFault:
		if f.verdict == nil {
			f.verdict = &job.Cause{Kind: job.ByTask, Node: c.Node, Detail: "it could not start", Exit: &result.Exit}
			f.after(launchWait, func() { f.session.Kill(f.verdict) })
		}
	case c.Kind == job.ByMemory || lostWithNode(&result):
		f.worst = f.worst.Worse(job.Exit{Code: 1})
	}
}

// end stops the step on every node, and says why. The first cause stands.
func (f *follower) end(how func(*job.Cause), cause *job.Cause) {
	if f.verdict == nil {
		cause.Step, f.verdict = &f.step.ID, cause
		if f.step.Launcher == nil { // mpirun gives its own account.
			f.tell(cause)
		}
	}
	how(f.verdict)
}

// tell words a cause as the nodes do, so that it is printed once.
func (f *follower) tell(cause *job.Cause) { f.session.Say("skerry: " + cause.Sentence(f.job)) }

func (f *follower) cancellation(why string) *job.Cause {
	return &job.Cause{Kind: job.ByCancel, By: f.job.User.Name, ByUID: f.job.User.UID, Detail: why}
}

func (f *follower) conclude() ending {
	complete := false
	err := f.interruptibly(func(ctx context.Context) error {
		if f.cancelled { // Whoever reads the output may be the reason.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, time.Second)
			defer cancel()
		}
		complete = f.session.Close(ctx)
		return nil
	})
	lateSignal, _ := errors.AsType[interruption](err)
	end := ending{exit: f.worst, signal: cmp.Or(f.firstSignal, lateSignal)}
	if f.verdict != nil && f.verdict.Exit != nil {
		end.exit = *f.verdict.Exit
	}
	if !complete {
		end.exit = cmp.Or(end.exit, job.Exit{Code: 1})
	}
	return end
}
