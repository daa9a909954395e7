package spawn

// A child that starts with a copy of the caller's descriptors has to close them all, and closing a file waits for its
// file system. One job's output on a hung mount would then keep every other job from starting.
//
// So after Isolate, a child starts by sharing the caller's table of descriptors, and then takes a table of its own
// with a copy of only the lowest ones. Isolate reserves those, so that no file ever gets one. While a child starts, one
// reserved descriptor is a socket, from which the child receives its three streams.

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// reservedBelow is the lowest descriptor that is left for files.
// It is a multiple of 64, since some kernels copy descriptors in blocks of that many.
const reservedBelow = 256

// Isolate sets these, and they do not change afterwards.
var (
	// placeholderFD is an eventfd. Each reserved descriptor is a duplicate of it while it is not in use.
	placeholderFD int
	// freeReservedFDs has the reserved descriptors that are not in use. It is nil without Isolate.
	freeReservedFDs chan int
)

// Isolate keeps children from having any of the caller's files open, even for a moment. It must be called before the
// caller opens a file that may hang, and before any Start. It needs Linux 5.9, but Start works without it.
func Isolate() error {
	// This closes nothing, and only finds out whether the kernel has the call.
	if err := unix.CloseRange(lastFD, lastFD, 0); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	placeholderFD = fd
	freeReservedFDs = make(chan int, reservedBelow)
	for {
		lowestFree, err := unix.FcntlInt(uintptr(placeholderFD), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return os.NewSyscallError("dup", err)
		}
		if lowestFree >= reservedBelow {
			return unix.Close(lowestFree)
		}
		freeReservedFDs <- lowestFree
	}
}

// streamSocket is a reserved descriptor on which one message waits, with a child's streams attached.
type streamSocket int

const noStreamSocket streamSocket = 0

// takeStreamSocket returns noStreamSocket without Isolate, or while hundreds of children are starting at once.
// That child then gets a copy of all descriptors.
func takeStreamSocket(streams [3]*os.File) (streamSocket, error) {
	select {
	case fd := <-freeReservedFDs:
		socket := streamSocket(fd)
		if err := socket.load(streams); err != nil {
			socket.release()
			return noStreamSocket, err
		}
		return socket, nil
	default:
		return noStreamSocket, nil
	}
}

// load sends the streams through a new pair of sockets, and makes the reserved descriptor the receiving end.
func (s streamSocket) load(streams [3]*os.File) error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	sender := ends[0]
	receiver := ends[1]
	rights := unix.UnixRights(int(streams[0].Fd()), int(streams[1].Fd()), int(streams[2].Fd()))
	err = os.NewSyscallError("sendmsg", unix.Sendmsg(sender, []byte{0}, rights, nil, 0))
	runtime.KeepAlive(streams)
	if err == nil {
		err = os.NewSyscallError("dup", unix.Dup3(receiver, int(s), unix.O_CLOEXEC))
	}
	errSender := unix.Close(sender)
	errReceiver := unix.Close(receiver)
	return errors.Join(err, errSender, errReceiver)
}

// release makes the descriptor free for another child, once this one has run its program or has failed.
func (s streamSocket) release() {
	if s == noStreamSocket {
		return
	}
	// A descriptor that still leads to the old socket is never used again.
	if err := unix.Dup3(placeholderFD, int(s), unix.O_CLOEXEC); err == nil {
		freeReservedFDs <- int(s)
	}
}

// receiveStreams adds the calls by which a child leaves the caller's table of descriptors and gets its streams.
func (l *syscallList) receiveStreams(socket streamSocket) {
	const stage = "receiving its streams"
	const threeDescriptors = 3 * 4 // Each takes four bytes.
	control := make([]byte, unix.CmsgSpace(threeDescriptors))
	message := &unix.Msghdr{Control: &control[0]}
	message.SetControllen(len(control))
	l.pins.Pin(message.Control)

	fd := uintptr(socket)
	// The child's new table has copies of the descriptors up to the socket, and then only the socket.
	l.add(stage, unix.SYS_CLOSE_RANGE, fd+1, lastFD, unix.CLOSE_RANGE_UNSHARE)
	l.add(stage, unix.SYS_CLOSE_RANGE, 0, fd-1, 0)
	// The streams arrive in the lowest free descriptors, which are now 0, 1 and 2.
	l.add(stage, unix.SYS_RECVMSG, fd, pin(l, message), 0)
	// The kernel drops, without an error, a stream that it will not pass on. Descriptor 2 is then missing.
	l.add(stage, unix.SYS_FCNTL, 2, unix.F_GETFD)
	l.add(stage, unix.SYS_CLOSE, fd)
}
