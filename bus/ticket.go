package bus

// A ticket lets one connection in without the cluster's secret, to be handed to another process unread. That is how
// srun reaches a supervisor through the node's port. The ticket travels in the clear, so that process must do its own
// authentication.

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// ticketMark is a ticket's first byte. No TLS record starts with it.
	ticketMark = 'T'
	ticketSize = 32
	// maxTicketsPerUser counts the tickets that are unused, and those whose connections are being taken.
	maxTicketsPerUser = 64
)

// ticket is ticketMark followed by random bytes.
type ticket [ticketSize]byte

// ticketHolder is the user for whom a ticket was made, and what to do with their connection.
type ticketHolder struct {
	user uint32
	take func(socket *os.File)
}

// IssueTicket makes a ticket for a user. If a connection to the port starts with it within some seconds, take is called
// with the socket, which is closed when take returns.
func (b *Bus) IssueTicket(user uint32, take func(socket *os.File)) ([]byte, error) {
	t := ticket{ticketMark}
	_, _ = rand.Read(t[1:]) // It never fails.
	if err := b.tickets.add(t, ticketHolder{user: user, take: take}); err != nil {
		return nil, err
	}
	time.AfterFunc(handshakeTimeout, func() {
		if holder, unused := b.tickets.redeem(t); unused {
			b.tickets.release(holder)
		}
	})
	return t[:], nil
}

// serveTicket reads a ticket from the socket, which already has a deadline, and passes the socket to its holder.
func (b *Bus) serveTicket(conn *stream, socket *net.TCPConn) {
	defer conn.Close()
	var t ticket
	_, err := io.ReadFull(socket, t[:])
	b.pending.remove(conn)
	if err != nil {
		return
	}
	holder, valid := b.tickets.redeem(t)
	if !valid {
		return
	}
	defer b.tickets.release(holder)
	file, err := socket.File()
	if err != nil {
		return
	}
	defer file.Close()
	holder.take(file)
}

// ticketTable holds the unused tickets, and keeps each user within maxTicketsPerUser.
type ticketTable struct {
	mu      sync.Mutex
	unused  map[ticket]ticketHolder
	perUser map[uint32]int
}

func (table *ticketTable) add(t ticket, holder ticketHolder) error {
	table.mu.Lock()
	defer table.mu.Unlock()
	if table.perUser[holder.user] >= maxTicketsPerUser {
		return errors.New("too many of your connections are expected already")
	}
	table.perUser[holder.user]++
	table.unused[t] = holder
	return nil
}

// redeem uses a ticket up. If it was valid, it counts against its user until the caller calls release.
func (table *ticketTable) redeem(t ticket) (holder ticketHolder, valid bool) {
	table.mu.Lock()
	defer table.mu.Unlock()
	holder, valid = table.unused[t]
	delete(table.unused, t)
	return holder, valid
}

func (table *ticketTable) release(holder ticketHolder) {
	table.mu.Lock()
	defer table.mu.Unlock()
	table.perUser[holder.user]--
	if table.perUser[holder.user] == 0 {
		delete(table.perUser, holder.user)
	}
}
