package supervisor

// A predecessor is a supervisor of this node whose directory was deleted or moved from under it. No daemon can reach
// it any more, and the cluster will take its jobs for ended. So they must be before this node says a word.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
	"skerry/launch/identity"
	"skerry/launch/protocol"
)

func (s *supervisor) stopPredecessors() error {
	pids, err := cgroup.ListProcesses()
	if err != nil {
		return err
	}
	for _, pid := range pids {
		if !s.isPredecessor(pid) {
			continue
		}
		if err := s.stopPredecessor(pid); err != nil {
			return err
		}
	}
	return nil
}

// stopPredecessor sends TERM, on which a supervisor kills its jobs and cleans up. If it takes a KILL, what it leaves
// is found in the cgroups.
func (s *supervisor) stopPredecessor(pid int) error {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("an earlier supervisor still runs jobs here; end it with `kill %d` (%w)", pid, err)
	}
	defer func() { _ = unix.Close(pidfd) }() // Nothing was written.
	s.log.Warn("ending the jobs of a supervisor whose record is gone", "pid", pid)
	for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGKILL} {
		if err := unix.PidfdSendSignal(pidfd, signal, nil, 0); err != nil || exitsWithin(pidfd, s.stuckAfter/2) {
			break
		}
	}
	return nil
}

// isPredecessor makes its cheapest test first. A file that cannot be read fails its test.
func (s *supervisor) isPredecessor(pid int) bool {
	proc := fmt.Sprintf("/proc/%d", pid)
	lockLink := fmt.Sprintf("%s/fd/%d", proc, protocol.LockFD)
	if lock, _ := os.Readlink(lockLink); !strings.Contains(lock, protocol.FixedLockName) || pid == os.Getpid() {
		return false
	}
	// The name comes before the command line, because reading that of a hung process hangs too.
	if name, _ := os.ReadFile(proc + "/comm"); !strings.HasPrefix(string(name), protocol.SupervisorComm) {
		return false
	}
	ownCommandLine := strings.Join(s.self.Argv(), "\x00") + "\x00"
	if commandLine, _ := os.ReadFile(proc + "/cmdline"); string(commandLine) != ownCommandLine {
		return false
	}
	if info, err := os.Stat(proc); err != nil || identity.Owner(info) != uint32(os.Getuid()) {
		return false
	}
	// One in a container may have the same arguments and a directory of its own, so the path starts from its root.
	dir := protocol.Dir(filepath.Join(proc, "root", string(s.self.Dir)))
	lock, err := os.Stat(lockLink)
	return err == nil && isStrayLock(lock, dir)
}

// isStrayLock reports whether a lock is known to be that of none of the directory's slots.
func isStrayLock(lock os.FileInfo, dir protocol.Dir) bool {
	slots, err := dir.Slots()
	if err != nil {
		return false
	}
	for _, slot := range slots {
		slotLock, err := os.Stat(dir.Path(slot.LockName()))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || os.SameFile(lock, slotLock) {
			return false
		}
	}
	return true
}

func exitsWithin(pidfd int, timeout time.Duration) bool {
	deadline := time.Now().Add(timeout)
	for time.Now().Before(deadline) {
		milliseconds := int(time.Until(deadline).Milliseconds()) + 1
		// A poll that a signal interrupts is made again.
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, milliseconds); ready > 0 {
			return true
		}
	}
	return false
}
