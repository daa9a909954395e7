package supervisor

// This file runs the program of --task-epilog. It is one more process of the step, so whatever kills that kills it too.

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/spawn"
	"skerry/launch/supervisor/task"
)

// runTaskEpilog returns when the epilog has ended. Its failure is shown, and changes no exit status.
func (s *step) runTaskEpilog(epilog *task.Process) {
	if isClosed(s.killed) {
		return
	}
	if err := s.startAndAwait(epilog); err != nil {
		const failed = "skerry: error: --task-epilog %.200s failed for task %d: %v"
		s.notify(job.Printable(fmt.Sprintf(failed, epilog.Argv[0], epilog.Rank, err)))
	}
}

// startAndAwait runs a process in the step's cgroup, without input or output.
func (s *step) startAndAwait(process *task.Process) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	process.Streams = [3]*os.File{null, null, null}
	process.Cgroup, err = s.group.OpenJoinFDs() // Those that the tasks entered by have been closed.
	if err != nil {
		return err
	}
	child, err := spawn.Start(process.Command())
	_ = process.Cgroup.Close() // The supervisor itself wrote nothing through them.
	if err != nil {
		return err
	}
	status, _ := child.Wait()
	switch {
	case status.Signaled():
		return fmt.Errorf("it was killed by %s", unix.SignalName(status.Signal()))
	case status.ExitStatus() != 0:
		return fmt.Errorf("it exited with %d", status.ExitStatus())
	}
	return nil
}
