package agent

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"skerry/internal/wake"
	"skerry/launch/cgroup"

	"golang.org/x/sys/unix"

	"skerry/job"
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

// isAlive is true as well if it cannot tell, since a job is ended when its srun is gone.
func isAlive(p job.Process) bool {
	now, found := cgroup.Inspect(p.PID)
	return found && (now.Unreadable || uint64(now.Started) == p.Started)
}

// isOwnCommand spares the kernel the events that it would make for every srun, whose status is of no use.
func isOwnCommand(pid int) bool {
	p, _ := cgroup.Inspect(pid) // One that has gone has no name.
	return p.Name == "srun" || p.Name == "salloc" || p.Name == "skerry"
}

// awaitExit returns when the process has ended, with its exit if the kernel can tell, or when ctx does.
func awaitExit(ctx context.Context, p job.Process) *job.Exit {
	fd, err := unix.PidfdOpen(p.PID, 0)
	if err != nil { // It is gone, or the kernel or a container's filter has no pidfds.
		for isAlive(p) && wake.After(ctx, time.Second) {
		}
		return nil
	}
	_ = unix.SetNonblock(fd, true) // It cannot fail on a new descriptor.
	file := os.NewFile(uintptr(fd), "pidfd")
	defer file.Close()
	var events *exitEvents
	if !isOwnCommand(p.PID) {
		events, _ = listenForExit(p.PID) // Without them, the status takes Linux 6.15.
	}
	if events != nil {
		defer events.Close()
	}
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
		if exit == nil && events != nil {
			exit = events.exit()
			supported = true
		}
		if exit != nil || !supported || !wake.After(ctx, wait) {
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
	if info.mask&wantExit == 0 {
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
