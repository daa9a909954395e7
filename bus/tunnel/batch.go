package tunnel

import (
	"bufio"
	"errors"
	"net"
	"sync"
)

const (
	recordData = 16 << 10         // The most that a TLS record holds,
	recordSize = recordData + 261 // and the most that it takes on the wire.
	batchData  = 16 * recordData
)

// batcher lies beneath TLS, which would make a system call for each record of a bulk transfer.
type batcher struct {
	net.Conn
	in *bufio.Reader // Made once large records come.

	mu      sync.Mutex
	out     []byte
	holding bool
}

func (b *batcher) Read(p []byte) (int, error) {
	if b.in == nil && len(p) < recordData {
		return b.Conn.Read(p)
	} else if b.in == nil {
		b.in = bufio.NewReaderSize(b.Conn, batchData)
	}
	return b.in.Read(p)
}

func (b *batcher) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.holding {
		return b.Conn.Write(p)
	}
	b.out = append(b.out, p...)
	if len(b.out) < batchData {
		return len(p), nil
	}
	return len(p), b.send()
}

func (b *batcher) hold() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holding = true
}

func (b *batcher) flush() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holding = false
	if len(b.out) == 0 {
		return nil
	}
	return b.send()
}

// send closes the socket if it fails, since TLS takes the records for sent.
func (b *batcher) send() error {
	_, err := b.Conn.Write(b.out)
	b.out = b.out[:0]
	if err != nil {
		_ = b.Close()
	}
	return err
}

// Read goes on for as long as a whole record has arrived.
func (c *Conn) Read(p []byte) (n int, err error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	for more := true; more; {
		var got int
		got, err = c.Conn.Read(p[n:])
		n += got
		more = err == nil && n < len(p) && c.socket.in != nil && c.socket.in.Buffered() >= recordSize
	}
	return n, err
}

// Write sends several records at once.
func (c *Conn) Write(p []byte) (int, error) {
	if err := c.WriteAll(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// WriteAll is Write for several pieces, which share system calls.
func (c *Conn) WriteAll(pieces ...[]byte) error {
	if err := c.Handshake(); err != nil { // Its messages must not be held back.
		return err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if len(pieces) == 1 && len(pieces[0]) <= recordData {
		_, err := c.Conn.Write(pieces[0])
		return err
	}
	c.socket.hold()
	for _, piece := range pieces {
		if _, err := c.Conn.Write(piece); err != nil {
			return errors.Join(err, c.socket.flush())
		}
	}
	return c.socket.flush()
}
