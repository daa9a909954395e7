package spawn

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// A child that starts with a copy of the caller's descriptors has to close them all, and closing a file
// waits for its file system. One job's output on a hung mount would then keep every other from starting.
//
// So a child at first shares the caller's table, and then takes a table of its own with only the lowest
// descriptors. Isolate keeps those free of files. One of them is lent to each child, as a socket
// with its streams in it.

// reservedBelow is a multiple of 64, since some kernels copy descriptors in blocks of so many.
const reservedBelow = 256

var (
	placeholder int      // What a reserved descriptor leads to while it is not lent.
	reserved    chan int // Nil without Isolate.
)

// Isolate keeps children from holding any of the caller's files, even for a moment. It must be called before
// the caller opens one that may hang, and before any Start. It needs Linux 5.9.
func Isolate() error {
	const none = 1<<32 - 1
	if err := unix.CloseRange(none, none, 0); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	placeholder = fd
	reserved = make(chan int, reservedBelow)
	for {
		fd, err := unix.FcntlInt(uintptr(placeholder), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return os.NewSyscallError("dup", err)
		}
		if fd >= reservedBelow {
			return unix.Close(fd)
		}
		reserved <- fd
	}
}

// handoff is a reserved descriptor from which a child can receive its streams. Zero is none.
type handoff int

// offer gives none without Isolate, or while hundreds of children are on their way. That child copies the table.
func offer(streams [3]*os.File) (handoff, error) {
	select {
	case fd := <-reserved:
		h := handoff(fd)
		if err := h.fill(streams); err != nil {
			h.withdraw()
			return 0, err
		}
		return h, nil
	default:
		return 0, nil
	}
}

func (h handoff) fill(streams [3]*os.File) error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	rights := unix.UnixRights(int(streams[0].Fd()), int(streams[1].Fd()), int(streams[2].Fd()))
	err = os.NewSyscallError("sendmsg", unix.Sendmsg(ends[0], []byte{0}, rights, nil, 0))
	runtime.KeepAlive(streams)
	if err == nil {
		err = os.NewSyscallError("dup", unix.Dup3(ends[1], int(h), unix.O_CLOEXEC))
	}
	return errors.Join(err, unix.Close(ends[0]), unix.Close(ends[1]))
}

// withdraw takes the descriptor back once the child has run its program or failed.
func (h handoff) withdraw() {
	if h != 0 && unix.Dup3(placeholder, int(h), unix.O_CLOEXEC) == nil {
		reserved <- int(h)
	}
}

// receiveStreams adds the calls by which a child leaves the caller's table. The streams arrive
// in the lowest free descriptors, which by then are 0, 1 and 2.
func (s *script) receiveStreams(h handoff) {
	const stage = "receiving its streams"
	control := make([]byte, unix.CmsgSpace(3*4))
	message := &unix.Msghdr{Control: &control[0]}
	message.SetControllen(len(control))
	s.pins.Pin(message.Control)
	s.add(stage, unix.SYS_CLOSE_RANGE, uintptr(h+1), 1<<32-1, unix.CLOSE_RANGE_UNSHARE)
	s.add(stage, unix.SYS_CLOSE_RANGE, 0, uintptr(h-1), 0)
	s.add(stage, unix.SYS_RECVMSG, uintptr(h), pin(s, message), 0)
	// A stream that the kernel would not pass on is dropped without an error.
	s.add(stage, unix.SYS_FCNTL, 2, unix.F_GETFD)
	s.add(stage, unix.SYS_CLOSE, uintptr(h))
}
