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
	// maxTickets is how many one user may have that are unused or whose connections are being taken.
	maxTickets = 64
)

// guest is whom a ticket was made for.
type guest struct {
	user uint32
	take func(socket *os.File)
}

// Expect makes a ticket for a user. If a connection to the port starts with it within some seconds,
// take is called with the socket, which is closed when take returns.
func (b *Bus) Expect(user uint32, take func(socket *os.File)) ([]byte, error) {
	ticket := [ticketSize]byte{ticketMark}
	_, _ = rand.Read(ticket[1:]) // It never fails.
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.guests[user] >= maxTickets {
		return nil, errors.New("too many of your connections are expected already")
	}
	b.guests[user]++
	b.tickets[ticket] = guest{user, take}
	time.AfterFunc(handshakeTimeout, func() {
		if g, unused := b.redeem(ticket); unused {
			b.dismiss(g)
		}
	})
	return ticket[:], nil
}

// redeem uses a ticket up. The caller must dismiss the guest.
func (b *Bus) redeem(ticket [ticketSize]byte) (guest, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	g, valid := b.tickets[ticket]
	delete(b.tickets, ticket)
	return g, valid
}

func (b *Bus) dismiss(g guest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.guests[g.user]--
	if b.guests[g.user] == 0 {
		delete(b.guests, g.user)
	}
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
	if err != nil {
		return
	}
	if g, valid := b.redeem(ticket); valid {
		defer b.dismiss(g)
		if file, err := socket.File(); err == nil {
			defer file.Close()
			g.take(file)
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
