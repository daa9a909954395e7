package launch

// This file exists only so that a node can go back to the first release, that of format 1, under running jobs, as
// the manual promises. It can go when that release is no longer one to go back to.
//
// That release's daemon knows of only one supervisor, which it reaches by the fixed names, and it would start again
// whatever run that one lacks. So that supervisor speaks for all of them: it runs a Relay, which is a server to the
// old daemon and a Client of every supervisor, its own included. This is the only code of the package that runs in
// the supervisor's process, to which main hands it as a supervisor.Relay.

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"skerry/launch/contract"
	"skerry/launch/protocol"
)

// Relay serves a daemon of the first release on behalf of all the node's supervisors. The zero value is ready to use.
// In its methods, self is the supervisor that runs it.
type Relay struct {
	serveMu sync.Mutex             // It is held for as long as a daemon is being served.
	client  atomic.Pointer[Client] // It is set during that time.
}

// Wants reports whether a command connection is from a daemon that would miss the runs of some supervisor.
func (r *Relay) Wants(self protocol.Startup, greeting protocol.Greeting) bool {
	return isFirstRelease(greeting) && (self.Slot != 0 || hasOtherSlots(self))
}

// Needed reports whether an idle supervisor has to stay, for runs that such a daemon could not find by itself.
// hasRuns says that the supervisor's own journal has results that are not forgotten.
func (r *Relay) Needed(self protocol.Startup, hasRuns bool) bool {
	target, err := os.Readlink(self.Dir.Path(protocol.FixedLockName))
	if err != nil || target != self.Slot.LockName() {
		return false // The daemon would reach another supervisor.
	}
	hasHiddenRuns := hasRuns && self.Slot != 0
	return hasHiddenRuns || hasOtherSlots(self)
}

func isFirstRelease(greeting protocol.Greeting) bool { return greeting.Build == "" }

// hasOtherSlots reports whether another slot may be in use.
func hasOtherSlots(self protocol.Startup) bool {
	slots, err := self.Dir.Slots()
	if ignoreMissing(err) != nil {
		return true
	}
	return slices.ContainsFunc(slots, func(slot protocol.Slot) bool { return slot != self.Slot })
}

// Serve passes one daemon's commands on until its connection ends. New runs go to self.
func (r *Relay) Serve(self protocol.Startup, conn net.Conn) error {
	r.serveMu.Lock()
	defer r.serveMu.Unlock()
	c, runs, err := openForRelay(self)
	if err != nil {
		return err
	}
	r.client.Store(c)
	defer r.client.Store(nil)

	messages := protocol.NewQueue[protocol.Message]()
	done := make(chan struct{})
	welcome := protocol.Welcome{Format: protocol.Format, PID: os.Getpid(), Runs: runs, Unenforced: c.Unenforced()}
	var workers sync.WaitGroup
	workers.Go(func() { protocol.SendMessages(conn, welcome, messages, done) })
	workers.Go(func() {
		for event := range c.Events() {
			messages.Put(protocol.Message{Event: &event})
		}
	})
	// By its first command, the daemon has read the journals' id.
	hideID := sync.OnceFunc(func() { c.warn("hiding the journal's name", c.journalID.ShowOrHide()) })
	errRead := protocol.ReadCommands(conn, func(command *protocol.Command) {
		hideID()
		if command.Question == 0 {
			c.send(*command)
			return
		}
		workers.Go(func() { messages.Put(relayQuestion(c, *command)) })
	})
	if errRead != nil {
		_ = conn.Close() // That frees the sender, and errRead says what went wrong.
	}
	close(done)
	errClose := c.closeAfter(protocol.AskHealth)
	workers.Wait()
	return errors.Join(errRead, errClose)
}

// openForRelay is Open for a relay. It verifies no journal and adds no slot, and shows the journals' id to the daemon.
func openForRelay(self protocol.Startup) (*Client, []contract.RecordedRun, error) {
	c, err := newClient(Config{
		Dir:      string(self.Dir),
		Cluster:  self.Cluster,
		Node:     self.Node,
		LogLevel: self.LogLevel,
		YieldCPU: self.YieldCPU,
	})
	if err != nil {
		return nil, nil, err
	}
	if err := connectForRelay(c, self.Slot); err != nil {
		return nil, nil, errors.Join(err, c.abort())
	}
	return c, c.start(), nil
}

func connectForRelay(c *Client, own protocol.Slot) (err error) {
	c.journalID, err = c.journals.ReadID()
	if err != nil {
		return err
	}
	if err := c.findSlots(); err != nil {
		return err
	}
	if err := c.connectAll(); err != nil {
		return err
	}
	if err := c.journalID.Show(); err != nil {
		return err
	}
	c.current = c.findSlot(own)
	if c.current == nil {
		return errors.New("the files of this supervisor are gone")
	}
	return nil
}

// relayQuestion returns the answer to one of the daemon's questions.
func relayQuestion(c *Client, question protocol.Command) protocol.Message {
	var answer protocol.Message
	var err error
	switch question.Verb {
	case protocol.AskBusy:
		answer.Busy = true
	case protocol.AskStreams:
		_, err = c.findStreams(c.ctx, protocol.StepKey{Run: question.Run, Step: question.StepID})
	case protocol.AskShutdown:
		// The relay's own supervisor goes last.
		for _, s := range c.slots {
			if s != c.current {
				_, _ = s.askLast(c.ctx, protocol.AskShutdown) // That question has no failure.
			}
		}
		answer, err = c.current.ask(c.ctx, question)
	default:
		answer, err = c.slotOf(question.Run).ask(c.ctx, question)
	}
	answer.Question = question.Question
	if err != nil {
		answer.Error = err.Error()
	}
	return answer
}

// Attach takes a connection to a step that the relay's own supervisor does not have. If it is from the daemon that is
// being served, Attach joins it to the supervisor that has the step, and otherwise closes it. It refuses a socket that
// is handed over, whose output then goes through the daemons.
func (r *Relay) Attach(conn net.Conn, greeting protocol.Greeting) error {
	c := r.client.Load()
	if c == nil || !isFirstRelease(greeting) || greeting.Secret != nil {
		return conn.Close()
	}
	ctx, cancel := context.WithTimeout(c.ctx, protocol.Timeout)
	defer cancel()
	step, err := c.dialStep(ctx, *greeting.Attach, nil)
	if err != nil {
		return err
	}
	// Either end notices a broken connection, and repeats what was lost with it.
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go carry(step, conn)
	carry(conn, step)
	return nil
}
