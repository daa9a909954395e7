// Package agent brings this node's runs in line with what the leader wants, and reports what became of them.
//
// [Core] decides. It takes the time and each message as arguments and acts only
// through its [Driver], so a seeded simulation can drive it. [Agent] puts it to
// work. Nothing here is stored: package launch keeps the record of runs, and
// every fact in it is repeated until the leader's orders show that it is committed.
package agent

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/topology"
)

// Launcher is the part of launch.Client that Core drives.
type Launcher interface {
	StartRun(j *job.Job, host contract.HostSettings, terms contract.RunControl, elapsed time.Duration)
	StartStep(run job.Run, step *job.Step, p *job.Program)
	SetControl(run job.Run, terms contract.RunControl)
	StopStep(run job.Run, step job.StepID, cause *job.Cause)
	Signal(run job.Run, s contract.Signal)
	Renew(run job.Run, remaining time.Duration)
	ForgetStep(run job.Run, step job.StepID)
	Forget(run job.Run)
}

// Driver is what Core acts on. No method may block or call back at once.
type Driver interface {
	Launcher
	Send(*protocol.NodeReport)
	// Watch has [Core.Departed] called when the process ends, unless stop is called first.
	Watch(id job.ID, p job.Process) (stop func())
	// Configure has the node's health checked against a new setup, and [Core.Checked] called.
	Configure(*protocol.NodeSettings)
	// Measure adds what only the machine knows.
	Measure(*protocol.Heartbeat)
	NewSession() string
}

// Core is the node's side of the exchange with the leader. It is not safe for concurrent use.
// Its times are on a clock that never steps and that counts a machine's sleep.
type Core struct {
	world Driver
	hello protocol.Hello

	session    string
	open       bool // Assignments have come in this session.
	seq, acked uint64
	lastSignal uint64
	refused    string
	setup      *protocol.NodeSettings
	checked    bool
	sick       string

	runs    map[job.ID][]*run // Nearly always one: an older attempt lingers only while it dies.
	watches map[job.ID][]*watch
	unsent  map[job.ID]struct{}

	lease, leaseAsked time.Duration // When it ends, and when it was last asked for.
	beatDue           time.Duration
}

// NewCore starts from the runs that the node has on record.
func NewCore(world Driver, hello protocol.Hello, held []contract.RecordedRun) *Core {
	l := &Core{world: world, hello: hello, runs: map[job.ID][]*run{}, watches: map[job.ID][]*watch{}, unsent: map[job.ID]struct{}{}}
	for _, h := range held {
		r := &run{id: h.Run, uid: h.UID, started: true, steps: map[job.StepID]*step{}}
		for _, id := range h.Steps {
			r.steps[id] = &step{started: true}
		}
		l.runs[h.Run.Job] = append(l.runs[h.Run.Job], r)
	}
	return l
}

// Connected opens a new session, with whoever leads now.
func (l *Core) Connected(now time.Duration) {
	l.session = l.world.NewSession()
	l.open = false
	l.seq = 0
	l.acked = 0
	l.lastSignal = 0
	l.beatDue = now
	// What was only wanted came from the last leader. The new one says so again if it still holds.
	for id, runs := range l.runs {
		l.keep(id, slices.DeleteFunc(runs, func(r *run) bool { return !r.started }))
	}
}

// redescribe tells the leader of a change in the machine.
func (l *Core) redescribe(now time.Duration, machine topology.Machine) {
	l.hello.Machine = machine
	l.Connected(now)
}

// readdress tells the leader if the node's address has changed, as a guessed one does when a peer is first met.
func (l *Core) readdress(now time.Duration, address string) {
	if address != l.hello.Address {
		l.hello.Address = address
		l.Connected(now)
	}
}

// Checked takes the result of a health check: what is wrong, or nothing.
func (l *Core) Checked(now time.Duration, sick string) {
	if !l.checked || sick != l.sick {
		l.checked = true
		l.sick = sick
		l.beatDue = now
	}
}

// Refused is why the leader will not have this node, or nothing.
func (l *Core) Refused() string { return l.refused }

// Assign handles the leader's message.
func (l *Core) Assign(now time.Duration, o *protocol.Assignments) {
	switch {
	case o.Session != l.session:
		return
	case o.Greet:
		l.Connected(now)
		return
	case o.Refused != "":
		l.refused = o.Refused
		return
	case o.Seq <= l.seq:
		return
	}
	l.seq = o.Seq
	l.refused = ""
	if o.Settings != nil {
		l.setup = o.Settings
		l.world.Configure(o.Settings)
	}
	if o.Lease != 0 {
		l.renew(now, o.Lease)
	}
	for i := range o.Jobs {
		l.follow(now, &o.Jobs[i])
	}
	for _, s := range o.Signals {
		if r := l.find(s.Run); s.Number > l.lastSignal && r != nil && r.started {
			l.world.Signal(s.Run, s.Signal)
		}
		l.lastSignal = max(l.lastSignal, s.Number)
	}
	if !l.open {
		l.open = true
		l.beatDue = now
		l.resend(now, 0)
	}
}

// Tick repeats what the leader has not acted on. It must be called at least every protocol.ResendAfter.
func (l *Core) Tick(now time.Duration) {
	l.eachRun(func(r *run) { r.signalsSettled = r.signalled })
	l.resend(now, protocol.ResendAfter)
}

// beat sends the vitals with the next Flush.
func (l *Core) beat(now time.Duration) { l.beatDue = now }

// Flush sends what the calls so far have made necessary. Calling it after several gives fewer, larger messages.
func (l *Core) Flush(now time.Duration) {
	if l.session == "" {
		return
	}
	r := &protocol.NodeReport{Node: l.hello.Name, Session: l.session, Acked: l.seq}
	if now >= l.beatDue {
		r.Heartbeat = l.vitals()
		l.beatDue = now + protocol.HeartbeatEvery
		if !l.open {
			r.Hello = l.greeting()
			l.beatDue = now + protocol.ResendAfter/4
		}
	}
	if l.open {
		l.addFacts(now, r)
		l.askForLease(now, r)
	}
	if r.Heartbeat != nil || l.acked != l.seq || r.HasFacts() || r.Lease != 0 {
		l.acked = l.seq
		l.world.Send(r)
	}
}

// Busy reports whether anything may need repeating before the next heartbeat.
func (l *Core) Busy() bool { return !l.open || len(l.runs)+len(l.watches) > 0 }

func (l *Core) eachRun(visit func(*run)) {
	for _, id := range slices.Sorted(maps.Keys(l.runs)) {
		for _, r := range slices.Clone(l.runs[id]) {
			visit(r)
		}
	}
}

func (l *Core) greeting() *protocol.Hello {
	hello := l.hello
	l.eachRun(func(r *run) { hello.Holds = append(hello.Holds, r.id) })
	return &hello
}

func (l *Core) vitals() *protocol.Heartbeat {
	v := &protocol.Heartbeat{Unchecked: !l.open || !l.checked, Sick: l.sick}
	l.eachRun(func(r *run) {
		if r.stuck != "" && r.ended == nil {
			v.Stuck = append(v.Stuck, r.stuck)
		}
		if r.stray {
			v.Strays++
		}
	})
	l.world.Measure(v)
	return v
}

// metered lists the runs whose limit on CPU time only the leader can enforce, since they span nodes.
func (l *Core) metered() (runs []job.Run) {
	l.eachRun(func(r *run) {
		if r.job != nil && r.job.Request.CPUTime > 0 && len(r.job.Allocation) > 1 && r.started && r.ended == nil {
			runs = append(runs, r.id)
		}
	})
	return runs
}

// askForLease keeps at least four fifths of a lease in hand while any run needs one.
func (l *Core) askForLease(now time.Duration, r *protocol.NodeReport) {
	if l.lease-now > l.setup.Lease*4/5 || l.leaseAsked != 0 && now-l.leaseAsked < protocol.ResendAfter {
		return
	}
	for _, runs := range l.runs {
		if slices.ContainsFunc(runs, (*run).leased) {
			l.leaseAsked = cmp.Or(now, 1)
			r.Lease = l.leaseAsked
			return
		}
	}
}

// renew counts a lease from when it was asked for, so that no delay can lengthen it.
func (l *Core) renew(now, asked time.Duration) {
	l.lease = max(l.lease, asked+l.setup.Lease)
	if l.lease <= now {
		return
	}
	l.eachRun(func(r *run) {
		if r.leased() && r.started && !r.stray {
			l.world.Renew(r.id, l.lease-now)
		}
		l.reconcile(now, r)
	})
}
