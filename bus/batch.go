package bus

import (
	"bufio"
	"net"
	"slices"
	"sync"
)

const (
	recordData = 16 << 10         // The most that a TLS record holds,
	recordSize = recordData + 261 // and the most that it takes on the wire.
	batchData  = 8 * recordData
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
	return len(p), nil
}

func (b *batcher) hold() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.holding = true
}

// flush closes the socket if it fails, since TLS takes the records for sent.
func (b *batcher) flush() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, err := b.Conn.Write(b.out)
	if b.out, b.holding = b.out[:0], false; err != nil {
		_ = b.Close()
	}
	return err
}

// Read goes on for as long as a whole record has arrived.
func (c *Conn) Read(p []byte) (n int, err error) {
	b, batched := c.socket.(*batcher)
	c.reading.Lock()
	defer c.reading.Unlock()
	for more := true; more; {
		var got int
		got, err = c.Conn.Read(p[n:])
		n += got
		more = batched && err == nil && n < len(p) && b.in != nil && b.in.Buffered() >= recordSize
	}
	return n, err
}

// Write sends several records at once. The greeting, and so the handshake, is too short for that.
func (c *Conn) Write(p []byte) (int, error) { return c.writeAfter(nil, p) }

// writeAfter sends a short prefix in the same system call as the start of p, and does not count it.
func (c *Conn) writeAfter(prefix, p []byte) (n int, err error) {
	b, batched := c.socket.(*batcher)
	c.writing.Lock()
	defer c.writing.Unlock()
	if !batched || len(p) <= recordData {
		if len(prefix) > 0 {
			p = slices.Concat(prefix, p)
		}
		n, err = c.Conn.Write(p)
		return max(0, n-len(prefix)), err
	}
	for n < len(p) {
		if b.hold(); n == 0 && len(prefix) > 0 {
			_, _ = c.Conn.Write(prefix) // TLS keeps an error for the next write.
		}
		sealed, err := c.Conn.Write(p[n:min(len(p), n+batchData)])
		if errFlush := b.flush(); errFlush != nil {
			return n, errFlush
		}
		if n += sealed; err != nil {
			return n, err
		}
	}
	return n, nil
}
