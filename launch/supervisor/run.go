package supervisor

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/identity"
	"skerry/launch/journal"
	"skerry/launch/protocol"
	"skerry/launch/supervisor/grant"
	"skerry/launch/supervisor/hook"
	"skerry/launch/supervisor/meter"
)

// run is one attempt at a job on this node, from its start until nothing of it remains.
type run struct {
	sup     *supervisor
	id      job.Run
	node    string
	job     *job.Job
	host    *contract.HostSettings
	cleanup *journal.Cleanup // It names the run's cgroup and scratch directory.
	group   *cgroup.Group
	meter   *meter.Run
	grant   *grant.Grant // It is set before ready is closed, unless the run is ending by then.

	ready     chan struct{} // It is closed when steps may start their tasks, or never will.
	ending    chan struct{} // It is closed, under mu, when the run has been stopped or its script has ended.
	stepEnded chan struct{} // It has a token when a step has left steps.

	// mu guards the fields below, and the changing fields of each of the run's steps.
	mu        sync.Mutex
	steps     map[job.StepID]*step // These have not ended.
	seenSteps map[job.StepID]bool  // It has every step ever, so that none starts twice.
	// jobEnv has the variables that the job was submitted with, if it has a script or an image, and its first step
	// ran on this node.
	jobEnv     job.Environ
	cause      *job.Cause // It is why the run is being stopped. The end of its script sets none.
	scriptExit *job.Exit  // It is set when the batch script has ended here.
	hasCgroup  bool
	over       bool // It is ending and its last step has ended.
	forgotten  bool
	lastSignal int // It is the serial of the last signal that was delivered.
	suspended  bool
	clock      stopwatch
	deadlines  deadlines
	// idleWarning is the last that the user was shown.
	idleWarning job.IdleWarning
}

// startRun puts a new run on record, and starts its goroutine.
func (s *supervisor) startRun(command *protocol.Command) {
	cleanup := s.planCleanup(command.Job, command.Host)
	r := &run{
		sup:       s,
		id:        command.Run,
		node:      s.self.Node,
		job:       command.Job,
		host:      command.Host,
		cleanup:   cleanup,
		group:     s.tree.Job(cleanup.Cgroup, cleanup.Mark),
		ready:     make(chan struct{}),
		ending:    make(chan struct{}),
		stepEnded: make(chan struct{}, 1),
		steps:     map[job.StepID]*step{},
		seenSteps: map[job.StepID]bool{},
		clock:     startStopwatch(max(0, contract.BootClock()-command.Moment)),
	}
	r.meter = meter.NewRun(meter.RunConfig{
		Node:     r.node,
		Group:    r.group,
		Victims:  s.victims,
		Status:   r.statusForMeter,
		OnSample: r.enforceCPUTime,
	})
	recorded := make(chan error, 1)
	s.journal.Add(journal.Record{Run: r.id, Started: cleanup}, journal.Now, func(err error) { recorded <- err })
	s.registry.addRun(r.id, r)
	r.setControl(command.Control)
	r.killIfShuttingDown()
	s.activity.goWork(func() { r.execute(recorded) })
}

// execute is the run's goroutine. recorded says when the run's start is on disk.
func (r *run) execute(recorded <-chan error) {
	r.sup.logRunStarted(r.job)
	var result contract.RunResult
	// A run that arrives already stopped makes nothing, and has neither prolog nor epilog.
	began := !isClosed(r.ending)
	if began {
		result.Drain = r.setUp(recorded)
	}
	close(r.ready)

	<-r.ending
	for r.isActive() {
		<-r.stepEnded
	}

	result.Usage, result.Samples = r.meter.Finish()
	r.mu.Lock()
	result.Cause = r.cause
	result.Elapsed = r.clock.elapsed()
	scriptExit := r.scriptExit
	r.deadlines.stopTimer()
	r.mu.Unlock()

	r.sup.newKiller(r.group, r.reportStuck).removeGroup()
	r.sup.registry.releaseCgroup(r.cleanup.Cgroup)
	if began {
		epilogFailure := r.sup.cleanUp(r.cleanup)
		result.Drain = cmp.Or(result.Drain, epilogFailure)
	}
	r.mu.Lock()
	r.emitLocked(contract.Event{Ended: &result}, journal.Now)
	r.mu.Unlock()
	r.sup.logRunEnded(r.job, scriptExit, &result)
}

// setUp does all that has to come before the run's first step, and stops the run if that fails.
//
// It returns the reason to drain the node, if any. A prolog's failure is the admin's own verdict on the node, so it
// drains it at once. Any other fault may pass, and the cluster drains a node that has several in a row.
func (r *run) setUp(recorded <-chan error) (drain string) {
	if err := r.prepare(recorded); err != nil {
		r.failToStart(err)
		return ""
	}
	if err := hook.Run(hook.Prolog, r.host.Prolog, r.cleanup.HookEnv, r.ending); err != nil {
		r.failToStart(err)
		return contract.OneLine(err.Error())
	}
	return ""
}

// prepare makes the run's cgroup and scratch directory.
func (r *run) prepare(recorded <-chan error) (err error) {
	r.grant, err = grant.ForJob(r.job, r.node, r.host, r.sup.machineGPUs())
	if err != nil {
		return err
	}
	if err := identity.Check(r.job.User); err != nil {
		return err
	}
	// The cgroup is made while the journal syncs. After a crash, one that is not on record is found and removed anyway.
	errCgroup := r.group.Create(r.grant.Limits)
	errJournal := <-recorded
	if err := errors.Join(errCgroup, errJournal); err != nil {
		return err
	}
	r.mu.Lock()
	r.hasCgroup = true
	if r.suspended {
		r.updateFreezerLocked()
	}
	r.mu.Unlock()
	r.meter.Start(r.grant)
	return r.sup.makeScratch(r.cleanup.Scratch, r.job.User)
}

func (r *run) failToStart(err error) {
	r.sup.log.Error("a job could not start", "job", r.id.Job, "error", err)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopLocked(r.nodeFault(err))
}

func (r *run) nodeFault(err error) *job.Cause {
	return &job.Cause{Kind: job.ByNodeFault, Node: r.node, Detail: contract.OneLine(err.Error())}
}

// isActive reports whether the run has steps or may get some. Once it has reported false, the run takes no more.
func (r *run) isActive() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if isClosed(r.ending) && len(r.steps) == 0 {
		r.over = true
	}
	return !r.over
}

func (r *run) elapsed() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clock.elapsed()
}

func (r *run) statusForMeter() meter.RunStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := meter.RunStatus{Elapsed: r.clock.elapsed(), Suspended: r.suspended}
	for _, s := range r.steps {
		if isClosed(s.hasCgroup) {
			status.Steps = append(status.Steps, s.meter)
		}
	}
	return status
}

// emitLocked records and reports an event of this run, unless the run has been forgotten.
func (r *run) emitLocked(event contract.Event, urgency journal.Urgency) {
	if !r.forgotten {
		event.Run = r.id
		r.sup.emit(event, urgency)
	}
}

func (r *run) reportStuck(process string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.emitLocked(contract.Event{Stuck: &process}, journal.Now)
}
