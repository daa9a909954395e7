package launch

import (
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/protocol"
)

// reconnectInterval is the pause after a supervisor could not be reached or started.
const reconnectInterval = time.Second

// slotClient is the daemon's side of one slot. It sends the slot's commands in order. Whenever it has a command to
// send or a run to hear of, it is connected to a supervisor, which it starts if need be.
type slotClient struct {
	client    *Client
	slot      protocol.Slot
	commands  *protocol.Queue[protocol.Command]
	questions questions
	health    health
	done      chan struct{} // It is closed when loop has returned.

	// The fields below belong to loop while it runs, and to Open and Close before and after.
	conn *connection // It is the latest connection, which may have ended.
	// runs has those that a supervisor of this slot was told to start, and not told to forget.
	runs map[job.Run]bool
	// lastSignal has the serial of each run's last signal, since an older supervisor does not drop repeats.
	lastSignal map[job.Run]int
	// looping says that Open is over, so runs is complete.
	looping bool
}

func newSlotClient(c *Client, slot protocol.Slot) *slotClient {
	return &slotClient{
		client:     c,
		slot:       slot,
		commands:   protocol.NewQueue[protocol.Command](),
		questions:  questions{waiting: map[uint64]chan protocol.Message{}},
		health:     health{checkDue: make(chan struct{}, 1)},
		done:       make(chan struct{}),
		runs:       map[job.Run]bool{},
		lastSignal: map[job.Run]int{},
	}
}

// isRetired reports whether new runs go to another slot. Until Open has chosen one, no slot is retired.
func (s *slotClient) isRetired() bool { return s.client.current != nil && s != s.client.current }

// loop serves one connection after another, starting with the one that Open made. It returns when the client closes,
// or when a retired supervisor has no runs and has exited.
func (s *slotClient) loop() {
	defer close(s.done)
	defer s.health.stopChecks()
	s.looping = true
	for {
		s.serveConnection()
		if len(s.runs) == 0 {
			s.health.stopChecks()
			s.client.warn("noting that a slot has no runs", s.client.journalID.SetInUse(s.slot, false))
			if !s.awaitCommand() {
				return
			}
		}
		if !s.reconnect() {
			return
		}
		if !s.isRetired() {
			s.client.setUnenforced(s.conn.welcome.Unenforced)
		}
		s.reconcileRuns()
	}
}

// awaitCommand waits without a connection. It reports false if no command will come.
func (s *slotClient) awaitCommand() bool {
	var checkExit <-chan time.Time
	if s.isRetired() {
		checkExit = time.Tick(retiredIdleTimeout)
	}
	for {
		select {
		case <-s.commands.Ready():
			s.commands.Wake() // The next connection takes the command.
			return true
		case <-s.client.ctx.Done():
			return false
		case <-checkExit:
			// A retired supervisor stays for as long as an srun still reads the output of its last steps.
			if alive, err := s.hasSupervisor(); err == nil && !alive {
				s.client.warn("removing the files of an older supervisor", s.removeIfObsolete())
				return false
			}
		}
	}
}

// reconnect tries until it has a connection. It reports false if the client closes first.
func (s *slotClient) reconnect() bool {
	for s.client.ctx.Err() == nil {
		s.health.startChecks(unknownPID)
		err := s.connect()
		s.health.setConnectError(err)
		if err == nil {
			return true
		}
		s.client.config.Log.Error("cannot start the supervisor", "error", err)
		if len(s.runs) == 0 {
			s.failQueued(err)
		}
		wake.After(s.client.ctx, reconnectInterval)
	}
	return false
}

// failQueued fails the commands that wait for a supervisor, so that new runs go to a node that works.
func (s *slotClient) failQueued(err error) {
	for _, command := range s.commands.Take() {
		if command.Verb == protocol.StartRun {
			s.reportEnded(command.Run, &job.Cause{
				Kind:   job.ByNodeFault,
				Node:   s.client.config.Node,
				Detail: contract.OneLine(err.Error()),
			})
		}
		s.questions.answer(protocol.Message{Question: command.Question, Error: err.Error()})
	}
}

// reportEnded gives the daemon the result of a run that no supervisor will report.
func (s *slotClient) reportEnded(run job.Run, cause *job.Cause) {
	s.client.backlog.Put(contract.Event{Run: run, Ended: &contract.RunResult{Cause: cause}})
}
