package agent

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// These follow linux/connector.h and linux/cn_proc.h.
const (
	processGroup    = 1 // This is CN_IDX_PROC, and also CN_VAL_PROC.
	startListening  = 1
	stopListening   = 2
	eventExit       = 0x80000000
	connectorHeader = 20

	// These are offsets in a message.
	eventKindAt   = unix.NLMSG_HDRLEN + connectorHeader
	eventPIDAt    = eventKindAt + 16
	eventStatusAt = eventPIDAt + 8
)

// exitListener hears from the kernel's process connector how one process ends.
// Before Linux 6.15, nothing else gives the status of a process that is not one's own child.
type exitListener struct{ fd int }

// listenForExit starts to listen for the end of one process. It needs root, outside any container.
func listenForExit(pid int) (*exitListener, error) {
	const firstPIDNamespace = "pid:[4026531836]"
	if namespace, _ := os.Readlink("/proc/self/ns/pid"); namespace != firstPIDNamespace {
		return nil, errors.New("the kernel's events name processes as another PID namespace does")
	}
	const socketType = unix.SOCK_DGRAM | unix.SOCK_CLOEXEC | unix.SOCK_NONBLOCK
	fd, err := unix.Socket(unix.AF_NETLINK, socketType, unix.NETLINK_CONNECTOR)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	listener := &exitListener{fd}
	filter := exitFilter(pid)
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	err = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, program)
	if err == nil {
		err = unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: processGroup})
	}
	if err == nil {
		err = listener.send(startListening)
	}
	if err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return listener, nil
}

// exitFilter has the kernel drop every event but the exit of one process, so that none has to be read meanwhile.
func exitFilter(pid int) []unix.SockFilter {
	const load = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	const equals = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	// A filter loads words in the network's byte order, and events are in the host's.
	loaded := func(word uint32) uint32 {
		return binary.BigEndian.Uint32(binary.NativeEndian.AppendUint32(nil, word))
	}
	return []unix.SockFilter{
		{Code: load, K: eventKindAt},
		{Code: equals, K: loaded(eventExit), Jf: 3},
		{Code: load, K: eventPIDAt},
		{Code: equals, K: loaded(uint32(pid)), Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: eventStatusAt + 4}, // Keep the event up to its status.
		{Code: unix.BPF_RET | unix.BPF_K},                       // Drop it.
	}
}

// send gives the kernel one operation, behind a netlink header and a connector header.
func (l *exitListener) send(operation uint32) error {
	message := make([]byte, eventKindAt+4)
	binary.NativeEndian.PutUint32(message, uint32(len(message)))
	binary.NativeEndian.PutUint16(message[4:], unix.NLMSG_DONE)
	header := message[unix.NLMSG_HDRLEN:]
	binary.NativeEndian.PutUint32(header, processGroup)
	binary.NativeEndian.PutUint32(header[4:], processGroup)
	binary.NativeEndian.PutUint16(header[16:], 4) // This is the length of the operation.
	binary.NativeEndian.PutUint32(header[connectorHeader:], operation)
	return os.NewSyscallError("sendto", unix.Sendto(l.fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}))
}

// exit returns nil until the event has come.
func (l *exitListener) exit() *job.Exit {
	event := make([]byte, eventStatusAt+4)
	n, from, err := unix.Recvfrom(l.fd, event, 0)
	sender, isNetlink := from.(*unix.SockaddrNetlink)
	if err != nil || n < len(event) || !isNetlink || sender.Pid != 0 { // Only the kernel has port 0.
		return nil
	}
	return exitOfStatus(syscall.WaitStatus(binary.NativeEndian.Uint32(event[eventStatusAt:])))
}

// Close says that it no longer listens, since an older kernel would go on making events.
func (l *exitListener) Close() error {
	return errors.Join(l.send(stopListening), unix.Close(l.fd))
}
