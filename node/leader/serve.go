package leader

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"skerry/internal/wake"

	"skerry/bus"
	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/consensus"
	"skerry/node/protocol"
	"skerry/node/replica"
	"skerry/node/state"
	"skerry/sched"
)

// Candidate is a node that leads whenever it is elected.
type Candidate struct {
	Identity Identity
	Replica  *replica.Replica
	Member   *consensus.Member
	Log      *slog.Logger
	Now      func() time.Time
	// Changed is told of each committed change to a job while this node leads. It must not block, or keep the state.
	Changed func(state.Change, *state.State)

	serving atomic.Pointer[server]
}

// Serve leads in each term that the node wins, until ctx ends.
func (c *Candidate) Serve(ctx context.Context) {
	c.Member.Bus().Handle(protocol.CallProtocol, c.serveStream)
	for {
		select {
		case <-ctx.Done():
			return
		case term := <-c.Member.Terms():
			c.lead(ctx, term)
		}
	}
}

// server is the Driver of one term's Core.
type server struct {
	*Candidate
	ctx  context.Context
	term *consensus.Term
	work sync.WaitGroup

	// The replica's lock guards these.
	state    *state.State
	logic    *Core
	over     bool
	lastNow  time.Time
	commits  []pendingCommit
	commitUp chan struct{}
	passDue  chan struct{}
}

type pendingCommit struct {
	future consensus.Future
	ticket Ticket
}

func (c *Candidate) lead(ctx context.Context, term *consensus.Term) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term.Context(), cancel)()
	s := &server{Candidate: c, ctx: ctx, term: term, lastNow: c.Now(), commitUp: make(chan struct{}, 1), passDue: make(chan struct{}, 1)}
	self := c.Identity
	self.Epoch = term.Epoch
	c.Replica.Locked(func(current *state.State) {
		var shift time.Duration
		if n := current.Node(self.Name); n != nil {
			shift = n.ClockOffset
		}
		s.state = current
		s.logic = NewCore(s.lastNow, self, current, s, shift)
	})

	if err := errors.Join(term.Hub.Serve(protocol.ReportSubject, s.onReport), term.Hub.Serve(protocol.CallSubject, s.onCall)); err != nil {
		c.Log.Warn("the term ended before it began", "error", err)
	}
	c.serving.Store(s)
	s.work.Go(s.followCommits)
	s.work.Go(s.runPasses)
	for wake.After(ctx, TickEvery) {
		s.locked(s.tick)
	}
	c.serving.Store(nil)
	c.Replica.Locked(func(*state.State) { s.over = true })
	s.work.Wait()
}

func (s *server) tick(now time.Time) {
	if settings := s.state.Settings; settings != nil {
		s.Member.SetGrace(settings.NodeTimeout * 2 / 5)
	}
	s.logic.Tick(now)
}

// locked runs a part of the logic, and then sends what it led to.
func (s *server) locked(do func(now time.Time)) {
	s.Replica.Locked(func(*state.State) { s.step(do) })
}

func (s *server) step(do func(now time.Time)) {
	if s.over || s.ctx.Err() != nil {
		return
	}
	now := s.Now()
	if jump := now.Round(0).Sub(s.lastNow.Round(0)) - now.Sub(s.lastNow); jump.Abs() > clockSlack {
		s.logic.shiftClock(now, jump)
	}
	s.lastNow = now
	do(now)
	s.logic.Flush(now)
	if s.logic.passDue(now) {
		wake.Nudge(s.passDue)
	}
}

func (s *server) Commit(entry *state.Entry, ticket Ticket) {
	s.commits = append(s.commits, pendingCommit{s.term.Commit(wire.Marshal(entry)), ticket})
	wake.Nudge(s.commitUp)
}

func (s *server) Send(node string, orders *protocol.Assignments) {
	if err := s.term.Hub.Publish(protocol.AssignmentsSubject(node), wire.Marshal(orders)); errors.Is(err, bus.ErrTooLarge) {
		s.Log.Error("orders cannot be sent", "node", node, "error", err) // Any other loss is made good by resending.
	}
}

func (s *server) LowOnRoom() error { return s.Member.LowOnRoom() }

func (s *server) Changed(change state.Change) { s.Candidate.Changed(change, s.state) }

func (s *server) Remove(nodes []string) {
	s.work.Go(func() {
		for _, name := range nodes {
			if err := s.Member.Remove(name); err != nil {
				s.Log.Warn("a deleted node is still among the members", "node", name, "error", err)
			}
		}
	})
}

// followCommits hands the results of the log to the logic, in order and as many at a time as are ready.
func (s *server) followCommits() {
	for {
		var next <-chan struct{} = s.commitUp
		s.locked(func(now time.Time) {
			for len(s.commits) > 0 {
				c := s.commits[0]
				select {
				case <-c.future.Done():
				default:
					next = c.future.Done()
					return
				}
				s.commits[0], s.commits = pendingCommit{}, s.commits[1:]
				result, _ := c.future.Wait() // A failure leaves no effects, which is how the logic hears of it.
				effects, _ := result.(*state.Effects)
				s.logic.Committed(now, c.ticket, effects)
			}
		})
		select {
		case <-next:
		case <-s.ctx.Done():
			return
		}
	}
}

// runPasses rests after each long pass, so that a huge queue leaves the machine to calls and jobs.
func (s *server) runPasses() {
	for {
		select {
		case <-s.passDue:
		case <-s.ctx.Done():
			return
		}
		var snapshot sched.Snapshot
		var began time.Time
		due := false
		s.locked(func(now time.Time) { snapshot, due = s.logic.NextPass(now); began = now })
		if !due {
			continue
		}
		plan := sched.Pass(began, snapshot)
		took := s.Now().Sub(began)
		s.locked(func(now time.Time) { s.logic.Passed(now, snapshot, plan) })
		if took > 2*time.Millisecond {
			wake.After(s.ctx, took)
		}
	}
}

func (s *server) onReport(data []byte, _ func([]byte)) {
	report := new(protocol.NodeReport)
	if err := wire.Unmarshal(data, report); err != nil {
		s.Log.Warn("a node's report cannot be read", "error", err)
		return
	}
	s.locked(func(now time.Time) { s.logic.Report(now, report) })
}

func (s *server) onCall(data []byte, reply func([]byte)) {
	call := new(protocol.Call)
	if err := wire.Unmarshal(data, call); err != nil {
		reply(wire.Marshal(protocol.Reply{Error: invalid("the call cannot be read: %v", err)}))
		return
	}
	s.locked(func(now time.Time) {
		s.logic.Call(now, call, responder{s, func(r protocol.Reply) { reply(wire.Marshal(r)) }})
	})
}

type responder struct {
	*server
	deliver func(protocol.Reply)
}

func (r responder) Respond(answer Answer) {
	r.work.Go(func() { r.deliver(answer(r.Replica.History())) })
}

func (r responder) Continue(work func(Archive) func(time.Time)) {
	r.work.Go(func() { r.locked(work(r.Replica.History())) })
}

// streamTimeout bounds how long a call over a direct stream may tie up the leader's memory.
const streamTimeout = time.Minute

func (c *Candidate) serveStream(conn net.Conn, _ bus.Peer) {
	defer conn.Close()
	s := c.serving.Load()
	call := new(protocol.Call)
	if s == nil || conn.SetDeadline(time.Now().Add(streamTimeout)) != nil || wire.Read(conn, bus.MaxPayload, call) != nil {
		return // The caller tries again, with whoever leads.
	}
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	replies := make(chan protocol.Reply, 1)
	s.locked(func(now time.Time) { s.logic.Call(now, call, responder{s, func(r protocol.Reply) { replies <- r }}) })
	select {
	case <-s.ctx.Done():
	case reply := <-replies:
		if wire.Write(conn, reply) != nil || reply.Error != nil || call.Op != string(api.Backup) {
			return
		}
		if err := errors.Join(conn.SetDeadline(time.Time{}), c.Replica.WriteBackup(conn, s.term)); err != nil {
			c.Log.Warn("a backup was cut short", "error", err)
		}
	}
}
