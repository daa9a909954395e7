package supervisor

// This file delivers the signals that the daemon and srun send to a run's processes.

import (
	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/stepio"
)

// maxPendingSignals bounds the signals that wait for a step's tasks to start. More are dropped.
const maxPendingSignals = 64

// recipients says which of a step's processes a signal is for.
type recipients int

const (
	toTasks      recipients = iota
	toTaskGroups            // Each task leads a process group.
	toEveryProcess
)

// pendingSignal waits for the last of a step's tasks to start, so that all of them get it.
type pendingSignal struct {
	signal unix.Signal
	to     recipients
}

// signal delivers a signal from the daemon, unless its serial shows it to be a repeat.
func (r *run) signal(signal contract.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if signal.Serial != 0 && signal.Serial <= r.lastSignal {
		return
	}
	r.lastSignal = max(r.lastSignal, signal.Serial)
	r.signalLocked(signal)
}

func (r *run) signalLocked(signal contract.Signal) {
	if signal.Message != "" {
		r.showMessageLocked(signal.Message)
		return
	}
	for id, s := range r.steps {
		if to, wanted := recipientsIn(id, signal); wanted {
			s.signalLocked(unix.Signal(signal.Number), to)
		}
	}
}

// recipientsIn reports whether a signal is for a step at all, and if so for which of its processes.
func recipientsIn(step job.StepID, signal contract.Signal) (to recipients, wanted bool) {
	named := signal.Step != nil
	if named && *signal.Step != step {
		return 0, false
	}
	switch step {
	case job.BatchStep:
		if signal.Steps {
			return toEveryProcess, named || signal.Script
		}
		return toTasks, named || signal.Script
	case job.ExternStep:
		return toEveryProcess, named
	}
	return usualRecipients(unix.Signal(signal.Number)), named || signal.Steps
}

// usualRecipients is where a user's signal for a step of srun's goes. A task that traps a signal must not lose its
// children to it, while the signals that no task can trap are meant for the step as a whole.
func usualRecipients(signal unix.Signal) recipients {
	switch signal {
	case unix.SIGKILL, unix.SIGSTOP, unix.SIGCONT:
		return toEveryProcess
	}
	return toTasks
}

// requests is what the step's srun asks for. It is nil for a step that has no srun.
func (s *step) requests() <-chan stepio.Request {
	if s.streams == nil {
		return nil
	}
	return s.streams.Requests()
}

func (s *step) handleRequest(request stepio.Request) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	signal := unix.Signal(request.Signal)
	switch {
	case request.Kill != nil:
		s.killLocked(request.Kill)
	case request.Stop != nil:
		s.stopLocked(request.Stop)
	case signal == unix.SIGINT: // It is a Ctrl-C, and goes where a terminal would send it.
		s.signalLocked(signal, toTaskGroups)
	default:
		s.signalLocked(signal, usualRecipients(signal))
	}
}

func (s *step) signalLocked(signal unix.Signal, to recipients) {
	if s.closed {
		return
	}
	switch {
	case s.launching && signal == unix.SIGKILL: // This one does not wait, since the launch may be what hangs.
		s.exit = &job.Exit{Signal: int(signal)}
		s.killLocked(&job.Cause{
			Kind:   job.ByTask,
			Node:   s.run.node,
			Step:   &s.spec.ID,
			Detail: "it was sent SIGKILL as it started",
		})
	case s.launching:
		if len(s.pendingSignals) < maxPendingSignals {
			s.pendingSignals = append(s.pendingSignals, pendingSignal{signal, to})
		}
	case to == toEveryProcess:
		s.signalUserProcesses(signal)
	default:
		for _, child := range s.tasks {
			child.Signal(signal, to == toTaskGroups)
		}
	}
}

func (s *step) sendPendingSignalsLocked() {
	for _, pending := range s.pendingSignals {
		s.signalLocked(pending.signal, pending.to)
	}
	s.pendingSignals = nil
}
