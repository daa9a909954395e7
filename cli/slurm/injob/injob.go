// Package injob is the hidden commands that skerry runs inside a job, as its user, for `skerry shell`, `attach`,
// `ssh-proxy` and `forward`. One is the batch script of a shell's job. Each of the others is the one task of a step,
// whose standard streams are its connection to the command that the user typed. One more starts a task that has a
// --task-prolog.
//
// They are started as /proc/self/exe. The process that looks that up is a copy of the node's supervisor, so it finds
// that supervisor's binary wherever it lies, even after an upgrade has replaced the file. All steps of a run have one
// supervisor, so they are of one release. The user's command may be of another, so these names, and the tags of the
// messages in the packages beneath this one, never change.
package injob

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"skerry/cli/slurm/injob/ports"
	"skerry/cli/slurm/injob/prolog"
	"skerry/cli/slurm/injob/shell"
	"skerry/cli/slurm/injob/sshd"
	"skerry/job"
)

// These are the commands' names.
const (
	Shell   = "in-job-shell"
	Attach  = job.AttachRelay
	SSH     = job.SSHServer
	Forward = job.ForwardRelay
	Prolog  = job.TaskPrologRunner
)

// ShellScript is the batch script of a shell's job. Its arguments are those of [shell.Arguments].
const ShellScript = "#!" + job.OwnBinary + " " + Shell + "\n" +
	"# This job is a terminal that `skerry shell` started. `skerry attach` returns to it.\n"

// Has reports whether one of the commands has this name.
func Has(name string) bool {
	return slices.Contains([]string{Shell, Attach, SSH, Forward, Prolog}, name)
}

// Run carries out the named command, and returns its exit status.
func Run(name string, args []string) int {
	_ = os.WriteFile("/proc/self/comm", []byte("skerry"), 0) // Otherwise ps and top would call it "exe".
	status, err := run(name, args)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return max(1, status)
	}
	return status
}

func run(name string, args []string) (status int, err error) {
	scratch := os.Getenv("SLURM_TMPDIR")
	switch {
	case scratch == "":
		return 0, errors.New("this command is for skerry's own use, inside a job")
	case name == Shell:
		return shell.Host(scratch, args[min(1, len(args)):]) // The script's path comes first.
	case name == Prolog:
		status, err = prolog.Run(args)
		return status, fmt.Errorf("skerry: error: %w", err)
	case name == Attach:
		return 0, shell.Relay(scratch, os.Stdin, os.Stdout)
	case name == SSH:
		return 0, sshd.Serve()
	}
	return 0, ports.Serve(standardStreams{})
}

// standardStreams is this process's input and output as one connection, which ends with the process.
type standardStreams struct{}

func (standardStreams) Read(data []byte) (int, error)  { return os.Stdin.Read(data) }
func (standardStreams) Write(data []byte) (int, error) { return os.Stdout.Write(data) }
func (standardStreams) Close() error                   { return nil }
