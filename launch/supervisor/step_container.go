package supervisor

// A step's container is kept by processes in the step's cgroup, which serve the image's files. They must outlast the
// tasks, so they get no signal but the last KILL, and the step does not wait for them. They are known by their session.

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"skerry/launch/spawn"
)

// errStopped ends the launch of a step that has a cause already.
var errStopped = errors.New("the step was stopped")

// startContainer starts the first of those processes. Package spawn reaps it.
func (s *step) startContainer(command *spawn.Command) error {
	if !s.acquire() {
		return errStopped
	}
	defer s.release()
	helper, err := spawn.Start(command)
	if err == nil {
		s.containerSession.Store(int64(helper.PID()))
	}
	return err
}

// userProcesses lists the step's processes, without those that keep its container.
func (s *step) userProcesses() []int {
	pids := s.group.Processes()
	keepers := int(s.containerSession.Load())
	if keepers == 0 {
		return pids
	}
	return slices.DeleteFunc(pids, func(pid int) bool {
		session, err := unix.Getsid(pid)
		return err == nil && session == keepers
	})
}

func (s *step) signalUserProcesses(signal unix.Signal) {
	s.group.SignalListed(s.userProcesses(), signal)
}

// currentContainerRuntime is empty if the node has none that works.
func (s *supervisor) currentContainerRuntime() string {
	path, _ := s.containerRuntime.Load().(string)
	return path
}
