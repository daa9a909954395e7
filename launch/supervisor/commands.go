package supervisor

// This file serves the daemon's command connection.

import (
	"fmt"
	"net"
	"os"

	"skerry/job"
	"skerry/launch/journal"
	"skerry/launch/protocol"
)

// serveDaemon carries out one daemon's commands, in order, until its connection ends. The next daemon waits for that,
// so that what it is told includes the last commands of the one before.
func (s *supervisor) serveDaemon(conn net.Conn) error {
	s.serveMu.Lock()
	defer s.serveMu.Unlock()

	messages := protocol.NewQueue[protocol.Message]()
	welcome := s.subscribe(messages)
	defer s.toDaemon.Store(nil)
	done := make(chan struct{})
	defer close(done)
	go protocol.SendMessages(conn, welcome, messages, done)

	return protocol.ReadCommands(conn, func(command *protocol.Command) {
		if command.Question == 0 {
			s.handleCommand(command)
		} else {
			s.handleQuestion(command, messages)
		}
	})
}

// subscribe puts the events on record in the queue, and has later ones follow. It does both in its turn among the
// journal's callbacks, so the daemon misses no event, and gets none before it is on disk.
func (s *supervisor) subscribe(messages *protocol.Queue[protocol.Message]) protocol.Welcome {
	summaries := make(chan journal.Summary, 1)
	s.journal.Summarize(func(summary journal.Summary) {
		for _, event := range summary.Events {
			messages.Put(protocol.Message{Event: event})
		}
		s.toDaemon.Store(messages)
		summaries <- summary
	})
	summary := <-summaries
	return protocol.Welcome{
		Format:         protocol.Format,
		Build:          protocol.OwnBuild(),
		PID:            os.Getpid(),
		Runs:           summary.Runs,
		Unenforced:     s.unenforcedLimits(),
		KeepsScript:    true,
		RunsContainers: true,
	}
}

// handleCommand does not wait for a disk or a process. It ignores a command that is a repeat or comes too late.
func (s *supervisor) handleCommand(command *protocol.Command) {
	r, known := s.registry.findRun(command.Run)
	if !known {
		if command.Verb == protocol.StartRun {
			s.startRun(command)
		}
		return
	}
	switch command.Verb {
	case protocol.ForgetRun:
		s.registry.removeRun(command.Run)
		if r != nil {
			r.forget()
		}
		s.journal.Add(journal.Record{Run: command.Run, Forget: true}, journal.Soon, nil)
	case protocol.ForgetStep:
		s.journal.Add(journal.Record{Run: command.Run, ForgetStep: &command.StepID}, journal.Soon, nil)
	default:
		if r != nil { // A run that an earlier supervisor started is already being killed.
			r.handleCommand(command)
		}
	}
}

func (r *run) handleCommand(command *protocol.Command) {
	switch command.Verb {
	case protocol.StartStep:
		r.sup.containerRuntime.Store(command.ContainerRuntime)
		r.startStep(command.Step, command.Program)
	case protocol.SetControl:
		r.setControl(command.Control)
	case protocol.StopStep:
		r.stopStep(command.StepID, command.Cause)
	case protocol.SignalRun:
		r.signal(command.Signal)
	case protocol.RenewLease:
		r.renewLease(command.Moment)
	case protocol.LoseRun:
		r.kill(r.sup.shutdownCause())
	}
}

// handleQuestion looks up what a question is about in its turn among the commands, and answers it on a goroutine of
// its own, since that may take a while.
func (s *supervisor) handleQuestion(question *protocol.Command, messages *protocol.Queue[protocol.Message]) {
	r, _ := s.registry.findRun(question.Run)
	hasStreams := s.registry.findStreams(protocol.StepKey{Run: question.Run, Step: question.StepID}) != nil
	go func() {
		answer, err := s.answer(question, r, hasStreams)
		answer.Question = question.Question
		if err != nil {
			answer.Error = err.Error()
		}
		messages.Put(answer)
		if question.Verb == protocol.AskShutdown {
			s.shutDown()
		}
	}()
}

// answer takes the run that the question names, which may be nil, and whether the step that it names has streams.
func (s *supervisor) answer(question *protocol.Command, r *run, hasStreams bool) (answer protocol.Message, err error) {
	switch {
	case question.Verb == protocol.AskBusy:
		answer.Busy = s.willStay()
	case question.Verb == protocol.AskHealth:
		answer.Problems = s.problems()
	case question.Verb == protocol.AskGPUs:
		answer.GPUs = s.observeGPUs(question.GPUs)
	case question.Verb == protocol.AskShutdown: // The shutdown follows the answer.
	case question.Verb == protocol.AskStreams || question.Verb == protocol.AskWatch:
		if !hasStreams {
			err = fmt.Errorf("step %s of job %d has no streams on %s: it never started there, or is over",
				question.StepID, question.Run.Job, s.self.Node)
		}
	case r == nil:
		err = s.errNotRunning(question.Run)
	case question.Verb == protocol.AskLive:
		answer.Live = r.meter.Live()
	case question.Verb == protocol.AskProcesses:
		answer.Processes = r.listProcesses()
	case question.Verb == protocol.AskAdopt:
		err = r.adopt(question.PID)
	case question.Verb == protocol.AskMemoryKill:
		err = r.killForMemory(question.StepID, question.EveryProcess)
	default:
		err = fmt.Errorf("job %d began on %s under an older release, which lacks %q",
			question.Run.Job, s.self.Node, question.Verb)
	}
	return answer, err
}

func (s *supervisor) errNotRunning(id job.Run) error {
	return fmt.Errorf("job %d is not running on %s", id.Job, s.self.Node)
}
