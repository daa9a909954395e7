// Package stage runs the binary again as a part of a sandbox, in new namespaces where those are allowed. A Go program
// can get them only for a process that it starts.
package stage

import (
	"os/exec"
	"syscall"
)

// Flag is the hidden option of `skerry sandbox` that names a stage.
const Flag = "stage"

// These are the stages.
const (
	// Probe finds out whether namespaces work.
	Probe = "probe"
	// Program starts a sandbox, runs the user's program in it, and stops it. IsolatedProgram does so in namespaces.
	Program         = "program"
	IsolatedProgram = "isolated-program"
	// Manager starts the daemons, and cleans up after them.
	Manager = "manager"
	// MPIHelper runs the helper of Open MPI 5's mpirun, on a machine that has only loopback.
	MPIHelper = "mpi-helper"
	// Host takes a node's name as its host name, and becomes a daemon or the user's program.
	Host = "host"
	// Daemon is a node's daemon, and CrashedDaemon is what stands in for it after a crash.
	Daemon        = "serve"
	CrashedDaemon = "serve-crashed"
)

// Argv is the command line of a stage.
func Argv(binary, stage string, args ...string) []string {
	return append([]string{binary, "sandbox", "--" + Flag, stage}, args...)
}

// Of returns the stage that a command line starts, and its arguments. The stage is empty for any other command line.
func Of(argv []string) (stage string, args []string) {
	const wordsBeforeArgs = 4
	if len(argv) < wordsBeforeArgs || argv[1] != "sandbox" || argv[2] != "--"+Flag {
		return "", nil
	}
	return argv[3], argv[wordsBeforeArgs:]
}

// Command prepares this process's own binary to run as a stage.
func Command(stage string, args ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: Argv("skerry", stage, args...), SysProcAttr: &syscall.SysProcAttr{}}
}
