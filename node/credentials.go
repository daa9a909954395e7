package node

import (
	"errors"
	"net"
	"unsafe"

	"golang.org/x/sys/unix"
)

// credentials is what the kernel says of the process at the other end of a socket.
type credentials struct {
	unix.Ucred
	groups []uint32
}

func peerCredentials(conn *net.UnixConn) (c credentials, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return c, err
	}
	errControl := raw.Control(func(fd uintptr) {
		var cred *unix.Ucred
		cred, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil {
			c.Ucred = *cred
			c.groups, err = peerGroups(fd)
		}
	})
	return c, errors.Join(errControl, err)
}

func peerGroups(fd uintptr) ([]uint32, error) {
	for size := uint32(64 * 4); ; { // With ERANGE, the kernel sets the size that it needs.
		groups := make([]uint32, size/4)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0)
		if errno == 0 {
			return groups[:size/4], nil
		} else if errno != unix.ERANGE {
			return nil, errno
		}
	}
}
