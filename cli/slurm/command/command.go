// Package command is what each of Slurm's commands needs of its process: its streams, its environment, its client of
// the daemon, and its way of failing.
//
// A [Command] reads and writes only through its [Invocation], so that tests can run it against a fake daemon. It
// fails by returning an error, which [Command.Main] prints once and turns into an exit status.
package command

import (
	"errors"
	"fmt"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
)

// VersionLine is what --version prints. Launchers parse it to learn what srun can do.
const VersionLine = "slurm " + format.SlurmVersion + " (skerry)\n"

// Command is one of Slurm's commands. Making one costs nothing, since its tables are built only when they are used.
type Command struct {
	Name     string
	Summary  string // Summary is a phrase with no full stop.
	Operands string // Operands shows what follows the options on a command line.
	// Details, if set, returns further lines of plain text for the manual.
	Details func() string
	// Options returns the command's table for the manual. It is never applied.
	Options func() option.Table
	Run     func(*Invocation) error
}

// ExitStatus is the error of a command that has printed all there is to say, and only needs to exit with this status.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// BareError is printed without the command's name, for clients that match it from the start of the line.
type BareError string

func (e BareError) Error() string { return string(e) }

// The options --help, --version and --json=list return these errors, which stop the command before it does any work.
var (
	errWantHelp    = errors.New("help")
	errWantVersion = errors.New("version")
	errWantParsers = errors.New("parsers")
)

// Main runs the command, flushes its output, prints its error if it has one, and returns its exit status.
func (c Command) Main(inv *Invocation) int {
	err := c.Run(inv)
	switch {
	case errors.Is(err, errWantHelp):
		err = inv.Print(c.Manual().help())
	case errors.Is(err, errWantVersion):
		err = inv.Print(VersionLine)
	case errors.Is(err, errWantParsers):
		err = inv.Print(DataParser + "\n")
	}
	errFlush := inv.Stdout.Flush()
	if err == nil {
		err = errFlush
	}
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[ExitStatus](err); ok {
		return int(status)
	}
	inv.PrintError(err)
	return 1
}
