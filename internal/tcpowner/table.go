package tcpowner

// This file reads the kernel's tables of TCP sockets in /proc/net.

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// listening is the kernel's number for the state of a socket that accepts connections.
const listening = 10

// Socket is one TCP socket. Two values are equal only if they are of the same socket.
type Socket struct {
	Local netip.AddrPort
	UID   uint32

	remote netip.AddrPort
	state  uint8
	inode  uint64 // It is zero once no process has the socket open.
}

// isOwnedConnection is false for a socket that has lost its owner, which would pass for root's.
func (s Socket) isOwnedConnection() bool { return s.state != listening && s.inode != 0 }

// Listeners lists the sockets that listen on a port, at any address.
func Listeners(port uint16) ([]Socket, error) {
	var found []Socket
	err := readTables(func(s Socket) (more bool) {
		if s.state == listening && s.Local.Port() == port {
			found = append(found, s)
		}
		return s.state == listening // A table has its listeners first.
	})
	return found, err
}

// readTables passes the sockets of IPv4 to visit until that returns false, and then likewise those of IPv6.
func readTables(visit func(Socket) (more bool)) error {
	if err := readTable("/proc/net/tcp", visit); err != nil {
		return err
	}
	if err := readTable("/proc/net/tcp6", visit); !errors.Is(err, fs.ErrNotExist) { // IPv6 may be off.
		return err
	}
	return nil
}

func readTable(path string, visit func(Socket) (more bool)) error {
	table, err := os.Open(path)
	if err != nil {
		return err
	}
	defer table.Close()
	lines := bufio.NewScanner(table)
	lines.Scan() // The first line has the headings.
	for lines.Scan() {
		s, err := parseSocket(lines.Text())
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if !visit(s) {
			break
		}
	}
	return lines.Err()
}

// parseSocket reads a line such as "3: 0100007F:A1B2 0100007F:C3D4 01 ...".
func parseSocket(line string) (Socket, error) {
	const (
		localField  = 1
		remoteField = 2
		stateField  = 3
		uidField    = 7
		inodeField  = 9
	)
	fields := strings.Fields(line)
	if len(fields) <= inodeField {
		return Socket{}, fmt.Errorf("the line %q is too short", line)
	}
	local, errLocal := parseAddress(fields[localField])
	remote, errRemote := parseAddress(fields[remoteField])
	state, errState := strconv.ParseUint(fields[stateField], 16, 8)
	uid, errUID := strconv.ParseUint(fields[uidField], 10, 32)
	inode, errInode := strconv.ParseUint(fields[inodeField], 10, 64)
	s := Socket{Local: local, UID: uint32(uid), remote: remote, state: uint8(state), inode: inode}
	return s, errors.Join(errLocal, errRemote, errState, errUID, errInode)
}

// parseAddress reads an address, which the kernel prints as words of 32 bits in the machine's byte order.
func parseAddress(text string) (netip.AddrPort, error) {
	ipText, portText, _ := strings.Cut(text, ":")
	raw, errIP := hex.DecodeString(ipText)
	port, errPort := strconv.ParseUint(portText, 16, 16)
	if _, isAddress := netip.AddrFromSlice(raw); !isAddress || errIP != nil || errPort != nil {
		return netip.AddrPort{}, fmt.Errorf("%q is not an address", text)
	}
	for word := range slices.Chunk(raw, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	ip, _ := netip.AddrFromSlice(raw)
	return netip.AddrPortFrom(ip.Unmap(), uint16(port)), nil
}
