package bus

import (
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/wake"
)

const (
	// acceptRetryPause follows a failed accept. The usual cause is a lack of descriptors, which may pass.
	acceptRetryPause = 50 * time.Millisecond
	// maxPendingHandshakes has room for a large cluster whose nodes all dial a new leader at once.
	maxPendingHandshakes = 4096
)

// acceptConns serves the TCP port until the bus closes. Each connection gets a goroutine, which the handshake's timeout
// ends unless a handler takes it over.
func (b *Bus) acceptConns() {
	for {
		socket, err := b.listener.Accept()
		if err != nil {
			if !wake.After(b.ctx, acceptRetryPause) {
				return
			}
			continue
		}
		conn := b.newStream(b.key.Server(socket))
		b.pending.add(conn)
		go b.serveConn(conn, socket.(*net.TCPConn))
	}
}

// serveConn tells by its first byte whether a connection comes from a node or with a ticket.
// The stream is the socket's TLS side, which a ticket's holder does not use.
func (b *Bus) serveConn(conn *stream, socket *net.TCPConn) {
	first, ok := peekFirstByte(socket)
	if ok && first != ticketMark {
		b.serveStream(conn)
	} else {
		b.serveTicket(conn, socket)
	}
}

// peekFirstByte waits for a byte and leaves it unread. It leaves a deadline for reads on the socket.
func peekFirstByte(socket *net.TCPConn) (first byte, ok bool) {
	if err := socket.SetReadDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return 0, false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, false
	}
	var buffer [1]byte
	var n int
	err = raw.Read(func(fd uintptr) (done bool) {
		var recvErr error
		n, _, recvErr = unix.Recvfrom(int(fd), buffer[:], unix.MSG_PEEK)
		return !errors.Is(recvErr, unix.EAGAIN)
	})
	return buffer[0], err == nil && n == 1
}

// pendingHandshakes holds the connections that have yet to prove the secret or show a ticket. Anyone can open those,
// so they must neither use up the descriptors nor keep a node out.
type pendingHandshakes struct {
	limit int

	mu    sync.Mutex
	conns []*stream // The oldest comes first.
}

// pendingHandshakeLimit leaves three quarters of the process's descriptors for other uses.
func pendingHandshakeLimit() int {
	var files syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // It fails only on a bad pointer.
	return int(min(maxPendingHandshakes, files.Cur/4))
}

// add closes the oldest connection when there are too many. That is unlikely to be a node's, whose handshake takes
// only milliseconds.
func (p *pendingHandshakes) add(conn *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns = append(p.conns, conn)
	if len(p.conns) > p.limit {
		_ = p.conns[0].Close()
		p.conns = slices.Delete(p.conns, 0, 1)
	}
}

// remove does nothing for a connection that is not pending.
func (p *pendingHandshakes) remove(conn *stream) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.conns, conn); i >= 0 {
		p.conns = slices.Delete(p.conns, i, i+1)
	}
}
