package agent

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/topology"
)

// Launcher is the calls to the supervisor that a Core makes. A launch.Client has them.
type Launcher interface {
	StartRun(j *job.Job, host contract.HostSettings, control contract.RunControl, elapsed time.Duration)
	StartStep(run job.Run, step *job.Step, program *job.Program)
	SetControl(run job.Run, control contract.RunControl)
	StopStep(run job.Run, step job.StepID, cause *job.Cause)
	Signal(run job.Run, signal contract.Signal)
	Renew(run job.Run, remaining time.Duration)
	ForgetStep(run job.Run, step job.StepID)
	Forget(run job.Run)
}

// Driver is all that a Core acts on. No method may block, or call the Core before it has returned.
type Driver interface {
	Launcher
	// Send publishes a report to the leader. It may lose the report.
	Send(*protocol.NodeReport)
	// Watch has [Core.ProcessExited] called when the process ends, unless stop is called first.
	Watch(id job.ID, process job.Process) (stop func())
	// Configure has the node's health checked against new settings, and [Core.Checked] called with the result.
	Configure(*protocol.NodeSettings)
	// Measure adds to a heartbeat what only the machine knows, such as its load.
	Measure(*protocol.Heartbeat)
	// Reboot runs the order's command, and has [Core.RebootFailed] called if that fails.
	Reboot(*protocol.RebootOrder)
	// NewSession returns a session id that has never been used.
	NewSession() string
}

// Core is the node's side of the exchange with the leader. It is not safe for concurrent use.
// Its times are readings of a clock that never steps and that goes on while the machine sleeps.
type Core struct {
	driver   Driver
	hello    protocol.Hello
	session  session
	settings *protocol.NodeSettings // This is nil until the first assignments have come.

	// refusal is why the leader will not have this node, if it will not.
	refusal string
	// healthChecked is set once a health check has ended, and sickness is what the latest one found.
	healthChecked bool
	sickness      string

	// runs nearly always has one run for a job. An earlier attempt stays only while it dies.
	runs    map[job.ID][]*run
	watches map[job.ID][]*watch
	// unreported is the jobs that may have news for the next report.
	unreported map[job.ID]struct{}
	// texts outlasts sessions, since a digest means the same to every leader.
	texts *protocol.TextCache

	reboot       reboot
	lease        lease
	heartbeatDue time.Duration
}

// session is this node's registration with one leader.
type session struct {
	id string
	// open is set once the leader has accepted the hello, which its first assignments show.
	open bool
	// received is the number of the latest assignments, and acked is the latest that a report has acknowledged.
	received uint64
	acked    uint64
	// lastDirectSignal is the number of the latest protocol.DirectSignal.
	lastDirectSignal uint64
	// repeats paces the reports that only say again what the leader has not acted on.
	repeats repeats
}

// NewCore starts from the runs that the supervisor has on record.
func NewCore(driver Driver, hello protocol.Hello, recorded []contract.RecordedRun) *Core {
	c := &Core{
		driver:     driver,
		hello:      hello,
		runs:       map[job.ID][]*run{},
		watches:    map[job.ID][]*watch{},
		unreported: map[job.ID]struct{}{},
		texts:      protocol.NewTextCache(),
	}
	c.hello.CachesTexts = true
	for _, record := range recorded {
		r := c.addRun(record.Run)
		r.uid = record.UID
		r.started = true
		for _, id := range record.Steps {
			r.steps[id] = &step{started: true}
		}
	}
	return c
}

// Connected begins a new session, with whoever leads now.
func (c *Core) Connected(now time.Duration) {
	c.session = session{id: c.driver.NewSession()}
	c.heartbeatDue = now
	// A run that has not started is only the wish of the last leader. The new one assigns it again if it still holds.
	for id := range c.runs {
		c.removeRuns(id, func(r *run) bool { return !r.started })
	}
}

// setMachine tells the leader of a change in the hardware. Only a hello describes it, so a new session begins.
func (c *Core) setMachine(now time.Duration, machine topology.Machine) {
	c.hello.Machine = machine
	c.Connected(now)
}

// setAddress tells the leader if the node's address has changed, as a guessed one does when a peer is first met.
func (c *Core) setAddress(now time.Duration, address string) {
	if address != c.hello.Address {
		c.hello.Address = address
		c.Connected(now)
	}
}

// Checked takes the result of a health check, which is empty for a healthy node.
func (c *Core) Checked(now time.Duration, sickness string) {
	if c.healthChecked && sickness == c.sickness {
		return
	}
	c.healthChecked = true
	c.sickness = sickness
	c.heartbeatDue = now
}

// Refused says why the leader will not have this node, or nothing.
func (c *Core) Refused() string { return c.refusal }

// Assign handles a message from the leader. It ignores one of another session, or one older than the last.
func (c *Core) Assign(now time.Duration, message *protocol.Assignments) {
	switch {
	case message.Session != c.session.id:
		return
	case message.Greet:
		c.Connected(now)
		return
	case message.Refused != "":
		c.refusal = message.Refused
		return
	case message.Seq <= c.session.received:
		return
	}
	if !c.completePrograms(message) {
		c.Connected(now) // In a new session the leader sends everything in full.
		return
	}
	c.session.received = message.Seq
	c.session.repeats = repeats{}
	c.refusal = ""
	if message.Settings != nil {
		c.settings = message.Settings
		c.driver.Configure(message.Settings)
	}
	if message.Lease != 0 {
		c.renewLease(now, message.Lease)
	}
	for i := range message.Jobs {
		c.assignJob(now, &message.Jobs[i])
	}
	c.deliverDirectSignals(message.Signals)
	if !c.session.open {
		c.session.open = true
		c.heartbeatDue = now
		c.queueResends(now, 0) // This leader has heard nothing yet.
	}
}

// Tick repeats what the leader has not acted on. It must be called at least every protocol.ResendAfter.
func (c *Core) Tick(now time.Duration) {
	for _, r := range c.allRuns() {
		r.signals.settled = r.signals.passedOn
	}
	if now >= c.session.repeats.notBefore {
		c.session.repeats.queued = true
		c.queueResends(now, protocol.ResendAfter)
	}
}

// Busy reports whether anything may need repeating before the next heartbeat.
func (c *Core) Busy() bool { return !c.session.open || len(c.runs) > 0 || len(c.watches) > 0 }

// allRuns lists the runs by job id. The order must not come from a map, or a simulation could not be repeated.
func (c *Core) allRuns() []*run {
	var all []*run
	for _, id := range slices.Sorted(maps.Keys(c.runs)) {
		all = append(all, c.runs[id]...)
	}
	return all
}

// findRun returns nil for a run that is not known here.
func (c *Core) findRun(id job.Run) *run {
	for _, r := range c.runs[id.Job] {
		if r.id == id {
			return r
		}
	}
	return nil
}

func (c *Core) addRun(id job.Run) *run {
	r := &run{id: id, steps: map[job.StepID]*step{}}
	c.runs[id.Job] = append(c.runs[id.Job], r)
	return r
}

// removeRuns forgets those of a job's runs that match.
func (c *Core) removeRuns(id job.ID, matches func(*run) bool) {
	c.runs[id] = slices.DeleteFunc(c.runs[id], matches)
	if len(c.runs[id]) == 0 {
		delete(c.runs, id)
	}
}
