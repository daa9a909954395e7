package attend

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

const (
	// interruptWindow is how soon a second Ctrl-C must follow the first.
	interruptWindow = time.Second
	// interruptGrace is how long tasks have to act on a Ctrl-C before TERM follows.
	interruptGrace = 2 * time.Second
	// causeWait lets the nodes hear the real cause first, when srun's signal came from the end of its own job.
	causeWait = 250 * time.Millisecond
	// killTimeout is how long srun stays after it has had the step killed.
	killTimeout = 3 * time.Second
)

func (f *follower) signalled(sig unix.Signal) {
	switch {
	case isUserSignal(sig) || sig == unix.SIGINT && f.order.DisableStatus:
		f.session.Signal(int(sig))
	case sig == unix.SIGINT && !f.order.QuitOnInterrupt && f.step.Launcher == nil && !f.cancelled && time.Since(f.lastInterrupt) > interruptWindow:
		f.lastInterrupt = time.Now()
		f.reportStatus()
	default:
		f.escalate(sig)
	}
}

// escalate ends the step: in good order at the first signal, and by force at a later one.
func (f *follower) escalate(sig unix.Signal) {
	cause := f.cancellation("its srun got " + unix.SignalName(sig))
	if why := f.abandonment(interruption(sig)); why != "" && f.step.Launcher == nil {
		cause = &job.Cause{Kind: job.ByOwnerDeath, Detail: why}
	}
	stop := func() { f.end(f.session.Stop, cause) }
	switch {
	case f.cancelled && sig != unix.SIGINT && time.Since(f.lastInterrupt) < interruptWindow:
		return // One event can bring several signals, as when a terminal closes.
	case f.cancelled || sig == unix.SIGQUIT:
		f.say("forcing job termination")
		f.end(f.session.Kill, cause)
		f.after(killTimeout, func() {
			f.worst = f.worst.Worse(job.Exit{Signal: int(sig)})
			f.left = 0
		})
	case f.step.Launcher != nil: // mpirun is winding up, and its status will be the step's.
		f.session.Signal(int(sig))
	case sig == unix.SIGINT:
		f.say("sending Ctrl-C to StepId=%d.%s", f.job.ID, f.step.ID)
		f.session.Signal(int(sig))
		f.after(interruptGrace, stop)
	case f.order.New == nil && sig == unix.SIGTERM && f.step.Options.Terminal == nil:
		f.after(causeWait, stop)
	default:
		stop()
		if f.step.Options.Terminal != nil {
			f.session.Signal(int(unix.SIGHUP)) // An interactive shell ignores TERM.
		}
	}
	if !f.cancelled {
		f.firstSignal = interruption(sig)
		f.after(reportWait, func() { f.leaveWhenOver(sig) })
	}
	f.cancelled = true
	f.lastInterrupt = time.Now()
}

// leaveWhenOver keeps a stalled reader from holding an srun that was told to end.
func (f *follower) leaveWhenOver(sig unix.Signal) {
	for i := range f.nodes {
		if n := &f.nodes[i]; !n.done && len(n.exited) < len(f.step.Allocs[i].Ranks) {
			f.after(reportWait, func() { f.leaveWhenOver(sig) })
			return
		}
	}
	f.after(killTimeout, func() {
		f.worst = f.worst.Worse(job.Exit{Signal: int(sig)})
		f.left = 0
	})
}

func (f *follower) reportStatus() {
	var running, exited []int
	for i := range f.nodes {
		for _, rank := range f.step.Allocs[i].Ranks {
			if f.nodes[i].exited[rank] {
				exited = append(exited, rank)
			} else {
				running = append(running, rank)
			}
		}
	}
	f.session.SayAgain(f.line("interrupt (one more within 1 sec to abort)"))
	list := func(ranks []int, state string) {
		if len(ranks) > 0 {
			f.session.SayAgain(f.line("StepId=%d.%s %s: %s", f.job.ID, f.step.ID, nameTasks(ranks), state))
		}
	}
	list(running, "running")
	list(exited, "exited")
}

// reportFailures has Slurm's words, which people search their logs for.
func (f *follower) reportFailures(node int) {
	failed := f.nodes[node].failed
	for _, exit := range slices.SortedFunc(maps.Keys(failed), func(a, b job.Exit) int { return a.Status() - b.Status() }) {
		how := fmt.Sprintf("Exited with exit code %d", exit.Code)
		if exit.Signal != 0 {
			how = unix.Signal(exit.Signal).String()
			how = strings.ToUpper(how[:1]) + how[1:]
		}
		if exit.Signal != int(unix.SIGPIPE) { // As in a shell, that is the ordinary end of a pipeline.
			f.say("error: %s: %s: %s", f.step.Allocs[node].Node, nameTasks(failed[exit]), how)
		}
	}
	clear(failed)
}

func nameTasks(ranks []int) string {
	slices.Sort(ranks)
	if len(ranks) == 1 {
		return fmt.Sprintf("task %d", ranks[0])
	}
	return "tasks " + job.Spans(ranks)
}
