package task

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
	"skerry/launch/spawn"
)

// Process describes one process to start. Its slices and its map may be shared with the step's other tasks, so a
// stage's forTask replaces them and does not write into them. Env is the task's own.
type Process struct {
	Local int // It is the task's number among those of its step on this node.
	Rank  int

	Argv  []string
	Paths []string // These are tried in turn until one runs.
	Env   Environment
	Dir   string
	// Container is a process in the step's container, or zero. Paths and Dir are looked up in there.
	Container int

	User    *syscall.Credential // Nil keeps the supervisor's ids.
	Umask   uint32
	Rlimits map[int]unix.Rlimit
	Cgroup  cgroup.JoinFDs
	Threads []int // It is the CPU affinity. Empty means all that the cgroup allows.

	Streams   [3]*os.File // The index is the descriptor.
	Terminal  bool        // Its standard input becomes its controlling terminal.
	connected bool        // The streams came from Config.OpenStreams.

	// Epilog, unless it is nil, is to run once this one has exited. It has yet to get its Streams and its Cgroup.
	Epilog *Process
}

func (p *Process) clone() *Process {
	clone := *p
	clone.Env = p.Env.clone()
	return &clone
}

// Command is the process as package spawn takes it.
func (p *Process) Command() *spawn.Command {
	return &spawn.Command{
		Paths:     p.Paths,
		Argv:      p.Argv,
		Env:       p.Env.Pairs(),
		Dir:       p.Dir,
		Container: p.Container,
		Streams:   p.Streams,
		Terminal:  p.Terminal,
		User:      p.User,
		Umask:     p.Umask,
		Rlimits:   p.Rlimits,
		Threads:   p.Threads,
		Cgroup:    p.Cgroup.Dir,
		Join:      p.Cgroup.Files,
	}
}
