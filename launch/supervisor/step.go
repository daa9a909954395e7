package supervisor

import (
	"cmp"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/journal"
	"skerry/launch/protocol"
	"skerry/launch/spawn"
	"skerry/launch/stepio"
	"skerry/launch/supervisor/grant"
	"skerry/launch/supervisor/meter"
	"skerry/launch/supervisor/shm"
	"skerry/launch/supervisor/task"
)

// exitBeforeStart is the exit of a step that was stopped before any of its tasks ran.
var exitBeforeStart = job.Exit{Signal: int(unix.SIGTERM)}

// step is one step's part on this node. It is the batch script, a step of srun's, or the extern step, which has
// logins and no tasks.
type step struct {
	run       *run
	spec      *job.Step
	program   *job.Program
	jobEnv    job.Environ // It is the run's.
	group     *cgroup.Group
	startedAt time.Duration  // It is on the run's clock.
	streams   *stepio.Server // Only a step of srun's has them.
	errorFile *errorFile     // Only the batch script has one.

	// These are set before hasCgroup is closed.
	grant *grant.Grant
	meter *meter.Step

	hasCgroup chan struct{} // It is closed when the step's cgroup exists.
	stopped   chan struct{} // It is closed when cause is first set.
	killed    chan struct{} // It is closed when the step gets no more time to exit.
	changed   chan struct{} // It has a token when active or launching has changed.

	// containerSession is the session of the processes that keep its container, or zero; see step_container.go.
	containerSession atomic.Int64

	// run.mu guards the fields below.
	cause *job.Cause // It is why the step was stopped.
	exit  *job.Exit  // It is the worst of its tasks' exits so far.
	tasks []*spawn.Process
	// active counts the tasks that have not been reaped, and whatever else has called acquire.
	active         int
	launching      bool // Tasks are still being started.
	pendingSignals []pendingSignal
	closed         bool // It is too late to stop the step, signal it or add a process to it.
	finished       bool // Its result is settled.
	// shutdownWait is the longest that any of its tasks' own exits calls for; see shutdown.go.
	shutdownWait time.Duration
}

func (r *run) newStepLocked(spec *job.Step, program *job.Program) *step {
	spec = r.job.OnHost(spec)
	s := &step{
		run:       r,
		spec:      spec,
		program:   program,
		group:     r.group.Step("step_"+spec.ID.String(), len(r.seenSteps)),
		startedAt: r.clock.elapsed(),
		hasCgroup: make(chan struct{}),
		stopped:   make(chan struct{}),
		killed:    make(chan struct{}),
		changed:   make(chan struct{}, 1),
		launching: true,
	}
	if (r.job.Request.Batch || r.job.Request.Container != nil) && r.job.IsFirstStep(spec.ID) {
		r.jobEnv = program.Env
	}
	s.jobEnv = r.jobEnv
	if spec.ID == job.BatchStep {
		paths := task.FindScriptPaths(r.job, spec, r.node)
		s.errorFile = &errorFile{user: r.job.User, path: paths.Stderr, input: paths.Stdin, umask: program.Umask}
	}
	if s.isFromSrun() && spec.On(r.node) != nil {
		files := task.NewFiles(r.job, spec, program)
		s.streams = stepio.NewServer(stepio.ServerConfig{
			Job:      r.job,
			Step:     spec,
			Node:     r.node,
			Scratch:  r.cleanup.Scratch,
			AsUser:   files.AsUser,
			OpenFile: files.Open,
			Log:      r.sup.log,
		})
	}
	return s
}

// isFromSrun reports whether the step is neither the batch script nor the extern step.
func (s *step) isFromSrun() bool { return s.spec.ID >= 0 }

func (s *step) key() protocol.StepKey { return protocol.StepKey{Run: s.run.id, Step: s.spec.ID} }

// execute is the step's goroutine.
func (s *step) execute() {
	r := s.run
	var result job.StepResult
	s.await(r.ready)
	if !isClosed(s.stopped) {
		k := r.sup.newKiller(s.group, r.reportStuck)
		k.isFrozen = r.isSuspended
		if err := s.makeCgroup(); err != nil {
			s.abortLaunch(err)
		} else {
			result.Leftovers = s.runTasks(k)
			result.Usage, result.Busiest = s.meter.Finish()
		}
		k.removeGroup()
	}
	s.settleResult(&result)
	s.tellUser(result)
	s.leaveRun(result)
	if s.streams != nil {
		s.streams.Drain(r.sup.shuttingDown)
		r.sup.registry.removeStreams(s.key())
	}
}

func (s *step) makeCgroup() (err error) {
	r := s.run
	s.grant, err = r.grant.ForStep(s.spec, r.node)
	if err != nil {
		return err
	}
	if err := s.group.Create(s.grant.Limits); err != nil {
		return err
	}
	s.meter = r.meter.NewStep(meter.StepConfig{
		ID:           s.spec.ID,
		Group:        s.group,
		Limits:       s.grant.Limits,
		GPUs:         s.grant.GPUs,
		OnMemoryKill: s.notifyMemoryKill,
		OnReadError:  s.notifyReadError,
	})
	close(s.hasCgroup)
	return nil
}

// runTasks returns when the step has no process left. It reports whether it killed any that the tasks left behind.
func (s *step) runTasks(k *killer) (leftovers bool) {
	segments := shm.Track(s.run.sup.shmWatcher, shm.Step{
		UID:       s.run.job.User.UID,
		Processes: s.group.Processes,
		HasTask:   s.hasTask,
		Launching: s.isLaunching,
	})
	go s.launch()
	for !isClosed(s.stopped) && !s.tasksHaveExited() {
		s.await(s.changed)
	}
	s.run.killIfShuttingDown()
	if s.closeUnlessStopped() {
		leftovers = s.awaitLeftovers()
		if leftovers {
			segments.BeforeKill()
		}
	} else {
		segments.BeforeKill()
		s.terminate()
		s.close()
	}
	k.killAll()
	for s.hasActive() { // A process may have been on its way into the cgroup.
		k.pause(nil)
		k.killAll()
	}
	segments.Sweep()
	s.blameShutdown()
	return leftovers
}

// await waits for c, or for the step to be stopped. It serves srun's requests meanwhile.
func (s *step) await(c <-chan struct{}) {
	for {
		select {
		case <-c:
			return
		case <-s.stopped:
			return
		case request := <-s.requests():
			s.handleRequest(request)
		}
	}
}

// settleResult fills in how the step ended.
func (s *step) settleResult(result *job.StepResult) {
	r := s.run
	r.mu.Lock()
	s.closed = true
	s.finished = true
	result.Elapsed = r.clock.elapsed() - s.startedAt
	if s.spec.ID != job.ExternStep { // That one is always stopped, which is no failure.
		result.Exit = *cmp.Or(s.exit, &exitBeforeStart)
		result.Cause = s.cause
	}
	r.mu.Unlock()
	if s.meter != nil {
		// Whatever stopped the step after a kill for memory most likely followed from it.
		result.Cause = cmp.Or(s.meter.MemoryKill(), result.Cause)
	}
}

// tellUser passes the result to srun, or writes the last lines of the batch script's error file.
func (s *step) tellUser(result job.StepResult) {
	if s.errorFile != nil {
		if result.Cause == nil && result.Exit.Unplanned() {
			s.errorFile.add("skerry: " + result.Exit.Sentence(s.run.job, &s.spec.ID))
		}
		s.errorFile.flush()
	}
	if s.streams != nil {
		s.streams.Finish(result)
	}
}

// leaveRun reports the step's result. If it is the batch script's, that ends the run.
func (s *step) leaveRun(result job.StepResult) {
	r := s.run
	urgency := journal.Now
	if s.isLastOfRun() {
		urgency = journal.Soon // The run's result follows, and the two share one sync.
	}
	r.mu.Lock()
	delete(r.steps, s.spec.ID)
	r.emitLocked(contract.Event{StepEnded: &contract.StepEnd{Step: s.spec.ID, Result: result}}, urgency)
	if s.spec.ID == job.BatchStep {
		r.scriptExit = &result.Exit
		r.stopLocked(s.cause)
	}
	r.mu.Unlock()
	wake.Nudge(r.stepEnded)
}

// isLastOfRun reports whether the step is the batch script, or that of the srun which made the job.
func (s *step) isLastOfRun() bool {
	jobOwner := s.run.job.Owner
	madeTheJob := jobOwner != nil && s.spec.Owner != nil && *jobOwner == *s.spec.Owner
	return s.spec.ID == job.BatchStep || madeTheJob
}
