// Package tcpowner tells which user owns a TCP socket of this machine.
//
// Any local user can connect to a port on loopback, or listen on one, and TCP carries no credentials. So a program that
// must deal with only one user asks the kernel.
package tcpowner

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

var errNoSocket = errors.New("no such socket is connected")

// Peer returns the uid that owns the socket which is connected from one local address to another.
func Peer(from, to netip.AddrPort) (uint32, error) {
	from = unmapped(from)
	to = unmapped(to)
	uid, errNetlink := peerFromNetlink(from, to)
	if errNetlink == nil {
		return uid, nil
	}
	// This way is slower, but it does not need the kernel's tcp_diag module.
	uid, errProc := peerFromProc(from, to)
	if errProc != nil {
		return 0, fmt.Errorf("finding the owner of %v: %w", from, errors.Join(errNetlink, errProc))
	}
	return uid, nil
}

func unmapped(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

// These are sizes and offsets in the structs of netlink(7) and sock_diag(7).
const (
	// These are in struct nlmsghdr, which starts with the length of the message.
	headerType  = 4
	headerFlags = 6

	// These are in struct inet_diag_req_v2.
	requestFamily          = 0
	requestProtocol        = 1
	requestSourcePort      = 8
	requestDestinationPort = 10
	requestSource          = 12
	requestDestination     = 28
	requestCookie          = 48
	requestSize            = 56

	// These are in struct inet_diag_msg.
	replyState   = 1
	replyUID     = 64
	replyInode   = 68
	minReplySize = replyInode + 4
)

func peerFromNetlink(from, to netip.AddrPort) (uint32, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd) //nolint:errcheck // It only frees the descriptor.
	kernel := &unix.SockaddrNetlink{Family: unix.AF_NETLINK}
	if err := unix.Sendto(fd, encodeDiagRequest(from, to), 0, kernel); err != nil {
		return 0, os.NewSyscallError("sendto", err)
	}
	message := make([]byte, 1024)
	size, _, err := unix.Recvfrom(fd, message, unix.MSG_DONTWAIT) // The kernel has replied before sendto returns.
	if err != nil {
		return 0, os.NewSyscallError("recvfrom", err)
	}

	// If there is no such socket, the reply is an error message, which has another type.
	isSocket := binary.NativeEndian.Uint16(message[headerType:]) == unix.SOCK_DIAG_BY_FAMILY
	if !isSocket || size < unix.NLMSG_HDRLEN+minReplySize {
		return 0, errNoSocket
	}
	reply := message[unix.NLMSG_HDRLEN:]
	found := Socket{
		UID:   binary.NativeEndian.Uint32(reply[replyUID:]),
		inode: uint64(binary.NativeEndian.Uint32(reply[replyInode:])),
		state: reply[replyState],
	}
	if !found.isOwnedConnection() {
		return 0, errNoSocket
	}
	return found.UID, nil
}

// encodeDiagRequest returns a netlink message that asks about one TCP socket.
func encodeDiagRequest(from, to netip.AddrPort) []byte {
	const anyCookie = math.MaxUint64
	message := make([]byte, unix.NLMSG_HDRLEN+requestSize)
	binary.NativeEndian.PutUint32(message, uint32(len(message)))
	binary.NativeEndian.PutUint16(message[headerType:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(message[headerFlags:], unix.NLM_F_REQUEST)

	request := message[unix.NLMSG_HDRLEN:]
	request[requestFamily] = unix.AF_INET
	if from.Addr().Is6() {
		request[requestFamily] = unix.AF_INET6
	}
	request[requestProtocol] = unix.IPPROTO_TCP
	binary.BigEndian.PutUint16(request[requestSourcePort:], from.Port())
	binary.BigEndian.PutUint16(request[requestDestinationPort:], to.Port())
	copy(request[requestSource:], from.Addr().AsSlice())
	copy(request[requestDestination:], to.Addr().AsSlice())
	binary.NativeEndian.PutUint64(request[requestCookie:], anyCookie)
	return message
}

func peerFromProc(from, to netip.AddrPort) (uint32, error) {
	var found *Socket
	err := readTables(func(s Socket) (more bool) {
		if s.Local == from && s.remote == to && s.isOwnedConnection() {
			found = &s
		}
		return found == nil
	})
	if found == nil {
		return 0, errors.Join(errNoSocket, err)
	}
	return found.UID, nil
}
