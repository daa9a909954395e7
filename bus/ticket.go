package bus

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A ticket lets one connection in without the cluster's secret, to be handed to another process unread.
// It travels in the clear, so that process must do its own authentication.
const (
	ticketMark = 'T' // Its first byte, with which no TLS record starts.
	ticketSize = 32
	maxTickets = 1024
)

// Expect makes a ticket. If a connection to the port starts with it within some seconds,
// take is called with the socket, which is closed when take returns.
func (b *Bus) Expect(take func(socket *os.File)) ([]byte, error) {
	ticket := [ticketSize]byte{ticketMark}
	_, _ = rand.Read(ticket[1:]) // It never fails.
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.tickets) >= maxTickets {
		return nil, errors.New("too many connections are expected already")
	}
	b.tickets[ticket] = take
	time.AfterFunc(handshakeTimeout, func() { b.redeem(ticket) })
	return ticket[:], nil
}

func (b *Bus) redeem(ticket [ticketSize]byte) func(*os.File) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer delete(b.tickets, ticket)
	return b.tickets[ticket]
}

// receive serves a connection to the port, which comes from a node or with a ticket.
func (b *Bus) receive(conn *Conn, socket *net.TCPConn) {
	if conn.SetReadDeadline(time.Now().Add(handshakeTimeout)) == nil {
		if first, ok := peek(socket); ok && first != ticketMark {
			b.answer(conn)
			return
		}
	}
	defer conn.Close()
	var ticket [ticketSize]byte
	_, err := io.ReadFull(socket, ticket[:])
	b.strangers.remove(conn)
	if take := b.redeem(ticket); err == nil && take != nil {
		if file, err := socket.File(); err == nil {
			defer file.Close()
			take(file)
		}
	}
}

func peek(socket *net.TCPConn) (first byte, ok bool) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, false
	}
	var buffer [1]byte
	var n int
	errWait := raw.Read(func(fd uintptr) bool {
		n, _, err = unix.Recvfrom(int(fd), buffer[:], unix.MSG_PEEK)
		return !errors.Is(err, unix.EAGAIN)
	})
	return buffer[0], errWait == nil && n == 1
}
