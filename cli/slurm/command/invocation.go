package command

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/users"
)

// stdoutBufferSize is that of a pipe, so that a long listing takes few writes.
const stdoutBufferSize = 64 << 10

// Invocation is one use of a command, with all that it takes from its process.
type Invocation struct {
	Ctx     context.Context
	Name    string
	Args    []string // Args has the arguments after the command's name.
	Environ []string
	UID     uint32
	Now     time.Time // Now is when the command started, on this machine's clock and in its time zone.
	Client  api.Client
	// LacksUser reports whether this machine surely has no user of some name. It may be slow, and may be nil.
	LacksUser func(name string) bool

	Stdin io.Reader
	// Stdout is flushed by [Command.Main], which also reports a write that failed.
	Stdout *bufio.Writer
	Stderr io.Writer
	// StderrIsTerminal means that a person is reading, and not a program.
	StderrIsTerminal bool
}

// FromProcess makes the invocation of this process, with a client of this machine's daemon.
func FromProcess(name string, args []string) *Invocation {
	inv := &Invocation{
		Ctx:              context.Background(),
		Name:             name,
		Args:             args,
		Environ:          os.Environ(),
		UID:              uint32(os.Getuid()),
		Now:              time.Now(),
		Client:           api.Local(),
		LacksUser:        lacksUser,
		Stdin:            os.Stdin,
		Stdout:           bufio.NewWriterSize(os.Stdout, stdoutBufferSize),
		Stderr:           os.Stderr,
		StderrIsTerminal: term.IsTerminal(int(os.Stderr.Fd())),
	}
	inv.Client.Waiting = func(why string) { inv.Logf("%s", why) }
	return inv
}

func lacksUser(name string) bool {
	found, err := new(users.Directory).Name(users.Passwd, name)
	return found == "" && err == nil
}

// LookupEnv is os.LookupEnv for the invocation's environment.
func (inv *Invocation) LookupEnv(name string) (string, bool) {
	for _, variable := range inv.Environ {
		rest, hasName := strings.CutPrefix(variable, name)
		if hasName && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// Getenv is os.Getenv for the invocation's environment.
func (inv *Invocation) Getenv(name string) string {
	value, _ := inv.LookupEnv(name)
	return value
}

// Print writes text to standard output as it is.
func (inv *Invocation) Print(text string) error {
	_, err := inv.Stdout.WriteString(text)
	return err
}

// Logf prints a line on standard error, after the command's name. Control characters in it are escaped.
func (inv *Invocation) Logf(format string, args ...any) {
	fmt.Fprintf(inv.Stderr, "%s: %s\n", inv.Name, job.Printable(fmt.Sprintf(format, args...)))
}

// Warnf tells of something that will not be as it was asked for, whether or not a person is reading.
func (inv *Invocation) Warnf(format string, args ...any) { inv.Logf("warning: "+format, args...) }

// Hintf is Logf only for a person, since some clients parse standard error along with the output.
func (inv *Invocation) Hintf(format string, args ...any) {
	if inv.StderrIsTerminal {
		inv.Logf(format, args...)
	}
}

// PrintError prints an error as Slurm does. A command calls it only for an error after which it carries on.
func (inv *Invocation) PrintError(err error) {
	if bare, ok := errors.AsType[BareError](err); ok {
		fmt.Fprintln(inv.Stderr, job.Printable(string(bare)))
		return
	}
	inv.Logf("error: %v", err)
}
