package bus

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	chunkHeaderSize = 4
	// maxCopiedWrite is how much of a chunk is copied, so that it goes in one write with its header.
	maxCopiedWrite = 4 << 10
	// drainTimeout is how long the other end gets to end its direction, once this end has closed.
	drainTimeout    = 5 * time.Second
	drainBufferSize = 512
)

// pooledStream is a stream that can end while its connection stays open, for the pool in pool.go. Both ends use it.
//
// It sends chunks, each of which is a big-endian length and that many bytes. An empty chunk ends its direction.
// Once both directions have ended, the connection is ready for the next hello.
type pooledStream struct {
	conn *stream
	// reuse takes the connection after a clean end. The dialer pools it, and the other end waits for a hello.
	reuse func(*stream)

	// closeMu is held to close the stream or set a deadline, so that no deadline reaches the connection's next stream.
	closeMu sync.Mutex
	closed  atomic.Bool

	writeMu     sync.Mutex // It is held for a whole Write, and guards writeFailed.
	writeFailed bool       // A chunk may be incomplete, so the connection cannot be used again.

	readMu     sync.Mutex // It is held for a whole Read, and guards the fields below.
	header     [chunkHeaderSize]byte
	headerRead int  // This much of the header has arrived. Close may interrupt a Read in the middle of one.
	chunkLeft  int  // This much of the current chunk is unread.
	peerEnded  bool // The empty chunk has arrived.
}

func (s *pooledStream) Read(p []byte) (int, error) {
	s.readMu.Lock()
	defer s.readMu.Unlock()
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	return s.readLocked(p)
}

func (s *pooledStream) readLocked(p []byte) (int, error) {
	if s.chunkLeft == 0 && !s.peerEnded {
		if err := s.readHeader(); err != nil {
			return 0, err
		}
	}
	if s.peerEnded {
		return 0, io.EOF
	}
	n, err := s.conn.Read(p[:min(len(p), s.chunkLeft)])
	s.chunkLeft -= n
	return n, err
}

// readHeader begins the next chunk. After an error, another call goes on from where this one stopped.
func (s *pooledStream) readHeader() error {
	for s.headerRead < chunkHeaderSize {
		n, err := s.conn.Read(s.header[s.headerRead:])
		s.headerRead += n
		if err != nil && s.headerRead < chunkHeaderSize {
			return err
		}
	}
	s.headerRead = 0
	s.chunkLeft = int(binary.BigEndian.Uint32(s.header[:]))
	s.peerEnded = s.chunkLeft == 0
	return nil
}

func (s *pooledStream) Write(p []byte) (int, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.closed.Load() {
		return 0, net.ErrClosed
	}
	if len(p) == 0 {
		return 0, nil // An empty chunk would end the stream.
	}
	if err := s.writeChunk(p); err != nil {
		s.writeFailed = true
		return 0, err
	}
	return len(p), nil
}

func (s *pooledStream) writeChunk(data []byte) error {
	copied := min(len(data), maxCopiedWrite)
	first := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	first = append(first, data[:copied]...)
	_, err := s.conn.Write(first)
	if err != nil || copied == len(data) {
		return err
	}
	_, err = s.conn.Write(data[copied:])
	return err
}

func (s *pooledStream) LocalAddr() net.Addr  { return s.conn.LocalAddr() }
func (s *pooledStream) RemoteAddr() net.Addr { return s.conn.RemoteAddr() }

func (s *pooledStream) SetDeadline(t time.Time) error {
	return s.setIfOpen(s.conn.SetDeadline, t)
}

func (s *pooledStream) SetReadDeadline(t time.Time) error {
	return s.setIfOpen(s.conn.SetReadDeadline, t)
}

func (s *pooledStream) SetWriteDeadline(t time.Time) error {
	return s.setIfOpen(s.conn.SetWriteDeadline, t)
}

func (s *pooledStream) setIfOpen(setDeadline func(time.Time) error, t time.Time) error {
	s.closeMu.Lock()
	defer s.closeMu.Unlock()
	if s.closed.Load() {
		return net.ErrClosed
	}
	return setDeadline(t)
}

// Close never blocks. It ends the stream in the background, or closes the connection if that cannot be used again.
func (s *pooledStream) Close() error {
	s.closeMu.Lock()
	defer s.closeMu.Unlock()
	if wasClosed := s.closed.Swap(true); wasClosed {
		return nil
	}
	if !s.writeMu.TryLock() {
		return s.conn.Close() // A write that is under way can be stopped only with its connection.
	}
	defer s.writeMu.Unlock()
	if s.writeFailed {
		return s.conn.Close()
	}
	// A deadline in the past interrupts a Read that is under way.
	if err := s.conn.SetReadDeadline(time.Now()); err != nil {
		return s.conn.Close()
	}
	go s.release()
	return nil
}

// release passes the connection on for its next stream, or closes it. It decides within drainTimeout.
func (s *pooledStream) release() {
	if err := s.endBothDirections(); err != nil {
		_ = s.conn.Close()
		return
	}
	s.reuse(s.conn)
}

// endBothDirections sends the empty chunk, and discards what the other end sends until its own.
func (s *pooledStream) endBothDirections() error {
	s.readMu.Lock()
	defer s.readMu.Unlock()
	if err := s.conn.SetDeadline(time.Now().Add(drainTimeout)); err != nil {
		return err
	}
	if err := s.writeChunk(nil); err != nil {
		return err
	}
	discarded := make([]byte, drainBufferSize)
	for {
		_, err := s.readLocked(discarded)
		if s.peerEnded && errors.Is(err, io.EOF) {
			return s.conn.SetDeadline(time.Time{})
		}
		if err != nil {
			return err
		}
	}
}
