package cgroup

// This file signals, kills and freezes the processes of a group.
//
// A process may exit after it was listed, and an unrelated one may get its pid. So a signal is sent in three moves:
// open a pidfd, which stays with its process; check that the pid is still in the group; send through the pidfd.

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// maxOpenPidfds bounds the descriptors that one round of signals takes.
const maxOpenPidfds = 512

// Signal sends a signal to every process of the group, once.
func (g *Group) Signal(signal unix.Signal) { g.SignalListed(g.Processes(), signal) }

// SignalListed signals those of the listed processes that are still in the group.
func (g *Group) SignalListed(pids []int, signal unix.Signal) {
	if g.usesMark() {
		for _, pid := range pids {
			g.signalIfMarked(pid, signal)
		}
		return
	}
	for batch := range slices.Chunk(pids, maxOpenPidfds) {
		g.signalBatch(batch, signal)
	}
}

// signalBatch checks all of its processes with one more listing. If that fails, it trusts the first.
//
// It keeps the order of the listing, in which a parent comes before its children. Otherwise a shell that waits for a
// child could see it die, and exit before its own signal had come and run its trap.
func (g *Group) signalBatch(pids []int, signal unix.Signal) {
	pidfds := map[int]int{}
	for _, pid := range pids {
		if _, isRepeat := pidfds[pid]; isRepeat {
			continue
		}
		if pidfd, opened := openPidfdOrSignal(pid, signal); opened {
			pidfds[pid] = pidfd
		}
	}
	members, err := g.listProcesses()
	slices.Sort(members)
	for _, pid := range pids {
		pidfd, opened := pidfds[pid]
		if !opened {
			continue
		}
		delete(pidfds, pid)
		_, isMember := slices.BinarySearch(members, pid)
		if isMember || err != nil {
			_ = unix.PidfdSendSignal(pidfd, signal, nil, 0) // The process may have exited.
		}
		_ = unix.Close(pidfd) // Nothing was written.
	}
}

// signalIfMarked checks only the one process again. A second search of all of /proc would take so long that a process
// which keeps forking and exiting would always be gone before its signal.
func (g *Group) signalIfMarked(pid int, signal unix.Signal) {
	pidfd, opened := openPidfdOrSignal(pid, signal)
	if !opened {
		return
	}
	mark, err := markOf(pid)
	if g.mark.covers(mark) || err != nil {
		_ = unix.PidfdSendSignal(pidfd, signal, nil, 0) // The process may have exited.
	}
	_ = unix.Close(pidfd) // Nothing was written.
}

// openPidfdOrSignal opens a pidfd for a process that exists. If the kernel has no pidfds, or there is no descriptor
// to spare, it sends the signal by pid instead.
func openPidfdOrSignal(pid int, signal unix.Signal) (pidfd int, opened bool) {
	if pid == unknownPID {
		return -1, false
	}
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil && !errors.Is(err, unix.ESRCH) {
		_ = unix.Kill(pid, signal) // A process that cannot be killed stays listed.
	}
	return pidfd, err == nil
}

// Kill sends SIGKILL to the group's processes, and returns those that it found. The caller must repeat it until that
// list is empty. The group's processes may never be able to fork again.
func (g *Group) Kill() []int {
	pids := g.Processes()
	if len(pids) == 0 {
		return nil
	}
	if g.onV2(g.listingController()) && g.killV2() {
		return pids
	}
	// The library has no kill for v1, so the processes are killed one by one.
	if g.forbidForks() {
		pids = g.Processes()
	}
	g.SignalListed(pids, unix.SIGKILL)
	return pids
}

// forbidForks keeps a group from forking faster than its processes are killed. It reports whether it could.
func (g *Group) forbidForks() bool {
	if g.onV2(Pids) {
		return forbidForksV2(g.Dirs[Pids]) == nil
	}
	return g.Has(Pids) && forbidForksV1(g.Dirs[Pids]) == nil
}

// Freeze suspends or resumes a job, and waits at most a moment for its processes.
// On v1, a frozen process that is killed does not die until it is resumed.
func (g *Group) Freeze(frozen bool) error {
	switch {
	case g.onV2(Freezer):
		return g.setFrozenV2(frozen)
	case g.onV1(Freezer):
		return setFrozenV1(g.Dirs[Freezer], frozen)
	case frozen:
		g.Signal(unix.SIGSTOP)
		g.Signal(unix.SIGSTOP) // The second round stops the processes that were forked during the first.
	default:
		g.Signal(unix.SIGCONT)
	}
	return nil
}
