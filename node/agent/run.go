package agent

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
)

// run is what the leader wants of one run, what the supervisor has been told of it, and what is left to report.
type run struct {
	id  job.Run
	uid uint32

	// The leader's latest assignment sets these.
	job       *job.Job // This is nil until the leader has spoken of the run since this daemon started.
	wanted    contract.RunControl
	startedAt time.Duration // This is on this node's clock.
	beganAt   time.Duration // This is like startedAt, but suspensions do not move it.
	nextStep  job.StepID    // Every step with a lower id exists, or did.
	stray     bool          // The leader no longer wants the run, and it has been told to stop.

	// These say what the supervisor has been told.
	started bool
	applied *contract.RunControl // This is nil for a run that an earlier daemon started.
	steps   map[job.StepID]*step
	signals signalQueue

	// The supervisor's events set these.
	stopping *job.Cause          // The node has begun to end the run by itself, as at its time limit.
	stuck    string              // This names a process that KILL has not ended.
	result   *contract.RunResult // This is set once nothing of the run remains.

	// reportedAt is when all of its events last went out, and reportAll asks for that again.
	reportedAt time.Duration
	reportAll  bool
}

// step is one step of a run, from its assignment until the leader has committed its end.
type step struct {
	assignment protocol.StepAssignment // Its step and program are dropped once it has started.
	started    bool
	stopped    bool
	end        *contract.StepEnd
	reported   bool // Its end has gone out at least once.
}

// leased reports whether the run may go on only while the node holds a lease.
func (r *run) leased() bool { return r.job != nil && r.job.Request.Requeue == job.RequeueLeased }

// alive reports whether the supervisor has the run, and has not said that it is over.
func (r *run) alive() bool { return r.started && r.result == nil }

func (r *run) stepIDs() []job.StepID { return slices.Sorted(maps.Keys(r.steps)) }

// assignJob takes in all that the leader wants of this node about one job.
func (c *Core) assignJob(now time.Duration, assignment *protocol.Assignment) {
	id := assignment.Run.Job
	c.setWatches(id, assignment.Watch)
	for _, r := range slices.Clone(c.runs[id]) {
		if !assignment.Booked || r.id != assignment.Run {
			c.dropRun(now, r)
		}
	}
	if !assignment.Booked {
		return
	}
	r := c.findRun(assignment.Run)
	if r == nil {
		r = c.addRun(assignment.Run)
	}
	if assignment.Job != nil && r.job == nil && assignment.Job.SuspendedAt.IsZero() {
		r.beganAt = now - assignment.Elapsed - assignment.Job.SuspendedFor
	}
	if assignment.Job != nil {
		r.job = assignment.Job
		r.uid = assignment.Job.User.UID
		// A daemon that has restarted learns only now that the run needs the lease which it already holds.
		if r.leased() && r.started && c.lease.left(now) > 0 {
			c.driver.Renew(r.id, c.lease.left(now))
		}
	}
	r.wanted = assignment.Control
	r.startedAt = now - assignment.Elapsed
	r.nextStep = assignment.Created
	r.signals.assigned = assignment.Signals
	if r.wanted.Stop != nil {
		r.stopping = nil // The leader knows by now.
	}
	c.assignSteps(r, assignment)
	c.reconcile(now, r)
}

// assignSteps notes the steps that should run, and forgets those that the leader no longer asks about.
func (c *Core) assignSteps(r *run, assignment *protocol.Assignment) {
	wanted := map[job.StepID]bool{job.ExternStep: true}
	for _, id := range assignment.Later {
		wanted[id] = true
	}
	for _, assigned := range assignment.Steps {
		wanted[assigned.ID] = true
		if r.steps[assigned.ID] == nil {
			r.steps[assigned.ID] = new(step)
		}
		s := r.steps[assigned.ID]
		s.assignment.Stop = assigned.Stop
		if assigned.Step != nil && !s.started {
			s.assignment = assigned
		}
	}
	for _, id := range r.stepIDs() {
		s := r.steps[id]
		running := s.started && s.end == nil
		if wanted[id] || running {
			continue
		}
		delete(r.steps, id)
		if s.started {
			c.driver.ForgetStep(r.id, id)
		}
	}
}

// dropRun gets rid of a run that is not assigned. One that is alive is first stopped, and meanwhile the heartbeat
// counts it as a stray, which keeps new work off the node.
func (c *Core) dropRun(now time.Duration, r *run) {
	if !r.alive() {
		if r.started {
			c.driver.Forget(r.id)
		}
		c.removeRuns(r.id.Job, func(other *run) bool { return other == r })
		return
	}
	if r.stray {
		return
	}
	r.stray = true
	c.heartbeatDue = now
	cause := &job.Cause{Kind: job.ByNodeLoss, Node: c.hello.Name, Detail: "the cluster had given this run up"}
	c.driver.SetControl(r.id, contract.RunControl{Stop: cause})
}

// Event takes in news from the supervisor.
func (c *Core) Event(now time.Duration, event contract.Event) {
	r := c.findRun(event.Run)
	if r == nil {
		return
	}
	switch {
	case event.StepEnded != nil:
		r.steps[event.StepEnded.Step] = &step{started: true, end: event.StepEnded}
	case event.Stopping != nil && r.wanted.Stop == nil:
		r.stopping = event.Stopping
		r.reportAll = true
	case event.Stuck != nil:
		r.stuck = *event.Stuck
		c.heartbeatDue = now
	case event.Ended != nil:
		r.result = event.Ended
		r.reportAll = true
		if r.stray || r.stuck != "" {
			c.heartbeatDue = now // The last heartbeat named the run, and keeps work off the node.
		}
	}
	c.unreported[r.id.Job] = struct{}{}
	if r.stray && r.result != nil {
		c.dropRun(now, r)
		for _, next := range c.runs[r.id.Job] {
			c.reconcile(now, next) // The next attempt has been waiting for this one to die.
		}
	}
}
