package slurm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// call is one run of a command, with all that it takes from its process.
type call struct {
	ctx     context.Context
	name    string
	args    []string
	client  api.Client
	environ []string
	login   func(*call) ([]string, error) // Finds the variables of the caller's login shell.
	uid     uint32
	now     time.Time
	stdin   io.Reader
	out     *bufio.Writer
	stderr  io.Writer
	watched bool // A person reads stderr.
}

// exitStatus ends a command that has said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// bareError is printed without the command's name, for clients that match it from the start of the line.
type bareError string

func (e bareError) Error() string { return string(e) }

// request is what an option such as --help asks for in place of the command's work.
type request string

const (
	wantHelp    request = "help"
	wantVersion request = "version"
)

func (r request) Error() string { return string(r) }

func (c *call) run() int {
	all := commands()
	at := slices.IndexFunc(all, func(known command) bool { return known.name == c.name })
	if at < 0 {
		c.complain(fmt.Errorf("no such command; there are %s", strings.Join(Names(), ", ")))
		return 1
	}
	err := all[at].run(c)
	switch {
	case errors.Is(err, wantHelp):
		_, err = c.out.WriteString(all[at].manual().help())
	case errors.Is(err, wantVersion):
		_, err = c.out.WriteString(versionLine)
	}
	if errFlush := c.out.Flush(); err == nil {
		err = errFlush
	}
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	c.complain(err)
	return 1
}

func (c *call) complain(err error) {
	if bare, ok := errors.AsType[bareError](err); ok {
		fmt.Fprintln(c.stderr, job.Printable(string(bare)))
		return
	}
	c.say("error: %v", err)
}

func (c *call) say(format string, args ...any) {
	fmt.Fprintf(c.stderr, "%s: %s\n", c.name, job.Printable(fmt.Sprintf(format, args...)))
}

// warn tells of something that will not be as it was asked for, whether or not a person is watching.
func (c *call) warn(format string, args ...any) { c.say("warning: "+format, args...) }

// hint speaks only to a person: some clients parse stderr along with stdout.
func (c *call) hint(format string, args ...any) {
	if c.watched {
		c.say(format, args...)
	}
}

func (c *call) lookupEnv(name string) (string, bool) {
	for _, entry := range c.environ {
		if len(entry) > len(name) && entry[len(name)] == '=' && entry[:len(name)] == name {
			return entry[len(name)+1:], true
		}
	}
	return "", false
}

func (c *call) getenv(name string) string {
	value, _ := c.lookupEnv(name)
	return value
}

// outliveOwnJob lets a command that may end the job it runs in get its answer, which the job's TERM can overtake.
// submitit takes a killed `scontrol requeue` for a failure.
func (c *call) outliveOwnJob() {
	if c.getenv("SLURM_JOB_ID") == "" {
		return
	}
	const grace = 5 * time.Second
	terminated, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM) // It lasts as long as the process.
	context.AfterFunc(terminated, func() { time.AfterFunc(grace, func() { os.Exit(128 + int(syscall.SIGTERM)) }) })
}
