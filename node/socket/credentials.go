package socket

import (
	"errors"
	"net"
	"unsafe"

	"golang.org/x/sys/unix"
)

// credentials is what the kernel says of the process at the other end of a socket, as of when it connected.
type credentials struct {
	unix.Ucred
	groups []uint32 // These are its supplementary groups.
}

func readCredentials(conn *net.UnixConn) (credentials, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return credentials{}, err
	}
	var caller credentials
	var readErr error
	controlErr := raw.Control(func(fd uintptr) { caller, readErr = credentialsOf(fd) })
	return caller, errors.Join(controlErr, readErr)
}

func credentialsOf(fd uintptr) (credentials, error) {
	ids, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return credentials{}, err
	}
	groups, err := groupsOf(fd)
	return credentials{Ucred: *ids, groups: groups}, err
}

// groupsOf reads SO_PEERGROUPS, for which package unix has no function.
func groupsOf(fd uintptr) ([]uint32, error) {
	const bytesPerGroup = 4
	const usualGroups = 64
	size := uint32(usualGroups * bytesPerGroup)
	for {
		groups := make([]uint32, size/bytesPerGroup)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0)
		if errno == 0 {
			return groups[:size/bytesPerGroup], nil
		}
		if errno != unix.ERANGE {
			return nil, errno
		}
		// With ERANGE, the kernel has set size to what it needs.
	}
}
