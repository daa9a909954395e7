package supervisor

// This file starts a step's tasks, which package task puts together, and collects their exits.

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/spawn"
	"skerry/launch/supervisor/task"
)

// launch runs on a goroutine of its own. It may hang on the user's file system, and the step then ends without it.
func (s *step) launch() {
	if s.spec.ID != job.ExternStep {
		err := s.startTasks()
		s.meter.TasksStarted()
		if err != nil {
			s.abortLaunch(err)
		}
	}
	s.run.mu.Lock()
	s.launching = false
	s.sendPendingSignalsLocked()
	s.run.mu.Unlock()
	wake.Nudge(s.changed)
}

// watchLaunch has the launch reported as stuck if it takes long, until done is called.
func (s *step) watchLaunch() (done func()) {
	r := s.run
	return r.sup.watchdog.watch(r.sup.stuckAfter, contract.Problem{
		What:   fmt.Sprintf("job %s is waiting for its directory, files or program to open", r.job.Label()),
		Remedy: "look for a hung file system there; the job goes on once it answers",
		Job:    r.job.ID,
	})
}

// startTasks starts one task after another, until one fails or the step is stopped.
func (s *step) startTasks() error {
	r := s.run
	stopWatching := s.watchLaunch()
	defer func() { stopWatching() }()
	startContainer := func(command *spawn.Command) (waited func(), err error) {
		if err := s.startContainer(command); err != nil {
			return nil, err
		}
		stopWatching() // A long pull is no fault.
		return func() { stopWatching = s.watchLaunch() }, nil
	}
	launch, err := task.Prepare(task.Config{
		Job:            r.job,
		Step:           s.spec,
		Program:        s.program,
		Cluster:        r.sup.self.Cluster,
		Node:           r.node,
		Scratch:        r.cleanup.Scratch,
		JobGrant:       r.grant,
		StepGrant:      s.grant,
		Group:          s.group,
		OpenStreams:    s.streams.PrepareTask,
		ReleaseStreams: s.streams.TaskFailed,
		Notify:         s.notifyAndFlush,
		WhileRunning:   s.whileRunning,

		ContainerRuntime: r.sup.currentContainerRuntime(),
		JobEnv:           s.jobEnv,
		StartContainer:   startContainer,
	})
	if err != nil {
		return err
	}
	defer launch.Close()
	for local := range launch.Tasks() {
		if isClosed(s.stopped) {
			return nil
		}
		process, err := launch.Process(local)
		if err != nil {
			return err
		}
		if err := s.startTask(process); err != nil {
			return launch.Explain(process, err)
		}
	}
	return nil
}

// startTask starts nothing, and returns no error, if the step has been stopped.
func (s *step) startTask(process *task.Process) error {
	child, err := s.spawn(process.Command())
	if child == nil {
		if s.streams != nil {
			s.streams.TaskFailed(process.Local)
		}
		return err
	}
	if s.streams != nil {
		s.streams.TaskStarted(process.Local)
	}
	go s.reap(process.Local, child, process.Epilog)
	return nil
}

// spawn returns neither a process nor an error if the step has been stopped. The caller must reap the process.
func (s *step) spawn(command *spawn.Command) (*spawn.Process, error) {
	if !s.acquire() {
		return nil, nil
	}
	child, err := spawn.Start(command)
	if err != nil {
		s.release()
		return nil, err
	}
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	s.tasks = append(s.tasks, child)
	// While it was starting, it may have missed a TERM, or the STOP that stands in for a freezer.
	if s.cause != nil {
		child.Signal(unix.SIGTERM, true)
	} else if r.suspended && !s.group.Has(cgroup.Freezer) {
		r.updateFreezerLocked()
	}
	return child, nil
}

// reap runs on a goroutine of its own until the task has exited, and then its epilog, unless that is nil.
func (s *step) reap(local int, child *spawn.Process, epilog *task.Process) {
	status, usage := child.Wait()
	exit := job.Exit{Code: status.ExitStatus()}
	if status.Signaled() {
		exit = job.Exit{Signal: int(status.Signal())}
	}
	s.meter.TaskExited(&usage, exit)
	s.noteExit(exit)
	if s.streams != nil {
		s.streams.TaskExited(local, exit)
	}
	if epilog != nil {
		s.runTaskEpilog(epilog)
	}
	s.release()
}

func (s *step) noteExit(exit job.Exit) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.cause == nil {
		s.shutdownWait = max(s.shutdownWait, shutdownWaitAfter(exit))
	}
	if s.cause != nil && s.cause.Kind == job.ByBadLaunch {
		return // The code of that failure says more than the KILL that followed.
	}
	if s.exit != nil {
		exit = exit.Worse(*s.exit)
	}
	s.exit = &exit
}

// abortLaunch kills a step that cannot start all of its tasks, unless it has been stopped already.
func (s *step) abortLaunch(err error) {
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if s.cause != nil {
		return
	}
	cause := r.nodeFault(err)
	exit := job.Exit{Code: 1}
	if userErr, ok := errors.AsType[*task.UserError](err); ok {
		cause = &job.Cause{Kind: job.ByBadLaunch, Node: r.node, Detail: contract.OneLine(userErr.Detail)}
		exit.Code = userErr.ExitCode
		if len(s.tasks) == 0 { // The path invites a try on another node, which is safe only if nothing has run.
			cause.Path = userErr.Path
		}
	}
	cause.Step = &s.spec.ID
	s.exit = &exit
	s.killLocked(cause)
}

// acquire keeps the step from ending until release is called, as for a process on its way into the cgroup.
// It reports false if it is too late for that.
func (s *step) acquire() bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	if s.cause != nil || s.closed {
		return false
	}
	s.active++
	return true
}

func (s *step) release() {
	s.run.mu.Lock()
	s.active--
	s.run.mu.Unlock()
	wake.Nudge(s.changed)
}

// whileRunning is task.Config.WhileRunning.
func (s *step) whileRunning(f func() error) error {
	if !s.acquire() {
		return nil
	}
	defer s.release()
	return f()
}

func (s *step) hasActive() bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.active > 0
}

// tasksHaveExited is never true of the extern step, which lasts until it is stopped.
func (s *step) tasksHaveExited() bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.active == 0 && !s.launching && s.spec.ID != job.ExternStep
}

func (s *step) isLaunching() bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return s.launching
}

// hasTask knows a task even after its exit.
func (s *step) hasTask(pid int) bool {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	return slices.ContainsFunc(s.tasks, func(child *spawn.Process) bool { return child.PID() == pid })
}
