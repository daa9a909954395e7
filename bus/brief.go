package bus

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A step opens a stream to each of its nodes, and those handshakes would be an eighth of what a short one costs.
// So a brief stream marks its own end, and leaves its connection to the next stream to that node.
const (
	spareLife = 3 * time.Second // Less than the handshakeTimeout for which the other end waits.
	maxSpares = 1024
	// partingTime is how long the other end gets to end its direction too.
	partingTime = 5 * time.Second
	frameHeader = 4
	// sharedWrite is how much of a frame is copied, to go in one write with its header.
	sharedWrite = 4 << 10
)

type spare struct {
	conn   *Conn
	expiry *time.Timer
}

// DialPooled is Dial for streams that come often and seldom last. The result is no [*Conn].
func (b *Bus) DialPooled(ctx context.Context, to Peer, protocol string) (net.Conn, error) {
	call := hello{To: to.ID, Protocol: protocol, Brief: true}
	conn := b.takeSpare(to)
	if conn == nil || b.introduce(ctx, conn, to, call) != nil {
		var err error
		conn, err = b.dial(ctx, to, call)
		if err != nil {
			return nil, err
		}
	}
	return &brief{conn: conn, parted: b.keepSpare}, nil
}

func (b *Bus) takeSpare(to Peer) *Conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.spares, func(s spare) bool { return s.conn.peer.ID == to.ID })
	if i < 0 {
		return nil
	}
	s := b.spares[i]
	b.spares = slices.Delete(b.spares, i, i+1)
	if !s.expiry.Stop() {
		return nil
	}
	return s.conn
}

func (b *Bus) keepSpare(conn *Conn) {
	expire := func() {
		_ = conn.Close()
		b.mu.Lock()
		defer b.mu.Unlock()
		b.spares = slices.DeleteFunc(b.spares, func(s spare) bool { return s.conn == conn })
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.spares) == maxSpares {
		go expire()
	} else {
		b.spares = append(b.spares, spare{conn, time.AfterFunc(spareLife, expire)})
	}
}

// brief sends frames: a length and that many bytes. An empty one ends its direction.
type brief struct {
	conn   *Conn
	parted func(*Conn) // Takes the connection once both directions have ended.

	closing sync.Mutex // Keeps a late deadline from reaching the connection's next stream.
	closed  atomic.Bool

	writing sync.Mutex
	broken  bool

	reading sync.Mutex
	header  [frameHeader]byte
	got     int // Of header, since Close may interrupt it.
	left    int // Of the frame.
	ended   bool
}

func (s *brief) Read(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	return s.read(p)
}

func (s *brief) read(p []byte) (int, error) {
	for s.left == 0 && !s.ended {
		n, err := s.conn.Read(s.header[s.got:])
		s.got += n
		if s.got == frameHeader {
			s.got, s.left = 0, int(binary.BigEndian.Uint32(s.header[:]))
			s.ended = s.left == 0
		} else if err != nil {
			return 0, err
		}
	}
	if s.ended {
		return 0, io.EOF
	}
	n, err := s.conn.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, err
}

func (s *brief) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed.Load() {
		return 0, net.ErrClosed
	} else if len(p) == 0 {
		return 0, nil
	}
	first := p[:min(len(p), sharedWrite)]
	_, err := s.conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(p))), first...))
	if err == nil && len(p) > len(first) {
		_, err = s.conn.Write(p[len(first):])
	}
	s.broken = s.broken || err != nil
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (s *brief) LocalAddr() net.Addr                { return s.conn.LocalAddr() }
func (s *brief) RemoteAddr() net.Addr               { return s.conn.RemoteAddr() }
func (s *brief) SetDeadline(t time.Time) error      { return s.whileOpen(s.conn.SetDeadline, t) }
func (s *brief) SetReadDeadline(t time.Time) error  { return s.whileOpen(s.conn.SetReadDeadline, t) }
func (s *brief) SetWriteDeadline(t time.Time) error { return s.whileOpen(s.conn.SetWriteDeadline, t) }

func (s *brief) whileOpen(set func(time.Time) error, t time.Time) error {
	s.closing.Lock()
	defer s.closing.Unlock()
	if s.closed.Load() {
		return net.ErrClosed
	}
	return set(t)
}

// Close never blocks. A write that is under way can be stopped only with its connection.
func (s *brief) Close() error {
	s.closing.Lock()
	defer s.closing.Unlock()
	if s.closed.Swap(true) {
		return nil
	}
	if !s.writing.TryLock() {
		return s.conn.Close()
	}
	defer s.writing.Unlock()
	if s.broken || s.conn.SetReadDeadline(time.Now()) != nil {
		return s.conn.Close()
	}
	go s.part() // It ends by partingTime.
	return nil
}

func (s *brief) part() {
	s.reading.Lock()
	err := s.conn.SetDeadline(time.Now().Add(partingTime))
	if err == nil {
		_, err = s.conn.Write(make([]byte, frameHeader))
	}
	for unread := make([]byte, 512); err == nil; {
		_, err = s.read(unread)
	}
	ended := s.ended && errors.Is(err, io.EOF)
	s.reading.Unlock()
	if ended && s.conn.SetDeadline(time.Time{}) == nil {
		s.parted(s.conn)
	} else {
		_ = s.conn.Close()
	}
}
