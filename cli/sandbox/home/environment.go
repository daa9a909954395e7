package home

// This file is the environment of a sandbox's user, and how the sandbox's commands keep to it in any other.

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"skerry/cli/sandbox/mpi"
)

// SocketVariable names the socket at which commands reach a daemon.
const SocketVariable = "SKERRY_SOCKET"

// watchAfter spares a short command the cost of watching its sandbox.
const watchAfter = 100 * time.Millisecond

// Changes is what an environment needs in order to use a sandbox.
type Changes struct {
	Set map[string]string
	// Unset names the variables of a job that the environment comes from.
	Unset []string
}

// Changes puts the sandbox's commands first on PATH, and hides any job that the caller runs in.
func (h Home) Changes(environ []string) Changes {
	current := asMap(environ)
	path := cmp.Or(current["PATH"], "/usr/local/bin:/usr/bin:/bin")
	others := slices.DeleteFunc(strings.Split(path, ":"), func(dir string) bool { return dir == h.Bin() })
	set := map[string]string{
		"PATH":         strings.Join(slices.Insert(others, 0, h.Bin()), ":"),
		SocketVariable: h.LoginSocket(),
	}
	record, err := h.ReadRecord() // It fails only once the sandbox is gone, when no variable matters.
	machine := mpi.Machine{HasOnlyLoopback: mpi.HasOnlyLoopback(), HasOneHostName: err == nil && !record.Isolated}
	for name, value := range mpi.Variables(machine) {
		if _, isSet := current[name]; !isSet {
			set[name] = value
		}
	}
	return Changes{Set: set, Unset: slurmVariables(current)}
}

// Apply changes this process's environment.
func (c Changes) Apply() error {
	for _, name := range c.Unset {
		if err := os.Unsetenv(name); err != nil {
			return err
		}
	}
	for name, value := range c.Set {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}

func asMap(environ []string) map[string]string {
	values := map[string]string{}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	return values
}

func slurmVariables(values map[string]string) []string {
	var names []string
	for name := range values {
		// SLURM_TIME_FORMAT is the user's preference, and says nothing of a job.
		if strings.HasPrefix(name, "SLURM") && name != "SLURM_TIME_FORMAT" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// OfExecutable returns the sandbox that this process's executable lies in, if any.
func OfExecutable() (h Home, found bool) {
	executable, err := os.Executable()
	dir := filepath.Dir(executable)
	return Home(dir), err == nil && isPrivate(dir)
}

// ofSocket returns the sandbox that has a daemon's socket at this path, if any.
func ofSocket(path string) (h Home, found bool) {
	dir := filepath.Dir(path)
	if filepath.Base(dir) == socketsDir {
		dir = filepath.Dir(dir)
	} else if filepath.Base(path) != loginSocket {
		return "", false
	}
	return Home(dir), isPrivate(dir)
}

// Current returns the sandbox that this process is in, by its executable or else by its environment. A shell keeps
// the variables of a sandbox after it has stopped, and is then in none.
func Current() (h Home, found bool) {
	if h, found := OfExecutable(); found {
		return h, true
	}
	h, found = ofSocket(os.Getenv(SocketVariable))
	return h, found && h.IsLive()
}

// CurrentNode names the node whose daemon serves this process.
func (h Home) CurrentNode() string {
	socket := os.Getenv(SocketVariable)
	if filepath.Dir(socket) != h.Path(socketsDir) {
		socket, _ = os.Readlink(h.LoginSocket()) // It fails only once the sandbox is gone, with every node's files.
	}
	return filepath.Base(socket)
}

// Enter makes this process reach the sandbox and nothing else. It also has the process exit when the sandbox stops,
// since srun and its like would wait for ever for a daemon to come back. The message then starts with commandName.
func (h Home) Enter(commandName string) error {
	terminal, _ := term.GetState(syscall.Stdin) // It is nil if the input is no terminal.
	time.AfterFunc(watchAfter, func() {         // The goroutine ends with the process.
		if err := h.shareLock(0); err == nil || h.IsGone() {
			restoreTerminal(terminal)
			fmt.Fprintf(os.Stderr, "%s: error: the sandbox in %s has stopped\n", commandName, h.Dir())
			os.Exit(1)
		}
	})
	return h.confinement(os.Environ()).Apply()
}

// restoreTerminal undoes what `srun --pty` does. It leaves alone a terminal that another program is using by now.
func restoreTerminal(state *term.State) {
	foreground, err := unix.IoctlGetUint32(syscall.Stdin, unix.TIOCGPGRP)
	if state != nil && err == nil && int(foreground) == unix.Getpgrp() {
		_ = term.Restore(syscall.Stdin, state) // The process is about to exit.
	}
}

// confinement replaces the socket of any other cluster, and hides a job of any other cluster.
func (h Home) confinement(environ []string) Changes {
	current := asMap(environ)
	var changes Changes
	socket := current[SocketVariable]
	owner, _ := ofSocket(socket)
	if owner != h {
		changes.Set = map[string]string{SocketVariable: h.LoginSocket()}
	}
	// An id with no sign of where it is from was set by hand, as after `salloc --no-shell`.
	namesJob := current["SLURM_JOB_ID"] != "" || current["SLURM_JOBID"] != ""
	cluster := current["SLURM_CLUSTER_NAME"]
	isForeign := cluster != "" && cluster != h.Cluster() || cluster == "" && socket != "" && owner != h
	if namesJob && isForeign {
		changes.Unset = slurmVariables(current)
	}
	return changes
}
