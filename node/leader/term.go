package leader

import (
	"context"
	"errors"
	"sync"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/node/consensus"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/sched"
)

// quickPass is how long a pass may take without a rest after it.
const quickPass = 2 * time.Millisecond

// termDriver is the Driver of one term's Core. It feeds the core with messages, ticks, plans and the log's results.
type termDriver struct {
	candidate *Candidate
	ctx       context.Context // It ends with the term.
	term      *consensus.Term
	workers   sync.WaitGroup // run waits for these.
	// proposed wakes followLog, and passDue wakes runPasses.
	proposed chan struct{}
	passDue  chan struct{}

	// The replica's lock guards the rest.
	state     *state.State
	core      *Core
	stopped   bool
	lastNow   time.Time
	proposals []proposal
}

// proposal is an entry whose result the core has not been given yet.
type proposal struct {
	future consensus.Future
	then   OnApplied
}

func newTermDriver(ctx context.Context, candidate *Candidate, term *consensus.Term) *termDriver {
	d := &termDriver{
		candidate: candidate,
		ctx:       ctx,
		term:      term,
		proposed:  make(chan struct{}, 1),
		passDue:   make(chan struct{}, 1),
		lastNow:   candidate.Now(),
	}
	self := candidate.Identity
	self.Epoch = term.Epoch
	candidate.Replica.Locked(func(s *state.State) {
		var clockOffset time.Duration
		if n := s.Node(self.Name); n != nil {
			clockOffset = n.ClockOffset
		}
		d.state = s
		d.core = NewCore(d.lastNow, self, s, d, clockOffset)
	})
	return d
}

// run returns when the term has ended, and all of its goroutines have.
func (d *termDriver) run() {
	err := d.term.Hub.Serve(protocol.ReportSubject, d.onReport)
	if err == nil {
		err = d.term.Hub.Serve(protocol.CallSubject, d.onCall)
	}
	if err != nil {
		d.candidate.Log.Warn("the term ended before it began", "error", err)
	}
	d.workers.Go(d.followLog)
	d.workers.Go(d.runPasses)
	for wake.After(d.ctx, TickEvery) {
		d.update(d.tick)
	}
	// Workers are started only within update, so none can be added after this.
	d.candidate.Replica.Locked(func(*state.State) { d.stopped = true })
	d.workers.Wait()
}

// update calls change with the lock held, and then sends what it has led to. After the term it does nothing.
func (d *termDriver) update(change func(now time.Time)) {
	d.candidate.Replica.Locked(func(*state.State) {
		if d.stopped || d.ctx.Err() != nil {
			return
		}
		now := d.candidate.Now()
		if jump := clockJump(d.lastNow, now); jump.Abs() > clockSlack {
			d.core.shiftClock(now, jump)
		}
		d.lastNow = now
		change(now)
		d.core.Flush(now)
		if d.core.passDue(now) {
			wake.Nudge(d.passDue)
		}
	})
}

func (d *termDriver) tick(now time.Time) {
	if settings := d.state.Settings; settings != nil {
		// A silent voter is replaced well before its jobs are given up.
		d.candidate.Member.SetGrace(settings.NodeTimeout * 2 / 5)
	}
	d.core.Tick(now)
}

// followLog gives the core the results of its proposals, in order and as many at a time as are ready.
func (d *termDriver) followLog() {
	for {
		var next <-chan struct{}
		d.update(func(now time.Time) { next = d.takeResults(now) })
		select {
		case <-next:
		case <-d.ctx.Done():
			return
		}
	}
}

// takeResults returns the channel that tells when there may be more.
func (d *termDriver) takeResults(now time.Time) <-chan struct{} {
	for len(d.proposals) > 0 {
		first := d.proposals[0]
		select {
		case <-first.future.Done():
		default:
			return first.future.Done()
		}
		d.proposals[0] = proposal{} // Otherwise the array would keep the entry alive.
		d.proposals = d.proposals[1:]
		result, _ := first.future.Wait() // A failure leaves no effects, which is how the core hears of it.
		effects, _ := result.(*state.Effects)
		d.core.Applied(now, first.then, effects)
	}
	return d.proposed
}

// runPasses rests after a long pass for as long as it took, so that a huge queue leaves the machine to calls and jobs.
func (d *termDriver) runPasses() {
	for {
		select {
		case <-d.passDue:
		case <-d.ctx.Done():
			return
		}
		if took := d.runPass(); took > quickPass {
			wake.After(d.ctx, took)
		}
	}
}

// runPass runs one if it is due, without the lock, and returns how long it took.
func (d *termDriver) runPass() time.Duration {
	var snapshot sched.Snapshot
	var began time.Time
	var due bool
	d.update(func(now time.Time) {
		began = now
		snapshot, due = d.core.BeginPass(now)
	})
	if !due {
		return 0
	}
	plan := sched.Pass(began, snapshot)
	took := d.candidate.Now().Sub(began)
	d.update(func(now time.Time) { d.core.FinishPass(now, snapshot, plan) })
	return took
}

func (d *termDriver) onReport(data []byte, _ func([]byte)) {
	report := new(protocol.NodeReport)
	if err := wire.Unmarshal(data, report); err != nil {
		d.candidate.Log.Warn("a node's report cannot be read", "error", err)
		return
	}
	d.update(func(now time.Time) { d.core.Report(now, report) })
}

func (d *termDriver) Propose(entry *state.Entry, then OnApplied) {
	future := d.term.Propose(wire.Marshal(entry))
	d.proposals = append(d.proposals, proposal{future, then})
	wake.Nudge(d.proposed)
}

func (d *termDriver) Send(node string, message *protocol.Assignments) {
	err := d.term.Hub.Publish(protocol.AssignmentsSubject(node), wire.Marshal(message))
	// Any other loss is made good by resending.
	if errors.Is(err, bus.ErrTooLarge) {
		d.candidate.Log.Error("assignments cannot be sent", "node", node, "error", err)
	}
}

func (d *termDriver) CheckDiskSpace() error { return d.candidate.Member.CheckDiskSpace() }

func (d *termDriver) Votes() consensus.Votes { return d.term.Votes() }

func (d *termDriver) ExpectReboots(reboots consensus.Reboots) { d.term.ExpectReboots(reboots) }

func (d *termDriver) JobChanged(change state.Change) { d.candidate.Changed(change) }

func (d *termDriver) RemoveNodes(names []string) {
	d.workers.Go(func() {
		for _, name := range names {
			if err := d.candidate.Member.Remove(name); err != nil {
				d.candidate.Log.Warn("a deleted node is still among the members", "node", name, "error", err)
			}
		}
	})
}
