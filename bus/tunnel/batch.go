package tunnel

// crypto/tls makes a system call for each record of 16 KiB. This file puts a buffer between TLS and the socket, so
// that a bulk transfer moves 16 records in each call. Output through srun is 22% slower without it.
// Small messages go straight through, and a connection that carries no others gets no read buffer.

import (
	"bufio"
	"errors"
	"net"
	"sync"
)

const (
	// maxRecordData is the most data that a TLS record holds.
	maxRecordData = 16 << 10
	// maxRecordSize adds the record's header, and the most that TLS 1.3 lets encryption add.
	maxRecordSize = maxRecordData + 5 + 256
	// batchSize is how much one system call should move.
	batchSize = 16 * maxRecordData
)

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
	// in is nil until TLS asks for a large record. Only the goroutine that is reading uses it.
	in *bufio.Reader

	// mu guards the rest. TLS may also write by itself, as when it answers a key update.
	mu       sync.Mutex
	batching bool
	out      []byte
}

func (b *batcher) Read(p []byte) (int, error) {
	if b.in == nil {
		if len(p) < maxRecordData {
			return b.Conn.Read(p)
		}
		b.in = bufio.NewReaderSize(b.Conn, batchSize)
	}
	return b.in.Read(p)
}

// hasWholeRecord reports whether TLS can read a record of any size without waiting.
func (b *batcher) hasWholeRecord() bool { return b.in != nil && b.in.Buffered() >= maxRecordSize }

func (b *batcher) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.batching {
		return b.Conn.Write(p)
	}
	b.out = append(b.out, p...)
	if len(b.out) < batchSize {
		return len(p), nil
	}
	return len(p), b.flush()
}

// beginBatch makes writes gather in the buffer until it is full, or until endBatch.
func (b *batcher) beginBatch() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.batching = true
}

func (b *batcher) endBatch() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.batching = false
	if len(b.out) == 0 {
		return nil
	}
	return b.flush()
}

// flush sends the buffer. If that fails it closes the socket, because TLS has been told that those records were sent.
// The caller holds b.mu.
func (b *batcher) flush() error {
	_, err := b.Conn.Write(b.out)
	b.out = b.out[:0]
	if err != nil {
		_ = b.Close()
	}
	return err
}
