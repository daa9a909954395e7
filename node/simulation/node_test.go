package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/topology"
)

// node is a machine: an agent.Core over a launcher that only pretends to run things.
type node struct {
	*sim
	name, journal string
	skew          time.Duration
	cut, faulty   bool
	unmounted     bool // Scripts cannot start for a path.
	format        int  // Its next daemon runs a release of this format.
	boots         int  // It counts how often the machine has lost power.
	nodeSettings  *protocol.NodeSettings

	// linkRate is the bytes that the node can send in a second, or zero for any number. What it has sent so far will
	// have left at linkFreeAt.
	linkRate   int
	linkFreeAt time.Duration

	core        *agent.Core // It is nil while the daemon is down.
	connectedTo *term
	runs        map[job.Run]*fakeRun
	// lastEventAt is when the latest event reaches the daemon, so that no event overtakes another.
	lastEventAt time.Duration
}

// fakeRun is the launcher's record, which outlives daemons and reboots.
type fakeRun struct {
	job     *job.Job
	started time.Duration
	lease   time.Duration
	stop    *job.Cause
	ended   bool
	steps   map[job.StepID]*fakeStep
	events  []contract.Event

	suspended  bool
	lastSignal int // This is the serial of the last signal that was delivered.
}

type fakeStep struct {
	started          time.Duration
	ended, forgotten bool
}

const fastestClock = 3 * time.Hour

func newNode(s *sim, name string) *node {
	n := &node{sim: s, name: name, journal: "disk", format: api.Format, runs: map[job.Run]*fakeRun{}}
	if s.oneIn(4) {
		n.skew = pick(s, []time.Duration{-5 * time.Hour, fastestClock})
	}
	s.after(0, n.startDaemon)
	s.every(250*time.Millisecond, func() bool {
		n.drive(func() { n.core.Tick(n.now) })
		if n.core != nil && n.core.Refused() != "" { // Its admin upgrades it.
			n.stopDaemon(time.Second)
		}
		if n.connectedTo != s.term && (s.faultsOver || s.oneIn(8)) {
			n.drive(func() {
				n.connectedTo = s.term
				n.core.Connected(n.now)
			})
		}
		return true
	})
	return n
}

func (n *node) wall() time.Time { return epoch.Add(n.now + n.skew) }

// timeOnLink returns how long a message waits behind the node's earlier ones, and then takes to leave.
func (n *node) timeOnLink(to *node, bytes int) time.Duration {
	if n.linkRate == 0 || to == n || n.faultsOver {
		return 0
	}
	n.linkFreeAt = max(n.linkFreeAt, n.now) + time.Duration(bytes)*time.Second/time.Duration(n.linkRate)
	return min(n.linkFreeAt-n.now, time.Minute) // The cap lets the link drain soon after the faults end.
}

func (n *node) speedUpLink() {
	n.linkRate = 0
	n.linkFreeAt = 0
}

func (n *node) drive(do func()) {
	if n.core != nil {
		do()
		n.core.Flush(n.now)
	}
}

func (n *node) sortedRuns() []job.Run {
	return slices.SortedFunc(maps.Keys(n.runs), func(a, b job.Run) int {
		return cmp.Or(int(a.Job-b.Job), a.Attempt-b.Attempt)
	})
}

func (n *node) startDaemon() {
	var held []contract.RecordedRun
	for _, id := range n.sortedRuns() {
		h := contract.RecordedRun{Run: id, UID: n.runs[id].job.User.UID}
		for step, s := range n.runs[id].steps {
			if !s.forgotten {
				h.Steps = append(h.Steps, step)
			}
		}
		held = append(held, h)
	}
	machine := topology.Machine{Memory: 8 * topology.GiB, GPUs: cards}
	for i := range 4 {
		machine.Cores = append(machine.Cores, topology.Core{Threads: []int{i}})
	}
	joined := state.Joined{Name: n.name, Journal: n.journal, Address: n.name, Machine: machine, Format: n.format}
	joined.RunsContainers = n.runsContainers()
	joined.Boot = fmt.Sprint("boot", n.boots)
	n.format = api.Format
	n.core = agent.NewCore(n, protocol.Hello{Joined: joined}, held)
	n.connectedTo = nil
	for _, id := range n.sortedRuns() {
		for _, e := range n.runs[id].events {
			if e.StepEnded == nil || !n.runs[id].steps[e.StepEnded.Step].forgotten {
				n.deliverEvent(e)
			}
		}
	}
}

func (n *node) stopDaemon(span time.Duration) {
	n.core = nil
	n.after(span, n.startDaemon)
	if n.term.on == n {
		n.term.dead = true
		n.elect(pick(n.sim, n.nodes))
	}
}

// powerOff ends every process. The launcher says so when the daemon is back.
func (n *node) powerOff() {
	for _, id := range n.sortedRuns() {
		n.finish(id, n.runs[id], &job.Cause{Kind: job.ByNodeLoss, Node: n.name})
	}
	n.users.killAllOn(n)
	n.boots++
}

func (n *node) deliverEvent(e contract.Event) {
	core := n.core
	n.lastEventAt = max(n.lastEventAt, n.now+n.upTo(3*time.Millisecond))
	n.after(n.lastEventAt-n.now, func() {
		if n.core == core {
			n.drive(func() { n.core.Event(n.now, e) })
		}
	})
}

func (n *node) record(r *fakeRun, e contract.Event) {
	r.events = append(r.events, e)
	n.deliverEvent(e)
}

func (n *node) endStep(run job.Run, r *fakeRun, id job.StepID, exit job.Exit, cause *job.Cause) {
	if s := r.steps[id]; !s.ended {
		s.ended = true
		result := job.StepResult{Exit: exit, Cause: cause, Elapsed: n.now - s.started}
		n.record(r, contract.Event{Run: run, StepEnded: &contract.StepEnd{Step: id, Result: result}})
	}
}

func (n *node) finish(run job.Run, r *fakeRun, cause *job.Cause) {
	if r.ended {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(r.steps)) {
		n.endStep(run, r, id, job.Exit{Signal: int(syscall.SIGKILL)}, cmp.Or(cause, &job.Cause{Kind: job.ByJobEnd}))
	}
	r.ended = true
	n.record(r, contract.Event{Run: run, Ended: &contract.RunResult{Cause: cause, Elapsed: n.now - r.started}})
}

func (n *node) stopRun(run job.Run, r *fakeRun, cause *job.Cause, within time.Duration) {
	if r.stop == nil && !r.ended {
		r.stop = cause
		n.record(r, contract.Event{Run: run, Stopping: cause})
		n.after(n.upTo(within), func() { n.finish(run, r, cause) })
	}
}

// runsContainers is true of all nodes but one.
func (n *node) runsContainers() bool { return n != n.nodes[0] }

func (n *node) StartRun(j *job.Job, _ contract.HostSettings, control contract.RunControl, elapsed time.Duration) {
	run := j.Run()
	if j.Request.Container != nil && !n.runsContainers() {
		n.fatalf("%s has no runtime, and was told to start %v, which has an image", n.name, run)
	}
	if n.runs[run] != nil {
		n.fatalf("%s was told twice to start %v", n.name, run)
	}
	r := &fakeRun{job: j, started: n.now, suspended: control.Suspended, steps: map[job.StepID]*fakeStep{}}
	n.runs[run] = r
	if n.faulty {
		n.finish(run, r, &job.Cause{Kind: job.ByNodeFault, Node: n.name})
		return
	}
	n.note("run started", n.name, run)
	n.checkStart(n, j)
	if control.TimeLimit > 0 {
		n.after(max(0, control.TimeLimit-elapsed), func() {
			n.stopRun(run, r, &job.Cause{Kind: job.ByTimeLimit}, time.Second)
		})
	}
}

func (n *node) StartStep(run job.Run, step *job.Step, p *job.Program) {
	r := n.runs[run]
	if r.ended || r.stop != nil {
		return
	}
	r.steps[step.ID] = &fakeStep{started: n.now}
	if step.ID == job.BatchStep && n.unmounted {
		n.endStep(run, r, step.ID, job.Exit{Code: 1}, &job.Cause{Kind: job.ByBadLaunch, Node: n.name, Path: "/shared"})
		n.finish(run, r, nil)
		return
	}
	n.checkStepStart(n, r.job, step.ID)
	var span time.Duration
	var exit job.Exit
	if _, err := fmt.Sscan(string(p.Env), &span, &exit.Code); err != nil {
		n.fatalf("the program of %v.%s arrived as %+v", run, step.ID, p)
	}
	if step.ID == job.BatchStep && p.Script == "" {
		n.fatalf("the script of %v did not arrive", run)
	}
	mayEnd := func() bool { return !r.suspended }
	if step.ID == job.BatchStep && r.job.Request.Comment == awaitsSignal && n.log.state.Format > 1 {
		sent := n.signalOnce(run)
		mayEnd = func() bool { return !r.suspended && n.users.delivered[delivery{n.name, sent}] }
	}
	var end func()
	end = func() {
		switch {
		case r.ended || r.stop != nil || r.steps[step.ID].ended:
		case !mayEnd():
			n.after(time.Second, end)
		default:
			n.endStep(run, r, step.ID, exit, nil)
			if step.ID == job.BatchStep {
				n.users.finished[run] = finish{exit, n, n.journal}
				n.finish(run, r, nil)
			}
		}
	}
	n.after(span, end)
}

func (n *node) SetControl(run job.Run, control contract.RunControl) {
	if control.Suspended {
		n.note("suspended", n.name, run)
	}
	n.runs[run].suspended = control.Suspended
	if control.Stop != nil {
		n.stopRun(run, n.runs[run], control.Stop, control.Grace+n.settings.KillWait)
	}
}

func (n *node) StopStep(run job.Run, id job.StepID, cause *job.Cause) {
	if r := n.runs[run]; !r.ended {
		r.steps[id] = cmp.Or(r.steps[id], &fakeStep{started: n.now})
		n.endStep(run, r, id, job.Exit{Signal: int(syscall.SIGTERM)}, cause)
	}
}

func (n *node) Renew(run job.Run, remaining time.Duration) {
	r := n.runs[run]
	r.lease = n.now + remaining
	n.after(remaining, func() {
		if r.lease <= n.now && !r.ended {
			n.note("lease ran out", n.name, run)
			n.finish(run, r, &job.Cause{Kind: job.ByLease, Node: n.name})
		}
	})
}

func (n *node) ForgetStep(run job.Run, id job.StepID) {
	if s := n.runs[run].steps[id]; s != nil {
		s.forgotten = true
	}
}

func (n *node) Forget(run job.Run) {
	if !n.runs[run].ended {
		n.fatalf("%s forgot %v while it ran", n.name, run)
	}
	delete(n.runs, run)
}

func (n *node) Signal(run job.Run, signal contract.Signal) {
	r := n.runs[run]
	if signal.Serial <= r.lastSignal {
		n.note("repeated signal dropped", n.name, run)
		return
	}
	r.lastSignal = signal.Serial
	if _, text, isMessage := strings.Cut(signal.Message, ": "); isMessage {
		signal.Number, _ = strconv.Atoi(text)
	}
	n.checkSignal(n, sentSignal{run.Job, signal.Number})
	if core := n.core; !n.faultsOver && n.oneIn(30) { // The daemon dies before it can say that it has delivered this.
		n.after(0, func() {
			if n.core == core {
				n.stopDaemon(time.Second)
			}
		})
	}
}

func (n *node) Send(r *protocol.NodeReport) {
	t := n.connectedTo
	send(n.sim, n, t.on, r, func(r *protocol.NodeReport) {
		t.drive(func(now time.Time) { t.core.Report(now, r) })
	})
}

func (n *node) Watch(id job.ID, p job.Process) (stop func()) {
	core := n.core
	stopped := false
	n.every(300*time.Millisecond, func() bool {
		if stopped || n.core != core {
			return false
		}
		if n.users.alive[p] {
			return true
		}
		n.drive(func() { n.core.ProcessExited(state.ProcessExit{Job: id, Process: p}) })
		return false
	})
	return func() { stopped = true }
}

func (n *node) Configure(nodeSettings *protocol.NodeSettings) {
	n.nodeSettings = nodeSettings
	n.after(0, func() { n.drive(func() { n.core.Checked(n.now, "") }) })
}

// heldMemory is what files in /dev/shm hold of every node, throughout.
const heldMemory = 512 * topology.MiB

func (n *node) Measure(heartbeat *protocol.Heartbeat) {
	heartbeat.Clock = n.wall()
	heartbeat.HeldMemory.Bytes = heldMemory
}

func (n *node) NewSession() string { return fmt.Sprint("session", n.next()) }
