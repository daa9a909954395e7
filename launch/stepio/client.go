package stepio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/pmi"
	"skerry/launch/stepio/link"
)

// SessionConfig is what srun brings to a step.
type SessionConfig struct {
	Job  *job.Job
	Step *job.Step
	// Dial reaches Step.Attach on a node. It is called again whenever it or its connection fails.
	Dial func(ctx context.Context, node string) (net.Conn, error)
	// Shortcut is a way that costs more to open and less to use. It may fail.
	Shortcut       func(ctx context.Context, node string) (net.Conn, error)
	Stdin          io.Reader
	Stdout, Stderr *os.File
}

// Event is news of one node. One other field is set.
type Event struct {
	Node int // Its place among the step's shares.
	Exit *TaskExit
	// Failure is an MPI rank that the others cannot do without. The caller should Kill the step at once.
	Failure *job.Cause
	// Result is the node's last word, and comes when all of its output has been printed.
	Result *job.StepResult
	// Refusal is why a connection could not be had. The session tries again until Abandon.
	Refusal error
}

// Session is srun's end of a step.
type Session struct {
	config  SessionConfig
	nodes   []*remote
	events  chan Event
	ctx     context.Context // Ends with Close.
	cancel  context.CancelFunc
	serving sync.WaitGroup
	relay   relay
	*console
}

type remote struct {
	*link.Link
	index    int
	cancel   context.CancelFunc
	shortcut shortcut
}

// Connect starts to carry a step's streams. The error is about a file that the
// step names for them; the session works even so, that the step may be stopped.
func Connect(c SessionConfig) (*Session, error) {
	s := &Session{config: c, events: make(chan Event), relay: relay{hub: pmi.NewHub(c.Step.Allocs)}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	dialing := make([]context.Context, len(c.Step.Allocs))
	for i := range c.Step.Allocs {
		n := &remote{Link: newLink(c.Step), index: i, shortcut: shortcut{due: make(chan struct{}, 1)}}
		dialing[i], n.cancel = context.WithCancel(s.ctx)
		s.nodes = append(s.nodes, n)
	}
	var err error
	s.console, err = openConsole(c, func(stream int) { s.order(order{Unread: stream}) })
	for i, n := range s.nodes {
		s.serving.Go(func() { s.keepConnected(dialing[i], n) })
		go s.listen(n) // It ends with the link, unless srun's own output is stuck.
	}
	if s.input != nil {
		go s.broadcastInput() // A read of a terminal cannot be interrupted, so it may last until srun exits.
	}
	return s, err
}

// Events must be read until every node has given its Result or been abandoned.
func (s *Session) Events() <-chan Event { return s.events }

func (s *Session) emit(e Event) {
	select {
	case s.events <- e:
	case <-s.ctx.Done():
	}
}

func (s *Session) keepConnected(ctx context.Context, n *remote) {
	const shortest, longest = 10 * time.Millisecond, time.Second
	for pause := shortest; ; pause = min(2*pause, longest) {
		conn, err := s.config.Dial(ctx, s.config.Step.Allocs[n.index].Node)
		if err == nil {
			began := time.Now()
			err = s.serve(ctx, n, conn)
			if !errors.Is(err, link.ErrProtocol) {
				err = nil
			}
			if time.Since(began) > longest {
				pause = shortest
			}
		}
		if err != nil && ctx.Err() == nil {
			s.emit(Event{Node: n.index, Refusal: err})
		}
		select {
		case <-n.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (s *Session) listen(n *remote) {
	var printing sync.WaitGroup
	for _, stream := range []int{stdout, stderr} {
		printing.Go(func() {
			n.Receive(laneOf(stream), func(rank int32, data []byte) bool {
				n.shortcut.count(len(data))
				if rank != endTag {
					s.printers[stream].print(source{int(rank), stream}, data)
				}
				return rank != endTag
			})
		})
	}
	var result *job.StepResult
	n.Receive(controlLane, func(_ int32, data []byte) bool {
		var r report
		switch err := wire.Unmarshal(data, &r); {
		case err != nil:
			s.Say(fmt.Sprintf("srun: error: %s sent a report that cannot be read: %v", s.config.Step.Allocs[n.index].Node, err))
		case r.MPI != nil:
			s.relayMPI(n.index, *r.MPI)
		case r.Exit != nil:
			s.noteExit(r.Exit)
			s.emit(Event{Node: n.index, Exit: r.Exit})
		case r.Notice != "":
			if r.Lost {
				s.lost.Store(true)
			}
			s.Say(r.Notice)
		}
		result = r.Result
		return result == nil
	})
	printing.Wait()
	s.Abandon(n.index)
	if result != nil {
		s.emit(Event{Node: n.index, Result: result})
	}
}

// broadcastInput goes at the pace of the slowest node that still has tasks.
func (s *Session) broadcastInput() {
	r := routeOf(s.config.Job, s.config.Step, stdin)
	readers := slices.DeleteFunc(slices.Clone(s.nodes), func(n *remote) bool {
		return !slices.ContainsFunc(s.config.Step.Allocs[n.index].Ranks, r.serves)
	})
	for buffer := make([]byte, inputChunk); len(readers) > 0; {
		size, err := s.input.Read(buffer)
		if size > 0 {
			readers = slices.DeleteFunc(readers, func(n *remote) bool { return n.Send(inputLane, 0, buffer[:size]) != nil })
		}
		if err != nil {
			if !errors.Is(err, io.EOF) && !errors.Is(err, os.ErrClosed) {
				s.Say(fmt.Sprintf("srun: error: the tasks' input ends early: %v", err))
			}
			break
		}
	}
	for _, n := range readers {
		n.Post(inputLane, endTag, nil)
	}
}

func (s *Session) order(o order) {
	data := wire.Marshal(o)
	for _, n := range s.nodes {
		n.Post(controlLane, 0, data)
	}
}

// Signal sends a signal to every task.
func (s *Session) Signal(number int) { s.order(order{Signal: number}) }

// Stop ends the step with TERM and then KILL. A cause other than a task or a bad launch counts as the user's cancel.
func (s *Session) Stop(cause *job.Cause) { s.order(order{Stop: cause}) }

// Kill is Stop with no TERM and no wait.
func (s *Session) Kill(cause *job.Cause) { s.order(order{Kill: cause}) }

// Resize changes the size of the step's terminal.
func (s *Session) Resize(size job.Terminal) { s.order(order{Resize: &size}) }

// Connected reports whether there is a connection to a node just now.
func (s *Session) Connected(node int) bool { return s.nodes[node].Connected() }

// Abandon stops waiting for a node.
func (s *Session) Abandon(node int) {
	s.nodes[node].Close()
	s.nodes[node].cancel()
}

// Close takes leave of the nodes, and prints what is left unless ctx ends first.
// It reports whether all output could be written.
func (s *Session) Close(ctx context.Context) (complete bool) {
	for _, n := range s.nodes {
		n.Close()
	}
	s.cancel()
	s.serving.Wait()
	return s.close(ctx)
}
