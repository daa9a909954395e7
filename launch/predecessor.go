package launch

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
)

// dismissPredecessors ends any supervisor of this node whose directory was deleted
// or moved from under it. No daemon can reach it any more, and the cluster will
// take its jobs for over, so they must be before this node says a word.
func dismissPredecessors(args []string, log *slog.Logger) error {
	pids, err := cgroup.ListProcesses()
	if err != nil {
		return err
	}
	for _, pid := range pids {
		if !isPredecessor(pid, args) {
			continue
		}
		fd, err := unix.PidfdOpen(pid, 0)
		if errors.Is(err, unix.ESRCH) {
			continue
		}
		if err != nil {
			return fmt.Errorf("an earlier supervisor still runs jobs here; end it with `kill %d` (%w)", pid, err)
		}
		log.Warn("ending the jobs of a supervisor whose record is gone", "pid", pid)
		// On TERM it kills its jobs and tidies up. What it leaves after KILL is found in the cgroups.
		for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGKILL} {
			if unix.PidfdSendSignal(fd, signal, nil, 0) != nil || exitsWithin(fd, stuckAfter/2) {
				break
			}
		}
		_ = unix.Close(fd) // Nothing was written.
	}
	return nil
}

func isPredecessor(pid int, args []string) bool {
	proc := fmt.Sprintf("/proc/%d", pid)
	if lock, _ := os.Readlink(fmt.Sprintf("%s/fd/%d", proc, lockFD)); !strings.Contains(lock, lockName) { // The cheapest test.
		return false
	}
	// The name comes next, because reading the command line of a hung process hangs too.
	if name, _ := os.ReadFile(proc + "/comm"); !strings.HasPrefix(string(name), SupervisorName[:maxComm]) || pid == os.Getpid() {
		return false
	}
	argv, _ := os.ReadFile(proc + "/cmdline") // Empty for one that has exited.
	if string(argv) != strings.Join(slices.Concat([]string{SupervisorName}, args), "\x00")+"\x00" {
		return false
	}
	if info, err := os.Stat(proc); err != nil || ownerOf(info) != uint32(os.Getuid()) {
		return false
	}
	// One in a container may have the same arguments, and a directory of its own.
	held, err := os.Stat(fmt.Sprintf("%s/fd/%d", proc, lockFD))
	return err == nil && isStrayLock(held, directory(filepath.Join(proc, "root", args[0])))
}

// isStrayLock reports whether a lock is known to be that of none of the directory's slots.
func isStrayLock(held os.FileInfo, dir directory) bool {
	slots, err := listSlots(dir)
	if err != nil {
		return false
	}
	for _, s := range slots {
		current, err := os.Stat(dir.path(s.lock()))
		if unlessMissing(err) != nil || err == nil && os.SameFile(held, current) {
			return false
		}
	}
	return true
}

func exitsWithin(pidfd int, limit time.Duration) bool {
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, int(time.Until(deadline).Milliseconds())+1); n > 0 {
			return true
		}
	}
	return false
}
