package agent

// This file waits for the end of a process that is not the daemon's child, and learns its exit status.

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/launch/cgroup"
)

// Identify names a process of this node in a way that outlasts the reuse of its pid.
func Identify(node string, pid int) (job.Process, error) {
	p, found := cgroup.Inspect(pid)
	if !found {
		return job.Process{}, fmt.Errorf("process %d has gone", pid)
	}
	if p.Unreadable {
		return job.Process{}, fmt.Errorf("/proc/%d cannot be read just now; try again", pid)
	}
	return job.Process{Node: node, PID: pid, Started: uint64(p.Started)}, nil
}

// isAlive also reports true if it cannot tell, since a job is ended when its srun is gone.
func isAlive(p job.Process) bool {
	now, found := cgroup.Inspect(p.PID)
	return found && (now.Unreadable || uint64(now.Started) == p.Started)
}

// isOwnCommand reports whether the process is one of skerry's commands, whose exit status is of no use.
func isOwnCommand(pid int) bool {
	p, _ := cgroup.Inspect(pid) // One that has gone has no name.
	return p.Name == "srun" || p.Name == "salloc" || p.Name == "skerry"
}

// awaitExit returns when the process has ended, or when ctx has. The exit is nil if the kernel cannot tell it.
func awaitExit(ctx context.Context, p job.Process) *job.Exit {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil {
		// The process is gone, or the kernel or a container's filter has no pidfds.
		pollUntilGone(ctx, p)
		return nil
	}
	_ = unix.SetNonblock(fd, true) // It cannot fail on a new descriptor.
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	defer pidfd.Close()
	// While anyone listens, the kernel makes an event for every process on the machine. So srun gets no listener.
	var listener *exitListener
	if !isOwnCommand(p.PID) {
		listener, _ = listenForExit(p.PID) // Without one, only Linux 6.15 and later give the status.
	}
	if listener != nil {
		defer listener.Close()
	}
	// The pid may have been another process's by the time that it was opened.
	if !isAlive(p) || awaitReadable(ctx, pidfd) != nil {
		return nil
	}
	return awaitStatus(ctx, fd, listener)
}

func pollUntilGone(ctx context.Context, p job.Process) {
	for isAlive(p) {
		if !wake.After(ctx, time.Second) {
			return
		}
	}
}

// awaitReadable waits without taking a thread. A pidfd becomes readable when its process ends.
func awaitReadable(ctx context.Context, pidfd *os.File) error {
	raw, err := pidfd.SyscallConn()
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = pidfd.SetDeadline(time.Unix(0, 1)) })
	defer stop()
	return raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
}

// awaitStatus asks for the status of a process that has ended, for a second or two. The status appears only once the
// parent has reaped the process, which is nearly always at once. The listener may be nil.
func awaitStatus(ctx context.Context, pidfd int, listener *exitListener) *job.Exit {
	for pause := 100 * time.Microsecond; pause < time.Second; pause *= 2 {
		exit, supported := exitFromPidfd(pidfd)
		if exit == nil && listener != nil {
			exit = listener.exit()
			supported = true
		}
		if exit != nil || !supported || !wake.After(ctx, pause) {
			return exit
		}
	}
	return nil
}

// exitFromPidfd asks a pidfd for its process's status, which Linux has offered since 6.15.
func exitFromPidfd(pidfd int) (exit *job.Exit, supported bool) {
	const (
		pidfdGetInfo  = 0xC040FF0B // PIDFD_GET_INFO in linux/pidfd.h.
		pidfdInfoExit = 8          // PIDFD_INFO_EXIT.
	)
	// This is struct pidfd_info, with only the fields that are needed.
	info := struct {
		mask   uint64
		_      [52]byte
		status syscall.WaitStatus
	}{mask: pidfdInfoExit}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(pidfd), pidfdGetInfo, uintptr(unsafe.Pointer(&info)))
	if errno != 0 {
		return nil, false
	}
	if info.mask&pidfdInfoExit == 0 {
		return nil, true
	}
	return exitOfStatus(info.status), true
}

func exitOfStatus(status syscall.WaitStatus) *job.Exit {
	if status.Signaled() {
		return &job.Exit{Signal: int(status.Signal())}
	}
	return &job.Exit{Code: status.ExitStatus()}
}
