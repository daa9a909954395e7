package agent

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// Identify names a process of this node in a way that outlasts the reuse of its pid.
func Identify(node string, pid int) (job.Process, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return job.Process{}, err
	}
	// The fields are counted from after the command's name, which may hold anything.
	const startTimeField = 19
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startTimeField {
		return job.Process{}, fmt.Errorf("process %d has gone", pid)
	}
	started, err := strconv.ParseUint(string(fields[startTimeField]), 10, 64)
	return job.Process{Node: node, PID: pid, Started: started}, err
}

func isAlive(p job.Process) bool {
	now, err := Identify(p.Node, p.PID)
	return err == nil && now == p
}

// awaitExit returns when the process has ended, with its exit if the kernel can tell, or when ctx does.
func awaitExit(ctx context.Context, p job.Process) *job.Exit {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil { // It is gone, or the kernel or a container's filter has no pidfds.
		for isAlive(p) && pause(ctx, time.Second) {
		}
		return nil
	}
	_ = unix.SetNonblock(fd, true) // It cannot fail on a new descriptor.
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	raw, err := file.SyscallConn()
	if err != nil || !isAlive(p) {
		return nil
	}
	defer context.AfterFunc(ctx, func() { _ = file.SetDeadline(time.Unix(0, 1)) })()
	err = raw.Read(func(fd uintptr) bool {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return n > 0
	})
	// The status appears only once the parent has reaped the process, which is nearly always at once.
	for wait := 100 * time.Microsecond; err == nil && wait < time.Second; wait *= 2 {
		exit, supported := exitOf(fd)
		if exit != nil || !supported || !pause(ctx, wait) {
			return exit
		}
	}
	return nil
}

// exitOf asks a pidfd for its process's status, which Linux has offered since 6.15.
func exitOf(pidfd int) (exit *job.Exit, supported bool) {
	const getInfo, wantExit = 0xC040FF0B, 8 // PIDFD_GET_INFO and PIDFD_INFO_EXIT
	info := struct {
		mask   uint64
		_      [52]byte
		status syscall.WaitStatus
	}{mask: wantExit}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(pidfd), getInfo, uintptr(unsafe.Pointer(&info))); errno != 0 {
		return nil, false
	}
	switch {
	case info.mask&wantExit == 0:
		return nil, true
	case info.status.Signaled():
		return &job.Exit{Signal: int(info.status.Signal())}, true
	}
	return &job.Exit{Code: info.status.ExitStatus()}, true
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
