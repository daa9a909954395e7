package launch

// This file serves one command connection to a supervisor, on the goroutine of slotClient.loop.

import (
	"bufio"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/protocol"
)

// idleTimeout is how long a connection, and so its supervisor, is kept with no run on record. Tests shorten it.
var idleTimeout = 30 * time.Second

// retiredIdleTimeout is the same for a supervisor that will get no more runs.
const retiredIdleTimeout = 200 * time.Millisecond

// connection is a command connection whose greeting has been answered. A supervisor exits only when it has neither a
// connection nor work, so no command can miss it by chance.
type connection struct {
	net.Conn
	reader   *bufio.Reader
	welcome  protocol.Welcome
	readDone chan struct{} // It is closed when readMessages has returned.
	asked    []uint64      // These questions were sent on it, and may have no answer yet.
	script   protocol.LastScript
}

// serveConnection sends commands until the connection breaks or has long been idle, or the client closes.
func (s *slotClient) serveConnection() {
	conn := s.conn
	s.health.startChecks(conn.welcome.PID)
	go s.readMessages(conn)
	defer s.hangUp()
	// Closing the connection also frees a write to a supervisor that has stopped reading.
	stop := context.AfterFunc(s.client.ctx, func() { _ = conn.Close() })
	defer stop()

	timeout := idleTimeout
	if s.isRetired() {
		timeout = retiredIdleTimeout
	}
	idle := time.NewTimer(timeout)
	defer idle.Stop()
	writer := bufio.NewWriterSize(conn, protocol.BufferSize)
	for {
		var batch []protocol.Command
		select {
		case <-conn.readDone:
			return
		case <-idle.C:
			if s.mayHangUp() {
				return
			}
			idle.Reset(timeout)
			continue
		case <-s.health.checkDue:
			batch = []protocol.Command{{Verb: protocol.AskHealth, Question: healthQuestion}}
		case <-s.commands.Ready():
			batch = s.takeCommands()
			if len(s.runs) == 0 {
				idle.Reset(timeout)
			}
		}
		if protocol.WriteAll(writer, batch) != nil {
			return
		}
	}
}

// mayHangUp keeps the connection to a supervisor that has fallen silent, or the next job would be the one to find out.
func (s *slotClient) mayHangUp() bool {
	s.dropAnswered()
	return len(s.runs) == 0 && len(s.conn.asked) == 0 && s.health.isResponsive()
}

// takeCommands empties the queue, keeps track of what is about to be sent, and leaves out repeated signals.
func (s *slotClient) takeCommands() []protocol.Command {
	s.dropAnswered()
	queued := s.commands.Take()
	batch := queued[:0]
	for _, command := range queued {
		run := command.Run
		switch {
		case command.Verb == protocol.StartRun:
			s.runs[run] = true
		case command.Verb == protocol.ForgetRun:
			delete(s.runs, run)
			delete(s.lastSignal, run)
		case command.Verb == protocol.SignalRun && command.Signal.Serial > 0 && s.runs[run]:
			if command.Signal.Serial <= s.lastSignal[run] {
				continue
			}
			s.lastSignal[run] = command.Signal.Serial
		case command.Question != 0:
			s.conn.asked = append(s.conn.asked, command.Question)
		case command.Step != nil && command.Step.Options.Container.NamesImage() && !s.conn.welcome.RunsContainers:
			command = s.refuseStep(&command, "which has no containers; use --container-image in a new job")
		case command.Program.HasTaskHooks() && !s.conn.welcome.RunsContainers:
			command = s.refuseStep(&command, "which has no --task-prolog or --task-epilog; use them in a new job")
		case s.conn.welcome.KeepsScript:
			s.conn.script.Omit(&command)
		}
		batch = append(batch, command)
	}
	return batch
}

// refuseStep returns the command that ends a step in place of starting it without what it asked for. Only a step can
// meet such a supervisor, since new runs go to one of this binary.
func (s *slotClient) refuseStep(start *protocol.Command, lacking string) protocol.Command {
	cause := &job.Cause{
		Kind:   job.ByBadLaunch,
		Node:   s.client.config.Node,
		Step:   &start.Step.ID,
		Detail: "its job began under an older skerry, " + lacking,
	}
	return protocol.Command{
		Verb:   protocol.StopStep,
		Run:    start.Run,
		StepID: start.Step.ID,
		Cause:  cause,
	}
}

func (s *slotClient) dropAnswered() {
	s.conn.asked = slices.DeleteFunc(s.conn.asked, func(number uint64) bool { return !s.questions.isWaiting(number) })
}

// hangUp closes the connection, waits for its reader, and fails the questions that have no answer.
func (s *slotClient) hangUp() {
	_ = s.conn.Close() // Whatever was written still arrives.
	<-s.conn.readDone
	for _, number := range s.conn.asked {
		s.questions.answer(protocol.Message{Question: number, Error: "the supervisor went away before it answered"})
	}
}

// readMessages runs on a goroutine of its own until the connection ends.
func (s *slotClient) readMessages(conn *connection) {
	defer close(conn.readDone)
	for {
		var message protocol.Message
		if err := wire.Read(conn.reader, protocol.MaxFrame, &message); err != nil {
			if !errors.Is(err, net.ErrClosed) {
				s.client.config.Log.Warn("lost the supervisor",
					"pid", conn.welcome.PID, "error", err, "log", s.logPath())
			}
			return
		}
		s.health.noteMessage(&message)
		if message.Event != nil {
			s.client.backlog.Put(*message.Event)
		} else {
			s.questions.answer(message)
		}
	}
}
