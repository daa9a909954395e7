package pmi

// Any local user can connect to the server's port, and TCP carries no credentials. So the server asks the kernel who
// owns the socket at the other end.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// tcpEstablished is the only state that counts. A socket in another may have lost its owner, and would pass for root's.
const tcpEstablished = 1

var errNoSocket = errors.New("no such socket is connected")

// peerOwner returns the uid that owns the socket which is connected from one loopback address to another.
func peerOwner(from, to netip.AddrPort) (uint32, error) {
	uid, errNetlink := ownerFromNetlink(from, to)
	if errNetlink == nil {
		return uid, nil
	}
	// This way is slower, but it does not need the kernel's tcp_diag module.
	uid, errProc := ownerFromProc(from, to)
	if errProc != nil {
		return 0, fmt.Errorf("finding the owner of %v: %w", from, errors.Join(errNetlink, errProc))
	}
	return uid, nil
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
	minReplySize = replyUID + 4
)

func ownerFromNetlink(from, to netip.AddrPort) (uint32, error) {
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
	reply := message[unix.NLMSG_HDRLEN:]
	if !isSocket || size < unix.NLMSG_HDRLEN+minReplySize || reply[replyState] != tcpEstablished {
		return 0, errNoSocket
	}
	return binary.NativeEndian.Uint32(reply[replyUID:]), nil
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
	request[requestProtocol] = unix.IPPROTO_TCP
	binary.BigEndian.PutUint16(request[requestSourcePort:], from.Port())
	binary.BigEndian.PutUint16(request[requestDestinationPort:], to.Port())
	copy(request[requestSource:], from.Addr().Unmap().AsSlice())
	copy(request[requestDestination:], to.Addr().Unmap().AsSlice())
	binary.NativeEndian.PutUint64(request[requestCookie:], anyCookie)
	return message
}

// ownerFromProc searches /proc/net/tcp for a line such as "3: 0100007F:A1B2 0100007F:C3D4 01 ...".
func ownerFromProc(from, to netip.AddrPort) (uint32, error) {
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return 0, err
	}
	addressesAndState := fmt.Sprintf(": %s %s %02X ", formatProcAddress(from), formatProcAddress(to), tcpEstablished)
	_, rest, _ := strings.Cut(string(table), addressesAndState)
	restOfLine, _, _ := strings.Cut(rest, "\n")
	const uidField = 3 // The queues, the timer and the retransmissions come before it.
	fields := strings.Fields(restOfLine)
	if len(fields) <= uidField {
		return 0, errNoSocket
	}
	uid, err := strconv.ParseUint(fields[uidField], 10, 32)
	return uint32(uid), err
}

func formatProcAddress(address netip.AddrPort) string {
	ip := binary.NativeEndian.Uint32(address.Addr().Unmap().AsSlice())
	return fmt.Sprintf("%08X:%04X", ip, address.Port())
}
