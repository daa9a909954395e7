package interactive

import (
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// This file has what srun does with the signals that it gets while its step runs.

const (
	// interruptWindow is how soon a second Ctrl-C must follow the first.
	interruptWindow = time.Second
	// interruptGrace is how long tasks have to act on a Ctrl-C before TERM follows.
	interruptGrace = 2 * time.Second
	// jobEndDelay lets the nodes hear the real cause first, when srun's signal came from the end of its own job.
	jobEndDelay = 250 * time.Millisecond
	// exitPollInterval is how often an srun that was told to end looks whether all its tasks have exited.
	exitPollInterval = 300 * time.Millisecond
	// leaveTimeout is how long srun still waits for its nodes once the tasks have exited or been killed.
	leaveTimeout = 3 * time.Second
)

func (s *stepClient) handleSignal(sig unix.Signal) {
	isCtrlC := sig == unix.SIGINT
	switch {
	case isUserSignal(sig):
		s.streams.Signal(int(sig))
	case isCtrlC && s.isFirstOfTwoCtrlCs():
		s.lastSignalAt = time.Now()
		if s.options.DisableStatus {
			s.streams.Signal(int(sig))
		} else {
			s.printTaskStatus()
		}
	default:
		s.handleEndingSignal(sig)
	}
}

// isFirstOfTwoCtrlCs reports whether a Ctrl-C now would be the first of the two that it takes to end a step.
func (s *stepClient) isFirstOfTwoCtrlCs() bool {
	needsTwo := !s.options.QuitOnInterrupt && !s.isMpirunHelper()
	return needsTwo && !s.isCancelled() && time.Since(s.lastSignalAt) > interruptWindow
}

// handleEndingSignal ends the step: in good order at the first signal, and by force at a later one or at Ctrl-\.
func (s *stepClient) handleEndingSignal(sig unix.Signal) {
	// One event can bring several signals, as when a terminal closes.
	isPartOfBurst := s.isCancelled() && sig != unix.SIGINT && time.Since(s.lastSignalAt) < interruptWindow
	if isPartOfBurst {
		return
	}
	if s.isCancelled() || sig == unix.SIGQUIT {
		s.print("forcing job termination")
		s.killStep(s.causeForSignal(sig))
		s.leaveSoon(sig)
	} else {
		s.stopForSignal(sig)
	}
	if !s.isCancelled() {
		s.cancelSignal = sig
		s.leaveOnceTasksExit(sig)
	}
	s.lastSignalAt = time.Now()
}

// stopForSignal ends the step in good order.
func (s *stepClient) stopForSignal(sig unix.Signal) {
	stop := func() { s.stopStep(s.causeForSignal(sig)) }
	mayComeFromJobsEnd := sig == unix.SIGTERM && s.options.NewJob == nil && !s.hasTerminal()
	switch {
	case s.isMpirunHelper(): // mpirun is winding up, and its status will be the step's.
		s.streams.Signal(int(sig))
	case sig == unix.SIGINT:
		s.print("sending Ctrl-C to StepId=%d.%s", s.job.ID, s.step.ID)
		s.streams.Signal(int(sig))
		s.after(interruptGrace, stop)
	case mayComeFromJobsEnd:
		s.after(jobEndDelay, stop)
	default:
		stop()
		if s.hasTerminal() {
			s.streams.Signal(int(unix.SIGHUP)) // An interactive shell ignores TERM.
		}
	}
}

// causeForSignal tells a cancellation that the user chose from the loss of srun, as when its terminal closes.
func (s *stepClient) causeForSignal(sig unix.Signal) *job.Cause {
	why := s.whyAbandoned(interruption(sig))
	if why == "" || s.isMpirunHelper() {
		return s.cancelledByOwner("its srun got " + unix.SignalName(sig))
	}
	return &job.Cause{Kind: job.ByOwnerDeath, Detail: why}
}

// leaveOnceTasksExit keeps a stalled reader of the output from holding an srun that was told to end. A node reports its
// result only after its output, so this goes by the exits of the tasks instead.
func (s *stepClient) leaveOnceTasksExit(sig unix.Signal) {
	s.after(exitPollInterval, func() {
		if s.anyTaskRuns() {
			s.leaveOnceTasksExit(sig)
		} else {
			s.leaveSoon(sig)
		}
	})
}

func (s *stepClient) anyTaskRuns() bool {
	for i := range s.nodes {
		progress := &s.nodes[i]
		if !progress.done && len(progress.exitedRanks) < len(s.step.Allocs[i].Ranks) {
			return true
		}
	}
	return false
}

// leaveSoon ends the loop after leaveTimeout, as if srun had died of the signal, unless every node reports before.
func (s *stepClient) leaveSoon(sig unix.Signal) {
	s.after(leaveTimeout, func() {
		s.worstExit = s.worstExit.Worse(job.Exit{Signal: int(sig)})
		s.nodesLeft = 0
	})
}

// printTaskStatus answers a first Ctrl-C. Its lines are printed even if they were before.
func (s *stepClient) printTaskStatus() {
	var running, exited []int
	for i := range s.nodes {
		for _, rank := range s.step.Allocs[i].Ranks {
			if s.nodes[i].exitedRanks[rank] {
				exited = append(exited, rank)
			} else {
				running = append(running, rank)
			}
		}
	}
	printRanks := func(ranks []int, state string) {
		if len(ranks) > 0 {
			s.streams.Print(s.message("StepId=%d.%s %s: %s", s.job.ID, s.step.ID, nameTasks(ranks), state))
		}
	}
	s.streams.Print(s.message("interrupt (one more within 1 sec to abort)"))
	printRanks(running, "running")
	printRanks(exited, "exited")
}
