package cgroup

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// unknownPID stands for a process of another PID namespace, or for those that a list would have had if it could be read.
const unknownPID = 0

// tracker is the controller whose cgroup lists the group's processes, or "" if there is none.
func (g *Group) tracker() Ability {
	for _, a := range []Ability{Pids, CPUTime, Memory} {
		if g.Can(a) {
			return a
		}
	}
	return ""
}

// Processes lists the living processes of the group and all beneath it.
// If it cannot list them all, the list includes 0, so that the group does not pass for empty.
func (g *Group) Processes() []int {
	pids, err := g.list()
	if err != nil {
		logFailure("listing the processes of a job", err)
		return append(pids, unknownPID)
	}
	return pids
}

func (g *Group) list() (pids []int, err error) {
	a := g.tracker()
	dir := g.Dirs[a]
	switch {
	case a == "":
		return g.mark.find()
	case g.onV2(a) && isEmptyV2(dir), g.onV1(Pids) && isEmptyV1(dir): // These cost far less than a listing.
		return nil, nil
	}
	// The library gives up when a cgroup beneath goes during its walk, as that of a step that ends does.
	for range 10 {
		if g.onV2(a) {
			pids, err = listV2(dir, true)
		} else {
			pids, err = listV1(a, dir)
		}
		if !isGone(err) {
			break
		}
		if isAbsent(dir) {
			return nil, nil
		}
	}
	return pids, err
}

// Signal signals every process once.
func (g *Group) Signal(signal unix.Signal) { g.signalListed(g.Processes(), signal) }

// signalListed spares a stranger who has got the pid of a listed process that has exited since.
// A pidfd stays with its process, so one that is opened before the pid is seen in the group again is safe to use.
func (g *Group) signalListed(pids []int, signal unix.Signal) {
	if g.tracker() == "" {
		for _, pid := range pids {
			g.signalMarked(pid, signal)
		}
		return
	}
	const atOnce = 512 // This bounds the descriptors.
	for batch := range slices.Chunk(pids, atOnce) {
		pidfds := map[int]int{}
		for _, pid := range batch {
			if _, opened := pidfds[pid]; opened || pid == unknownPID {
				continue
			}
			fd, err := unix.PidfdOpen(pid, 0)
			if err == nil {
				pidfds[pid] = fd
			} else if !errors.Is(err, unix.ESRCH) { // The kernel has no pidfds, or there is none to spare.
				_ = unix.Kill(pid, signal) // One that cannot be killed stays listed.
			}
		}
		again, err := g.list()
		slices.Sort(again)
		for pid, fd := range pidfds {
			if _, listed := slices.BinarySearch(again, pid); listed || err != nil {
				_ = unix.PidfdSendSignal(fd, signal, nil, 0) // It may have exited.
			}
			_ = unix.Close(fd) // Nothing was written.
		}
	}
}

// signalMarked checks only this process again. A second search of all of /proc would take so long
// that a process which keeps forking and exiting would always be gone before its signal.
func (g *Group) signalMarked(pid int, signal unix.Signal) {
	if pid == unknownPID {
		return
	}
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		if !errors.Is(err, unix.ESRCH) { // The kernel has no pidfds, or there is none to spare.
			_ = unix.Kill(pid, signal) // One that cannot be killed stays listed.
		}
		return
	}
	if mark, err := markOf(pid); g.mark.covers(mark) || err != nil {
		_ = unix.PidfdSendSignal(fd, signal, nil, 0) // It may have exited.
	}
	_ = unix.Close(fd) // Nothing was written.
}

// Kill kills what is in the group, and returns what it found. It must be repeated until that is nothing.
// On v1, the group's processes can never fork again.
func (g *Group) Kill() []int {
	pids := g.Processes()
	if len(pids) == 0 {
		return nil
	}
	if a := g.tracker(); g.onV2(a) && killV2(g.Dirs[a]) {
		return pids
	}
	if g.stopForks() {
		pids = g.Processes()
	}
	g.signalListed(pids, unix.SIGKILL)
	return pids
}

// stopForks keeps a group from outrunning a kill of one process after another. It reports whether it could.
func (g *Group) stopForks() bool {
	if g.onV2(Pids) {
		return stopForksV2(g.Dirs[Pids]) == nil
	}
	return g.Can(Pids) && stopForksV1(g.Dirs[Pids]) == nil
}

// Freeze suspends or resumes a job, and waits at most a moment for its processes.
// On v1, a frozen process does not die until it is resumed.
func (g *Group) Freeze(frozen bool) error {
	switch {
	case g.onV2(Freezer):
		return freezeV2(g.Dirs[Freezer], frozen)
	case g.onV1(Freezer):
		return freezeV1(g.Dirs[Freezer], frozen)
	case frozen:
		g.Signal(unix.SIGSTOP)
		g.Signal(unix.SIGSTOP) // For those born during the first round.
	default:
		g.Signal(unix.SIGCONT)
	}
	return nil
}
