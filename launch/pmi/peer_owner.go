package pmi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// peerOwner asks the kernel who owns the socket that is connected from one
// loopback address to another. TCP carries no credentials, and any local user can connect.
func peerOwner(from, to netip.AddrPort) (uid uint32, err error) {
	uid, errDiag := ownerByNetlink(from, to)
	if errDiag == nil {
		return uid, nil
	}
	// Slower, but it needs no tcp_diag module.
	uid, err = ownerByTable(from, to)
	if err != nil {
		return 0, fmt.Errorf("finding the owner of %v: %w", from, errors.Join(errDiag, err))
	}
	return uid, nil
}

// A socket in any other state may have lost its owner, and would pass for root's.
const established = 1

var errNoSocket = errors.New("no such socket is connected")

// ownerByNetlink follows sock_diag(7): an inet_diag_req_v2 goes out, and an inet_diag_msg comes back.
func ownerByNetlink(from, to netip.AddrPort) (uint32, error) {
	const requestSize, stateAt, uidAt = 56, 1, 64
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd) //nolint:errcheck // It only frees the descriptor.
	message := make([]byte, unix.NLMSG_HDRLEN+requestSize)
	binary.NativeEndian.PutUint32(message, uint32(len(message)))
	binary.NativeEndian.PutUint16(message[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(message[6:], unix.NLM_F_REQUEST)
	request := message[unix.NLMSG_HDRLEN:]
	request[0], request[1] = unix.AF_INET, unix.IPPROTO_TCP
	binary.BigEndian.PutUint16(request[8:], from.Port())
	binary.BigEndian.PutUint16(request[10:], to.Port())
	copy(request[12:], from.Addr().Unmap().AsSlice())
	copy(request[28:], to.Addr().Unmap().AsSlice())
	binary.NativeEndian.PutUint64(request[48:], ^uint64(0)) // No cookie.
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, os.NewSyscallError("sendto", err)
	}
	answer := make([]byte, 1024)
	n, _, err := unix.Recvfrom(fd, answer, unix.MSG_DONTWAIT) // The kernel has answered by now.
	if err != nil {
		return 0, os.NewSyscallError("recvfrom", err)
	}
	found := answer[unix.NLMSG_HDRLEN:]
	if n < unix.NLMSG_HDRLEN+uidAt+4 || binary.NativeEndian.Uint16(answer[4:]) != unix.SOCK_DIAG_BY_FAMILY || found[stateAt] != established {
		return 0, errNoSocket
	}
	return binary.NativeEndian.Uint32(found[uidAt:]), nil
}

func ownerByTable(from, to netip.AddrPort) (uint32, error) {
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return 0, err
	}
	spell := func(a netip.AddrPort) string {
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(a.Addr().Unmap().AsSlice()), a.Port())
	}
	_, rest, _ := strings.Cut(string(table), fmt.Sprintf(": %s %s %02X ", spell(from), spell(to), established))
	line, _, _ := strings.Cut(rest, "\n")
	fields := strings.Fields(line) // The queues, the timer, retransmissions, and the uid.
	if len(fields) < 4 {
		return 0, errNoSocket
	}
	uid, err := strconv.ParseUint(fields[3], 10, 32)
	return uint32(uid), err
}
