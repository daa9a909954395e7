package ports

// This file is the end that runs inside the job.

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/yamux"

	"skerry/internal/tcpowner"
	"skerry/internal/wire"
)

// dialTimeout ends the wait for a listener that has stopped accepting.
const dialTimeout = 30 * time.Second

// Serve is the far end. It returns when conn ends, and leaves the connections that it carries to end with the process.
func Serve(conn io.ReadWriteCloser) error {
	var wanted request
	if err := wire.Read(conn, maxMessage, &wanted); err != nil {
		return fmt.Errorf("reading which port to forward: %w", err)
	}
	if err := wire.Write(conn, greeting{Network: ownNetwork()}); err != nil {
		return err
	}
	session, err := yamux.Server(conn, sessionConfig())
	if err != nil {
		return err
	}
	for {
		stream, err := session.AcceptStream()
		if err != nil {
			return nil // The near end has gone, which is how forwarding ends.
		}
		go serveStream(stream, wanted.Port)
	}
}

func serveStream(stream *yamux.Stream, port uint16) {
	defer stream.Close()
	conn, err := dialOwnListener(port, uint32(os.Getuid()))
	if err != nil {
		_ = wire.Write(stream, verdict{Refusal: err.Error()}) // It fails only if the near end has gone.
		return
	}
	defer conn.Close()
	if wire.Write(stream, verdict{}) == nil {
		splice(conn, stream)
	}
}

// dialOwnListener connects to the user's listener on a port. No other user can listen at an address that this one
// covers, so the connection is the user's if the same listener is there before and after it was made.
func dialOwnListener(port uint16, uid uint32) (*net.TCPConn, error) {
	before, err := tcpowner.Listeners(port)
	if err != nil {
		return nil, err
	}
	addresses, err := ownAddresses(before, port, uid)
	if err != nil {
		return nil, err
	}
	var conn net.Conn
	for _, address := range addresses {
		conn, err = net.DialTimeout("tcp", address.String(), dialTimeout)
		if err == nil {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	after, err := tcpowner.Listeners(port)
	if err == nil && !slices.Equal(before, after) {
		err = fmt.Errorf("what listens on port %d has just changed; try again", port)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn.(*net.TCPConn), nil
}

// ownAddresses lists the addresses at which only the user's listeners can be reached. There is at least one.
func ownAddresses(listeners []tcpowner.Socket, port uint16, uid uint32) ([]netip.AddrPort, error) {
	isForeign := func(s tcpowner.Socket) bool { return s.UID != uid }
	var addresses []netip.AddrPort
	add := func(ip netip.Addr) { addresses = append(addresses, netip.AddrPortFrom(ip, port)) }
	for _, listener := range listeners {
		switch ip := listener.Local.Addr(); {
		case isForeign(listener):
		case ip == netip.IPv4Unspecified():
			add(ipv4Loopback())
		case ip == netip.IPv6Unspecified():
			add(netip.IPv6Loopback())
			if !slices.ContainsFunc(listeners, isForeign) { // It may serve IPv4 too, and loopback may lack IPv6.
				add(ipv4Loopback())
			}
		default:
			add(ip)
		}
	}
	switch {
	case len(listeners) == 0:
		return nil, fmt.Errorf("nothing listens on port %d there yet", port)
	case len(addresses) == 0:
		return nil, fmt.Errorf("port %d there belongs to another user, uid %d; give your server another port",
			port, listeners[0].UID)
	}
	return addresses, nil
}

func ipv4Loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }
