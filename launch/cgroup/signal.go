package cgroup

import (
	"cmp"

	"golang.org/x/sys/unix"
)

// tracker is the directory that lists the group's processes, if one does.
func (g *Group) tracker() string { return cmp.Or(g.Dirs[Pids], g.Dirs[CPUTime], g.Dirs[Memory]) }

// Processes lists the living processes of the group and all beneath it.
func (g *Group) Processes() []int {
	switch dir := g.tracker(); {
	case dir == "":
		return g.mark.find()
	case g.Unified && sum(read(dir, "cgroup.events"), "populated") == 0,
		!g.Unified && g.Can(Pids) && read(dir, "pids.current") == "0":
		return nil
	default:
		return listed(dir)
	}
}

func listed(dir string) []int {
	pids := numbers(read(dir, "cgroup.procs"))
	for _, child := range subdirs(dir) {
		pids = append(pids, listed(child)...)
	}
	return pids
}

// Signal signals every process once.
func (g *Group) Signal(signal unix.Signal) { signalAll(g.Processes(), signal) }

func signalAll(pids []int, signal unix.Signal) {
	for _, pid := range pids {
		if pid > 0 { // Zero stands for a process of another PID namespace.
			_ = unix.Kill(pid, signal) // It may have exited. One that cannot be killed stays listed.
		}
	}
}

// Kill kills what is in the group, and returns what it found. It must be repeated until that is nothing.
// On v1, the group's processes can never fork again.
func (g *Group) Kill() []int {
	pids := g.Processes()
	if len(pids) == 0 || g.Unified && g.tracker() != "" && write(g.tracker(), "cgroup.kill", "1") == nil {
		return pids
	}
	if g.marred.Store(true); g.Can(Pids) && write(g.Dirs[Pids], "pids.max", "0") == nil {
		pids = g.Processes()
	}
	signalAll(pids, unix.SIGKILL)
	return pids
}

// Freeze suspends or resumes a job. On v1, a frozen process does not die until it is resumed.
func (g *Group) Freeze(frozen bool) error {
	switch g.marred.Store(true); {
	case g.Can(Freezer) && frozen:
		return write(g.Dirs[Freezer], g.pick("freezer.state", "cgroup.freeze"), g.pick("FROZEN", "1"))
	case g.Can(Freezer):
		return write(g.Dirs[Freezer], g.pick("freezer.state", "cgroup.freeze"), g.pick("THAWED", "0"))
	case frozen:
		g.Signal(unix.SIGSTOP)
		g.Signal(unix.SIGSTOP) // For those born during the first round.
	default:
		g.Signal(unix.SIGCONT)
	}
	return nil
}
