package simulation

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/leader"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/sched"
)

// log stands for raft: one sequence of entries, applied to two copies of the state.
type log struct {
	*sim
	state    *state.State
	follower *state.State  // It is restarted from its own snapshots now and then.
	skew     time.Duration // The clock that the state's times are on is this far ahead.
	rows     map[job.Run]state.Row
	onStart  func(*job.Job) // If set, it is told of each start.

	endedRuns uint64 // History has got this many since the log has been of format 2.

	stagedCalls map[string]bool // The state has pieces of these calls.

	lastAudit    uint64          // This was the newest audit record after the previous entry.
	auditedCalls map[string]bool // These calls have made audit records.
}

func newLog(s *sim) *log {
	return &log{
		sim:          s,
		state:        state.New(),
		follower:     state.New(),
		rows:         map[job.Run]state.Row{},
		stagedCalls:  map[string]bool{},
		auditedCalls: map[string]bool{},
	}
}

func (l *log) apply(data []byte) *state.Effects {
	var effects state.Effects
	for _, replica := range []*state.State{l.follower, l.state} {
		entry, err := state.Decode(data)
		if err != nil {
			l.fatalf("%v", err)
		}
		effects = replica.Apply(entry)
		if replica == l.state && entry.ClockAdopted != nil {
			l.skew += entry.ClockAdopted.Ahead
		}
	}
	if *story {
		entry, _ := state.Decode(data)
		text, _ := json.Marshal(entry)
		l.t.Log(l.now, "committed", string(text))
	}
	l.noteEndedRuns(effects.Rows)
	for _, row := range effects.Rows {
		l.rows[row.Job.Run()] = row
	}
	l.checkChanges(effects.Changes)
	l.noteDueNotices(effects.Changes)
	l.checkRules(data, &effects)
	return &effects
}

func (l *log) copyOf(s *state.State) *state.State {
	var snapshot bytes.Buffer
	if err := s.Snapshot()(&snapshot); err != nil {
		l.fatalf("%v", err)
	}
	restored, err := state.Restore(&snapshot)
	if err != nil {
		l.fatalf("%v", err)
	}
	return restored
}

func (l *log) restartFollower() { l.follower = l.copyOf(l.follower) }

func (l *log) checkReplicasAgree() {
	decode := func(s *state.State) (all []any) {
		var snapshot bytes.Buffer
		err := s.Snapshot()(&snapshot)
		for err == nil && snapshot.Len() > 0 {
			var item any
			err = wire.Read(&snapshot, 1<<30, &item)
			all = append(all, item)
		}
		if err != nil {
			l.fatalf("%v", err)
		}
		return all
	}
	a := decode(l.state)
	b := decode(l.follower)
	for i := range max(len(a), len(b)) {
		if i >= min(len(a), len(b)) || !reflect.DeepEqual(a[i], b[i]) {
			l.fatalf("the replicas differ at item %d of %d and %d:\n%v\n%v",
				i, len(a), len(b), a[min(i, len(a)-1)], b[min(i, len(b)-1)])
		}
	}
}

func (l *log) Query(f *api.HistoryFilter, _ uint64) (jobs []*job.Job, _ uint64, _ error) {
	byNumber := func(a, b state.Row) int { return int(a.Number) - int(b.Number) }
	for _, row := range slices.SortedFunc(maps.Values(l.rows), byNumber) {
		if j := history.NewPicker(f).Pick(row.Job); j != nil && !row.Rerun {
			jobs = append(jobs, j)
		}
	}
	return jobs, 0, nil
}

func (l *log) Program(run job.Run) (*job.Program, error) {
	if kept := l.rows[run].Program; kept != nil {
		return kept.Program()
	}
	return nil, history.ErrNeverKept
}

func (l *log) Each(ref job.Ref, visit func(*job.Job)) error {
	jobs, _, err := l.Query(&api.HistoryFilter{JobFilter: api.JobFilter{Refs: []job.Ref{ref}}}, 0)
	for _, j := range jobs {
		visit(j)
	}
	return err
}

// term is one leader. Once deposed it commits nothing, but it talks on for a while from the state that it had.
type term struct {
	*sim
	on        *node
	state     *state.State
	core      *leader.Core
	proposals []proposal
	deposed   bool
	dead      bool
}

type proposal struct {
	data      []byte
	onApplied leader.OnApplied
}

func (s *sim) elect(n *node) {
	if old := s.term; old != nil {
		// Some of what it proposed is committed, though it never hears so.
		s.log.state = s.log.copyOf(old.state)
		for _, p := range old.proposals[:s.rand.IntN(len(old.proposals)+1)] {
			s.log.apply(p.data)
		}
		old.deposed = true
		old.proposals = nil
		s.after(s.upTo(20*time.Second), func() { old.dead = true })
	}
	t := &term{sim: s, on: n, state: s.log.state}
	s.term = t
	identity := leader.Identity{Name: n.name, Epoch: s.epoch, Format: api.Format, Settings: s.settings}
	t.core = leader.NewCore(n.wall(), identity, t.state, t, n.skew-s.log.skew)
	s.every(leader.TickEvery, func() bool {
		t.drive(t.core.Tick)
		return !t.dead
	})
	s.every(noticesEvery, func() bool {
		t.drive(t.sendNotices)
		return !t.dead
	})
}

// drive gives the leader one input, then sends what that led to and starts a pass if one is due.
func (t *term) drive(do func(now time.Time)) {
	if t.dead {
		return
	}
	now := t.on.wall()
	do(now)
	t.core.Flush(now)
	if snapshot, due := t.core.BeginPass(now); due {
		plan := sched.Pass(now, snapshot)
		t.after(t.upTo(10*time.Millisecond), func() {
			t.drive(func(now time.Time) { t.core.FinishPass(now, snapshot, plan) })
		})
	}
}

func (t *term) Propose(entry *state.Entry, onApplied leader.OnApplied) {
	if t.deposed {
		return
	}
	t.proposals = append(t.proposals, proposal{wire.Marshal(entry), onApplied})
	t.after(t.upTo(20*time.Millisecond), func() {
		if t.deposed {
			return
		}
		p := t.proposals[0]
		t.proposals = t.proposals[1:]
		effects := t.log.apply(p.data)
		t.drive(func(now time.Time) { t.core.Applied(now, p.onApplied, effects) })
	})
}

func (t *term) Send(name string, message *protocol.Assignments) {
	n := t.node(name)
	send(t.sim, t.on, n, message, func(received *protocol.Assignments) {
		n.drive(func() { n.core.Assign(n.now, received) })
	})
}

func (*term) JobChanged(state.Change) {}

func (*term) RemoveNodes([]string) {}

func (*term) CheckDiskSpace() error { return nil }

type responder struct {
	*term
	deliver func(*protocol.Reply)
}

func (r responder) Respond(answer leader.ReplyFunc) { r.deliver(new(answer(r.log))) }

func (r responder) RespondAtOnce(answer func() protocol.Reply) { r.deliver(new(answer())) }

func (r responder) WithHistory(work func(leader.History) func(time.Time)) {
	r.after(r.upTo(50*time.Millisecond), func() { r.drive(work(r.log)) })
}

func (r responder) WithoutLock(work func() func(time.Time)) {
	r.after(r.upTo(50*time.Millisecond), func() { r.drive(work()) })
}
