package slurmtest

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/parse"
	"skerry/node/api"
)

// Result is what a command printed, and how it exited.
type Result struct {
	Status int
	Stdout string
	Stderr string
}

// Invocation prepares a line such as "NAME=value squeue -j 7", as the user ada would run it at Noon.
// The variables on the line are its whole environment, and its output is discarded.
func (d *Daemon) Invocation(t testing.TB, line, stdin string) *command.Invocation {
	t.Helper()
	words, _, err := parse.ShellWords(line)
	if err != nil {
		t.Fatal(err)
	}
	nameAt := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	return &command.Invocation{
		Ctx:     t.Context(),
		Name:    words[nameAt],
		Args:    words[nameAt+1:],
		Environ: slices.Clone(words[:nameAt]),
		UID:     adaUID,
		Now:     Noon,
		Client:  api.Client{Socket: d.socket},
		Stdin:   strings.NewReader(stdin),
		Stdout:  bufio.NewWriter(io.Discard),
		Stderr:  io.Discard,
	}
}

// Run runs a line as Invocation prepares it.
func (d *Daemon) Run(t testing.TB, line, stdin string) Result {
	t.Helper()
	inv := d.Invocation(t, line, stdin)
	at := slices.IndexFunc(d.commands, func(c command.Command) bool { return c.Name == inv.Name })
	if at < 0 {
		t.Fatalf("the daemon was started without the command %s", inv.Name)
	}
	var stdout, stderr strings.Builder
	inv.Stdout.Reset(&stdout)
	inv.Stderr = &stderr
	status := d.commands[at].Main(inv)
	return Result{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}
}

// MustRun is Run for a line that has to succeed without so much as a warning.
func (d *Daemon) MustRun(t testing.TB, line, stdin string) {
	t.Helper()
	if result := d.Run(t, line, stdin); result.Status != 0 || result.Stderr != "" {
		t.Fatalf("%s: status %d: %s", line, result.Status, result.Stderr)
	}
}

// MustRefuse is Run for a line that has to fail, with the wanted text in its error.
func (d *Daemon) MustRefuse(t testing.TB, line, want string) {
	t.Helper()
	result := d.Run(t, line, "")
	Equal(t, line, result.Status, 1)
	Contains(t, line, result.Stderr, want)
}
