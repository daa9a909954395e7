package manager

// This file finds the sandbox's processes, and ends them.

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"skerry/cli/sandbox/home"
	"skerry/cli/sandbox/stage"
	"skerry/launch"
	"skerry/launch/cgroup"
)

// pollInterval is short, since a user waits for whatever is polled.
const pollInterval = 5 * time.Millisecond

// process is a living process, as /proc showed it a moment ago.
type process struct {
	home.Process
	parent int
}

// Identify describes a living process, and returns nil for any other.
func Identify(pid int) *home.Process {
	if p, alive := inspect(pid); alive {
		return &p.Process
	}
	return nil
}

func isAlive(p home.Process) bool {
	now, alive := inspect(p.PID)
	return alive && now.Process == p
}

func inspect(pid int) (p process, alive bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// These are the places of proc_pid_stat(5), counted from the field after the name.
	const state, parent, threads, started = 0, 1, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) <= started {
		return process{}, false
	}
	p.PID = pid
	p.parent, _ = strconv.Atoi(fields[parent])
	p.Started, _ = strconv.ParseInt(fields[started], 10, 64)
	isZombie := fields[state] == "Z" && fields[threads] == "1" // The first thread may exit before the others.
	return p, !isZombie
}

// signal reaches this very process or none, even if its pid has passed to another meanwhile.
func (p process) signal(signal syscall.Signal) {
	handle, err := os.FindProcess(p.PID) // It is a pidfd, wherever the kernel has them.
	if err != nil {
		return
	}
	if isAlive(p.Process) {
		_ = handle.Signal(signal) // It may have just ended.
	}
	_ = handle.Release() // Nothing was written.
}

func signalAll(processes []process, signal syscall.Signal) {
	for _, p := range processes {
		p.signal(signal)
	}
}

// findProcesses lists the other living processes that are wanted.
func findProcesses(isWanted func(pid int) bool) []process {
	pids, _ := cgroup.ListProcesses() // After an error, it still returns those that it has read.
	var found []process
	for _, pid := range pids {
		// A process is identified before it is judged, so one that takes over the pid meanwhile gets no signal.
		if p, alive := inspect(pid); alive && pid != os.Getpid() && isWanted(pid) {
			found = append(found, p)
		}
	}
	return found
}

// descendants lists the processes beneath these, parents first.
func descendants(roots ...int) []process {
	children := map[int][]process{}
	for _, p := range findProcesses(func(int) bool { return true }) {
		children[p.parent] = append(children[p.parent], p)
	}
	var found []process
	for parents := slices.Clone(roots); len(parents) > 0; parents = parents[1:] {
		for _, child := range children[parents[0]] {
			found = append(found, child)
			parents = append(parents, child.PID)
		}
		delete(children, parents[0]) // One root may be beneath another.
	}
	return found
}

// role is what a process with the sandbox's executable does.
type role int

const (
	// noRole is that of any other process, and of `skerry sandbox` itself, which may be at work on another sandbox.
	noRole role = iota
	managerRole
	daemonRole
	supervisorRole
	commandRole
)

// roleOf also returns the node of a daemon or a supervisor.
func roleOf(argv []string) (r role, node string) {
	name, args := stage.Of(argv)
	switch {
	case name == stage.Manager:
		return managerRole, ""
	case (name == stage.Daemon || name == stage.CrashedDaemon) && len(args) > 0:
		return daemonRole, args[len(args)-1]
	case len(argv) > 1 && argv[1] == "sandbox":
		return noRole, ""
	case argv[0] == launch.SupervisorName:
		return supervisorRole, argv[len(argv)-1]
	}
	return commandRole, ""
}

// anyNode stands for the processes of every node, and those of none.
const anyNode = ""

// findOwn lists the processes that run the sandbox's executable in one of the roles.
func findOwn(h home.Home, node string, roles ...role) []process {
	return findProcesses(func(pid int) bool {
		executable, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // It fails for another user's process.
		if strings.TrimSuffix(executable, " (deleted)") != h.Binary() {
			return false
		}
		commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // It is empty for one that is exiting.
		r, itsNode := roleOf(strings.Split(strings.TrimSuffix(string(commandLine), "\x00"), "\x00"))
		return slices.Contains(roles, r) && (node == anyNode || node == itsNode)
	})
}

// awaitExit reports whether all of the processes have exited in time.
func awaitExit(processes []process, timeout time.Duration) bool {
	deadline := time.Now().Add(timeout)
	for _, p := range processes {
		for isAlive(p.Process) {
			if time.Now().After(deadline) {
				return false
			}
			time.Sleep(pollInterval)
		}
	}
	return true
}

// terminate asks processes to end, and waits for that until the timeout.
func terminate(processes []process, timeout time.Duration) {
	signalAll(processes, syscall.SIGTERM)
	signalAll(processes, syscall.SIGCONT) // A stopped process could not act on it.
	awaitExit(processes, timeout)
}

// killAll kills what find lists until that is nothing, since a process may fork meanwhile.
func killAll(find func() []process) error {
	deadline := time.Now().Add(killTimeout)
	for {
		processes := find()
		if len(processes) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("process %d does not die; it may wait for a file system that hangs", processes[0].PID)
		}
		signalAll(processes, syscall.SIGKILL)
		time.Sleep(pollInterval)
	}
}
