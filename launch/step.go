package launch

import (
	"cmp"
	"time"

	"skerry/internal/wake"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/spawn"
	"skerry/launch/stepio"
)

// terminated is the exit of a step that was stopped before any of its tasks ran.
var terminated = job.Exit{Signal: int(unix.SIGTERM)}

// step is one step's part on this node.
type step struct {
	run     *run
	spec    *job.Step
	program *job.Program
	group   *cgroup.Group
	grant   grant         // Set before made is closed.
	streams *stepio.Step  // Of an srun step.
	errors  *errorFile    // Of the batch script.
	began   time.Duration // On the run's stopwatch.

	made    chan struct{} // Closed when its cgroup exists.
	stopped chan struct{}
	killed  chan struct{}
	changed chan struct{} // Has a token when busy or launching has changed.
	meter   stepMeter

	// The run's lock guards the rest.
	cause     *job.Cause
	exit      *job.Exit
	tasks     []*spawn.Process
	busy      int // Tasks that run, and processes on their way into the cgroup.
	launching bool
	held      []func() // Signals that wait for the launch to finish.
	closed    bool     // It is too late to stop or enter it.
	finished  bool
	// shutdownWait is the longest that any of its tasks' own exits calls for.
	shutdownWait time.Duration
}

func stepCgroup(id job.StepID) string { return "step_" + id.String() }

// newStep needs r.mu.
func (r *run) newStep(spec *job.Step, p *job.Program) {
	s := &step{
		run: r, spec: spec, program: p, group: r.group.Step(stepCgroup(spec.ID), len(r.seen)), began: r.watch.elapsed(),
		made: make(chan struct{}), stopped: make(chan struct{}), killed: make(chan struct{}), changed: make(chan struct{}, 1),
		launching: true,
	}
	r.seen[spec.ID] = true
	r.steps[spec.ID] = s
	// Nothing waits for this entry: if the supervisor dies, the run's own entry ends all of its steps.
	if !r.forgotten {
		r.journal.add(entry{Run: r.id, StepStarted: &spec.ID}, false, nil)
	}
	if spec.ID == job.BatchStep {
		paths := s.batchPaths()
		s.errors = &errorFile{user: r.job.User, path: paths[2], input: paths[0], umask: p.Umask}
	} else if spec.ID >= 0 && spec.On(r.node) != nil {
		s.streams = stepio.Open(stepio.Config{
			Job: r.job, Step: spec, Cluster: r.cluster, Node: r.node, Scratch: r.Scratch,
			AsUser: s.asUser, OpenFile: s.openFile, Log: r.log,
		})
		r.update(func() { r.streams[stepKey{r.id, spec.ID}] = s.streams })
	}
	if isClosed(r.ending) {
		s.stop(r.stepCause())
	} else if spec.Stop != nil {
		s.stop(spec.Stop)
	} else if spec.Options.TimeLimit > 0 {
		r.checkDeadlines()
	}
	r.background(s.live)
}

func (s *step) live() {
	r := s.run
	s.await(r.ready)
	var result job.StepResult
	if !isClosed(s.stopped) {
		k := killer{group: s.group, log: r.log, stuck: r.reportStuck, frozen: r.isSuspended}
		if err := s.makeGroup(); err != nil {
			s.abandon(r.fault(err), job.Exit{Code: 1})
		} else {
			result.Leftovers = s.runTasks(&k)
			result.Usage, result.Busiest = s.finishMetering()
		}
		k.remove()
	}
	s.finish(result)
}

// runTasks returns when the step has no process left. It reports whether it killed any that the tasks left behind.
func (s *step) runTasks(k *killer) (leftovers bool) {
	close(s.made)
	shared := s.watchSegments()
	go s.launch()
	s.awaitTasks()
	s.run.stopIfShuttingDown()
	var stopped bool
	s.change(func() {
		stopped = s.cause != nil
		s.closed = !stopped
	})
	if stopped {
		shared.lastLook()
		s.terminate()
		s.change(func() { s.closed = true })
	} else if leftovers = s.linger(); leftovers {
		shared.lastLook()
	}
	k.empty()
	for s.check(func() bool { return s.busy > 0 }) {
		k.wait(nil)
		k.empty()
	}
	shared.sweep()
	s.blameShutdown()
	return leftovers
}

// await waits for c, or for the step to be stopped.
func (s *step) await(c <-chan struct{}) {
	for {
		select {
		case <-c:
			return
		case <-s.stopped:
			return
		case request := <-s.requests():
			s.obey(request)
		}
	}
}

func (s *step) requests() <-chan stepio.Request {
	if s.streams == nil {
		return nil
	}
	return s.streams.Requests()
}

func (s *step) obey(request stepio.Request) {
	s.change(func() {
		switch {
		case request.Kill != nil:
			s.kill(request.Kill)
		case request.Stop != nil:
			s.stop(request.Stop)
		case unix.Signal(request.Signal) == unix.SIGINT: // It is a Ctrl-C, and goes where a terminal would send it.
			s.signal(request.Signal, toTaskGroups)
		default:
			s.signal(request.Signal, taskReach(request.Signal))
		}
	})
}

func (s *step) makeGroup() (err error) {
	s.grant, err = s.run.grant.step(s.spec, s.run.node)
	if err != nil {
		return err
	}
	return s.group.Make(s.grant.Limits)
}

// awaitTasks returns when the tasks have exited by themselves, or the step is stopped.
func (s *step) awaitTasks() {
	for !isClosed(s.stopped) {
		if s.check(func() bool { return s.busy == 0 && !s.launching && s.spec.ID != job.ExternStep }) {
			return
		}
		s.await(s.changed)
	}
}

// lingerTime is how long the processes that the tasks leave behind get to finish, such as the sed in `prog > >(sed)`.
const lingerTime = 2 * time.Second

// linger gives them that time, and reports whether any are left. Time that the job is suspended does not count.
func (s *step) linger() (left bool) {
	r := s.run
	var began time.Duration
	s.change(func() { began = r.watch.elapsed() })
	for pause := time.Millisecond; len(s.group.Processes()) > 0; pause = min(2*pause, time.Second/20) {
		if isClosed(s.killed) || s.check(func() bool { return r.watch.elapsed()-began >= lingerTime }) {
			return true
		}
		select {
		case <-time.After(pause):
		case request := <-s.requests():
			s.obey(request)
		}
	}
	return false
}

// terminate returns when all processes of a stopped step have exited, or their time is up.
func (s *step) terminate() {
	if isClosed(s.killed) {
		return
	}
	if s.errors != nil {
		s.errors.flush() // So that the reason comes before the program's last words.
	}
	s.group.Signal(unix.SIGTERM)
	if s.spec.Options.Terminal != nil && s.cause.Kind == job.ByOwnerDeath { // An interactive shell ignores TERM.
		s.group.Signal(unix.SIGHUP)
	}
	s.group.Signal(unix.SIGCONT)
	var wait time.Duration
	s.change(func() { wait = cmp.Or(s.run.killWait, s.run.host.KillWait, defaultKillWait) })
	timeUp := time.After(wait)
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second/10) {
		var again <-chan time.Time
		if s.check(func() bool { return s.busy == 0 }) {
			if len(s.group.Processes()) == 0 {
				return
			}
			again = time.After(pause)
		}
		select {
		case <-s.changed:
		case <-again:
		case request := <-s.requests():
			s.obey(request)
		case <-s.killed:
			return
		case <-timeUp:
			return
		}
	}
}

func (s *step) finish(result job.StepResult) {
	r := s.run
	id := s.spec.ID
	s.change(func() {
		s.closed = true
		s.finished = true
		result.Elapsed = r.watch.elapsed() - s.began
		result.Exit = *cmp.Or(s.exit, &terminated)
		result.Cause = s.cause
	})
	if id == job.ExternStep {
		result.Exit = job.Exit{}
		result.Cause = nil
	}
	// Whatever stopped the step after a kill for memory most likely followed from it.
	result.Cause = cmp.Or(s.memoryCause(), result.Cause)
	if s.errors != nil {
		if result.Cause == nil && result.Exit.Unplanned() {
			s.errors.add("skerry: " + result.Exit.Sentence(r.job, &id))
		}
		s.errors.flush()
	}
	if s.streams != nil {
		s.streams.Finish(result)
	}

	r.mu.Lock()
	delete(r.steps, id)
	// The run ends with its script, or with the step of the srun that made it, so their results share one sync.
	last := id == job.BatchStep || r.job.Owner != nil && s.spec.Owner != nil && *r.job.Owner == *s.spec.Owner
	r.report(contract.Event{StepEnded: &contract.StepEnd{Step: id, Result: result}}, !last)
	if id == job.BatchStep {
		r.end(s.cause)
	}
	r.mu.Unlock()
	wake.Nudge(r.settled)

	if s.streams != nil {
		s.streams.Drain(r.shuttingDown)
		r.update(func() { delete(r.streams, stepKey{r.id, id}) })
	}
}

func (s *step) check(condition func() bool) bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return condition()
}

func (s *step) change(f func()) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	f()
}

// stop starts the way from TERM to KILL. The first cause stands. It needs the run's lock.
func (s *step) stop(cause *job.Cause) {
	if s.cause == nil && !s.closed {
		s.cause = cause
		s.announce(cause)
		if s.streams != nil {
			s.streams.Stopping()
		}
		close(s.stopped)
	}
}

// kill needs the run's lock.
func (s *step) kill(cause *job.Cause) {
	if !isClosed(s.killed) {
		close(s.killed)
	}
	s.stop(cause)
}

// abandon ends a step that cannot start all of its tasks.
func (s *step) abandon(cause *job.Cause, exit job.Exit) {
	s.change(func() {
		if s.cause == nil {
			cause.Step = &s.spec.ID
			s.exit = &exit
			s.kill(cause)
		}
	})
}

// reach is which of a step's processes a signal is for.
type reach int

const (
	toTasks reach = iota
	toTaskGroups
	toEveryProcess
)

// taskReach is where a user's signal for a step goes. A task that traps a signal must not lose its children to it,
// while those that no task can trap are meant for the step as a whole.
func taskReach(number int) reach {
	switch unix.Signal(number) {
	case unix.SIGKILL, unix.SIGSTOP, unix.SIGCONT:
		return toEveryProcess
	}
	return toTasks
}

// maxHeldSignals bounds the signals that wait on a launch. More are dropped.
const maxHeldSignals = 64

// signal needs the run's lock.
func (s *step) signal(number int, to reach) {
	sig := unix.Signal(number)
	switch {
	case s.closed:
	case s.launching && sig == unix.SIGKILL: // The launch may be what hangs.
		s.exit = &job.Exit{Signal: number}
		s.kill(&job.Cause{Kind: job.ByTask, Node: s.run.node, Step: &s.spec.ID, Detail: "it was sent SIGKILL as it started"})
	case s.launching:
		if len(s.held) < maxHeldSignals {
			s.held = append(s.held, func() { s.signal(number, to) })
		}
	case to == toEveryProcess:
		s.group.Signal(sig)
	default:
		for _, task := range s.tasks {
			task.Signal(sig, to == toTaskGroups)
		}
	}
}

// enter books a process's way into the cgroup, unless it is too late. Whoever enters must leave.
func (s *step) enter() bool {
	return s.check(func() bool {
		if s.cause != nil || s.closed {
			return false
		}
		s.busy++
		return true
	})
}

func (s *step) leave() {
	s.change(func() { s.busy-- })
	wake.Nudge(s.changed)
}

func (s *step) adopt(pid int) error {
	select {
	case <-s.made:
	case <-s.stopped:
	}
	if !s.enter() {
		return s.run.notRunning(s.run.id)
	}
	defer s.leave()
	return s.group.Add(pid)
}
