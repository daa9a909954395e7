package tunnel

// crypto/tls makes a system call for each record of 16 KiB. This file puts a buffer between TLS and the socket, so
// that a bulk transfer moves 16 records in each call. Output through srun is 22% slower without it.
// Small messages go straight through. A buffer is borrowed only while it holds data, so an idle connection has none.

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

const (
	// maxRecordData is the most data that a TLS record holds.
	maxRecordData = 16 << 10
	// maxRecordSize adds the record's header, and the most that TLS 1.3 lets encryption add.
	maxRecordSize = maxRecordData + 5 + 256
	// batchSize is how much one system call should move.
	batchSize = 16 * maxRecordData
)

// buffer holds a batch, and the record that takes it past batchSize.
type buffer [batchSize + maxRecordSize]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Read is tls.Conn's, but goes on to the next record for as long as a whole one has arrived. So it fills a large
// buffer, and still never waits once it has data.
func (c *Conn) Read(p []byte) (int, error) {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	total := 0
	for {
		n, err := c.Conn.Read(p[total:])
		total += n
		if err != nil || total == len(p) || !c.socket.hasWholeRecord() {
			return total, err
		}
	}
}

// Write is tls.Conn's, but sends several records in each system call.
func (c *Conn) Write(p []byte) (int, error) {
	if err := c.WriteAll(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteAll is Write for several pieces, which share system calls.
func (c *Conn) WriteAll(pieces ...[]byte) error {
	// The handshake must come first, since it would wait for answers to messages that are still in the buffer.
	if err := c.Handshake(); err != nil {
		return err
	}
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	if len(pieces) == 1 && len(pieces[0]) <= maxRecordData {
		_, err := c.Conn.Write(pieces[0])
		return err
	}
	c.socket.beginBatch()
	for _, piece := range pieces {
		if _, err := c.Conn.Write(piece); err != nil {
			flushErr := c.socket.endBatch()
			return errors.Join(err, flushErr)
		}
	}
	return c.socket.endBatch()
}

// batcher is the socket as TLS sees it.
type batcher struct {
	net.Conn

	// Only the goroutine that is reading uses these.
	raw    syscall.RawConn // It is nil until TLS asks for a large record, and for a socket without a descriptor.
	in     *buffer         // It is nil unless something is unread.
	unread []byte          // This is the part of in that TLS has yet to take.

	// mu guards the rest. TLS may also write by itself, as when it answers a key update.
	mu     sync.Mutex
	out    *buffer // It is nil outside a batch.
	unsent []byte  // This is the part of out that is filled.
}

func (b *batcher) Read(p []byte) (int, error) {
	if b.raw == nil && len(p) >= maxRecordData {
		if socket, ok := b.Conn.(syscall.Conn); ok {
			b.raw, _ = socket.SyscallConn() // Without it the reads are only smaller.
		}
	}
	if b.raw == nil {
		return b.Conn.Read(p)
	}
	if b.in == nil {
		if err := b.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	if len(b.unread) == 0 {
		buffers.Put(b.in)
		b.in = nil
		b.unread = nil
	}
	return n, nil
}

// fill reads a batch. It uses the descriptor because net.Conn's Read would hold the buffer while it waits for data.
func (b *batcher) fill() error {
	var readErr error
	waitErr := b.raw.Read(func(fd uintptr) (done bool) {
		readErr = b.readArrived(int(fd))
		return !errors.Is(readErr, syscall.EAGAIN)
	})
	switch {
	case waitErr != nil:
		return waitErr
	case readErr != nil:
		cause := os.NewSyscallError("read", readErr)
		return &net.OpError{Op: "read", Net: "tcp", Source: b.LocalAddr(), Addr: b.RemoteAddr(), Err: cause}
	case b.in == nil:
		return io.EOF
	}
	return nil
}

// readArrived keeps a buffer only if it got data. The socket never blocks, so no signal interrupts the call.
func (b *batcher) readArrived(fd int) error {
	in := buffers.Get().(*buffer)
	n, err := syscall.Read(fd, in[:])
	if n <= 0 {
		buffers.Put(in)
		return err
	}
	b.in = in
	b.unread = in[:n]
	return nil
}

// hasWholeRecord reports whether TLS can read a record of any size without waiting.
func (b *batcher) hasWholeRecord() bool { return len(b.unread) >= maxRecordSize }

func (b *batcher) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.out == nil {
		return b.Conn.Write(p)
	}
	b.unsent = append(b.unsent, p...)
	if len(b.unsent) < batchSize {
		return len(p), nil
	}
	return len(p), b.flush()
}

// beginBatch makes writes gather in the buffer until it is full, or until endBatch.
func (b *batcher) beginBatch() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.out = buffers.Get().(*buffer)
	b.unsent = b.out[:0]
}

func (b *batcher) endBatch() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var err error
	if len(b.unsent) > 0 {
		err = b.flush()
	}
	buffers.Put(b.out)
	b.out = nil
	b.unsent = nil
	return err
}

// flush sends the buffer. If that fails it closes the socket, because TLS has been told that those records were sent.
// The caller holds b.mu.
func (b *batcher) flush() error {
	_, err := b.Conn.Write(b.unsent)
	b.unsent = b.unsent[:0]
	if err != nil {
		_ = b.Close()
	}
	return err
}
