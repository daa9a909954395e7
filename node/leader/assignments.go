package leader

// This file makes the messages that tell each node what the state wants of it.

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
	"skerry/node/state"
)

// maxDirectSignals is how many go in one message. Each takes under 100 bytes.
const maxDirectSignals = 1000

// markDirty has a job's assignment sent to a node. A node without an open session gets all of them when it has one.
func (c *Core) markDirty(node string, id job.ID) {
	if s := c.sessions[node]; s != nil && s.open {
		s.outbox.dirty[id] = struct{}{}
		c.unflushed[node] = struct{}{}
	}
}

// Flush sends the assignments that the calls so far have made necessary.
// Calling it after several of them gives fewer, larger messages.
func (c *Core) Flush(now time.Time) {
	if c.settingsChanged {
		c.settingsChanged = false
		for name, s := range c.sessions {
			s.outbox.settingsCurrent = false
			c.unflushed[name] = struct{}{}
		}
	}
	// An assignment carries the job's age, by which the node enforces its time limit.
	if len(c.unflushed) == 0 || c.clockShifts > 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.unflushed)) {
		s := c.sessions[name]
		if s == nil || !s.open || s.outbox.inFlight != nil {
			continue
		}
		if n := c.state.Node(name); n != nil {
			c.sendAssignments(now, s, n)
		} else {
			s.close() // The node was deleted while it ran, so it joins as a new one.
		}
	}
	clear(c.unflushed)
}

// sendAssignments sends one message with as much as fits of what the node lacks, if it lacks anything.
func (c *Core) sendAssignments(now time.Time, s *session, n *state.Node) {
	box := &s.outbox
	message := &protocol.Assignments{
		Session:  s.id,
		Seq:      box.seq + 1,
		Settings: c.changedSettings(box, n),
		Lease:    box.lease,
	}
	builder := assignmentBuilder{state: c.state, now: now, node: n.Name, delivered: box.delivered}
	for _, id := range slices.Sorted(maps.Keys(box.dirty)) {
		if builder.full() {
			break
		}
		assignment := builder.build(id)
		message.Jobs = append(message.Jobs, assignment)
		if len(assignment.Later) == 0 {
			delete(box.dirty, id)
		}
	}
	// A signal must not overtake the start of its step.
	if len(box.dirty) == 0 {
		message.Signals = slices.Clip(box.directSignals[:min(len(box.directSignals), maxDirectSignals)])
	}
	if message.Settings == nil && len(message.Jobs) == 0 && len(message.Signals) == 0 && message.Lease == 0 {
		return
	}
	box.sent(now, message)
	c.driver.Send(n.Name, message)
}

// changedSettings returns the node's settings if they differ from those that it has acknowledged, and otherwise nil.
func (c *Core) changedSettings(box *outbox, n *state.Node) *protocol.NodeSettings {
	if box.settingsCurrent && box.settings != nil {
		return nil
	}
	settings := c.settingsOf(n)
	if reflect.DeepEqual(settings, box.settings) {
		box.settingsCurrent = true
		return nil
	}
	return settings
}

func (c *Core) settingsOf(n *state.Node) *protocol.NodeSettings {
	cluster := c.state.Settings
	host := n.Settings.Host
	host.Hardware = n.Hardware
	return &protocol.NodeSettings{
		Host:          host,
		Health:        n.Settings.Health,
		OffGPUs:       n.OffGPUs,
		Admins:        cluster.Admins,
		LimitedUsers:  slices.Sorted(maps.Keys(cluster.Policy.UserLimits)),
		LimitedGroups: slices.Sorted(maps.Keys(cluster.Policy.GroupLimits)),
		Lease:         cluster.NodeTimeout / 2,
	}
}

// assignmentBuilder derives the assignments of one message from the state, and counts their encoded bytes.
type assignmentBuilder struct {
	state     *state.State
	now       time.Time
	node      string
	delivered map[job.ID]deliveredRun
	size      int
}

func (b *assignmentBuilder) full() bool { return b.size >= protocol.MessageBudget }

// build makes the assignment for one job. The steps that do not fit are listed in its Later.
func (b *assignmentBuilder) build(id job.ID) protocol.Assignment {
	j := b.state.Job(id)
	assignment := b.buildHeader(id, j)
	b.size += wire.Size(assignment)
	if !assignment.Booked {
		return assignment
	}
	b.addSteps(&assignment, j)
	if len(assignment.Later) > 0 {
		assignment.Signals = nil // A signal must not overtake the start of its step.
	}
	return assignment
}

// buildHeader makes all of an assignment but its steps. The job is nil if it has left the state.
func (b *assignmentBuilder) buildHeader(id job.ID, j *job.Job) protocol.Assignment {
	if j == nil {
		return protocol.Assignment{Run: job.Run{Job: id}}
	}
	assignment := protocol.Assignment{Run: j.Run()}
	for _, process := range state.Watched(j) {
		if process.Node == b.node {
			assignment.Watch = append(assignment.Watch, process)
		}
	}
	if alloc := j.Allocation.On(b.node); alloc == nil || alloc.Released {
		return assignment
	}
	assignment.Booked = true
	assignment.Elapsed = j.Elapsed(b.now)
	assignment.Control = controlOf(j, b.state.Settings.Policy.PreemptGrace)
	assignment.Created = state.StepsCreated(j)
	assignment.Signals = b.state.SignalsFor(id, b.node)
	if run, found := b.delivered[id]; !found || run.attempt != j.Attempt {
		assignment.Job = forLaunch(j)
	}
	return assignment
}

// addSteps lists the steps that should run on the node. Those that it lacks come with their programs, while they fit.
func (b *assignmentBuilder) addSteps(assignment *protocol.Assignment, j *job.Job) {
	var delivered []job.StepID
	nodeHasJob := assignment.Job == nil
	if nodeHasJob {
		delivered = b.delivered[j.ID].steps
	}
	// A message that does not bring the job must bring at least one step, or a large step would never get through.
	mustAdd := nodeHasJob
	for step := range j.OpenSteps() {
		if !runsOn(j, step, b.node) {
			continue
		}
		assigned := protocol.StepAssignment{ID: step.ID, Stop: step.Stop}
		if !slices.Contains(delivered, step.ID) {
			if b.full() && !mustAdd {
				// It is still listed, or a node that has it running would take it for unwanted.
				assignment.Later = append(assignment.Later, step.ID)
				assignment.Created = min(assignment.Created, max(0, step.ID))
				continue
			}
			assigned.Step = step
			assigned.Program = b.state.Program(j.ID, step.ID)
			mustAdd = false
		}
		b.size += wire.Size(assigned)
		assignment.Steps = append(assignment.Steps, assigned)
	}
}

// runsOn reports whether the leader still awaits a step's result from a node. The extern step is the node's own affair.
func runsOn(j *job.Job, step *job.Step, node string) bool {
	if step.State != job.Running && !j.State.Ended() {
		return false
	}
	alloc := step.On(node)
	return alloc != nil && alloc.Result == nil && step.ID != job.ExternStep
}

// controlOf says whether a booked job should run, pause or stop.
func controlOf(j *job.Job, preemptGrace time.Duration) contract.RunControl {
	control := contract.RunControl{TimeLimit: j.TimeLimit, Suspended: j.State == job.Suspended}
	if j.State == job.Running || j.State == job.Suspended {
		return control
	}
	control.Stop = j.Cause
	if control.Stop == nil {
		control.Stop = &job.Cause{Kind: job.ByJobEnd}
	}
	if control.Stop.Kind == job.ByPreemption {
		control.Grace = preemptGrace
	}
	return control
}

// forLaunch copies a job without its steps, and without the lists that only the scheduler needs. Those can be huge.
func forLaunch(j *job.Job) *job.Job {
	slim := withoutSteps(j)
	slim.Avoid = nil
	request := &slim.Request
	request.Dependency = request.Dependency.Head()
	request.Shape.Nodes = nil
	request.Shape.Exclude = nil
	request.Shape.Layout.Hosts = nil
	request.Partitions = nil
	request.MailTypes = nil
	request.Unread = nil
	return slim
}

func withoutSteps(j *job.Job) *job.Job {
	slim := *j
	slim.Steps = nil
	return &slim
}
