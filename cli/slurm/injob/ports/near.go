package ports

// This file is the end that runs in `skerry forward`.

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"skerry/internal/tcpowner"
	"skerry/internal/wire"
)

const (
	// acceptRetryInterval is the pause after a failure to accept, such as for want of descriptors.
	acceptRetryInterval = 100 * time.Millisecond
	// freePortAttempts bounds the search for a port that is free in both IPv4 and IPv6.
	freePortAttempts = 10
)

// Forwarder is the near end. Its goroutines end with the process.
type Forwarder struct {
	// SameNetwork says that both ends have one loopback, so that they cannot both use one port.
	SameNetwork bool

	session *yamux.Session
	uid     uint32
	// slots has a token for each connection that is being carried.
	slots chan struct{}
}

// Connect asks the far end of conn for a port.
func Connect(conn io.ReadWriteCloser, port uint16) (*Forwarder, error) {
	if err := wire.Write(conn, request{Port: port}); err != nil {
		return nil, err
	}
	var far greeting
	if err := wire.Read(conn, maxMessage, &far); err != nil {
		return nil, err
	}
	session, err := yamux.Client(conn, sessionConfig())
	return &Forwarder{
		SameNetwork: far.Network != "" && far.Network == ownNetwork(),
		session:     session,
		uid:         uint32(os.Getuid()),
		slots:       make(chan struct{}, MaxConnections),
	}, err
}

// Listen starts to forward a port of loopback, and returns that port. Zero picks one that is free.
// It tells report, from any goroutine, of each connection that is not carried.
func (f *Forwarder) Listen(port uint16, report func(error)) (uint16, error) {
	listeners, err := listenOnLoopback(port)
	for attempt := 1; port == 0 && errors.Is(err, unix.EADDRINUSE) && attempt < freePortAttempts; attempt++ {
		listeners, err = listenOnLoopback(port)
	}
	if err != nil {
		return 0, err
	}
	for _, listener := range listeners {
		go f.accept(listener, report)
	}
	return addressOf(listeners[0].Addr()).Port(), nil
}

// listenOnLoopback takes the port in IPv6 too, where another user could otherwise get what is sent to "localhost".
func listenOnLoopback(port uint16) ([]*net.TCPListener, error) {
	four, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(ipv4Loopback(), port)))
	if err != nil {
		return nil, err
	}
	port = addressOf(four.Addr()).Port()
	six, err := net.ListenTCP("tcp6", net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.IPv6Loopback(), port)))
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, errors.Join(err, four.Close())
	}
	if err != nil { // The machine has no IPv6.
		return []*net.TCPListener{four}, nil
	}
	return []*net.TCPListener{four, six}, nil
}

func addressOf(address net.Addr) netip.AddrPort { return address.(*net.TCPAddr).AddrPort() }

// accept checks each connection before that takes a slot, so that other users cannot use the slots up.
func (f *Forwarder) accept(listener *net.TCPListener, report func(error)) {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			report(err)
			time.Sleep(acceptRetryInterval)
			continue
		}
		uid, err := tcpowner.Peer(addressOf(conn.RemoteAddr()), addressOf(conn.LocalAddr()))
		if err == nil && uid != f.uid {
			report(fmt.Errorf("refused a connection of another user, uid %d", uid))
		}
		if err != nil || uid != f.uid { // A connection has no owner once its program has closed it.
			_ = conn.Close()
			continue
		}
		f.slots <- struct{}{}
		go func() {
			if err := f.carry(conn); err != nil {
				report(err)
			}
			_ = conn.Close()
			<-f.slots
		}()
	}
}

// carry returns an error only if the far end refuses. Any other failure is the end of the whole session.
func (f *Forwarder) carry(conn *net.TCPConn) error {
	stream, err := f.session.OpenStream()
	if err != nil {
		return nil
	}
	defer stream.Close()
	var reply verdict
	if err := wire.Read(stream, maxMessage, &reply); err != nil {
		return nil
	}
	if reply.Refusal != "" {
		return errors.New(reply.Refusal)
	}
	splice(conn, stream)
	return nil
}
