package link

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
)

// A frame is a header and then its data. Numbers are big-endian:
//
//	u8 version | u8 kind | u16 lane | i32 tag | u32 length of the data | u64 number
const (
	version    = 1
	headerSize = 20
)

// The kinds of frame.
const (
	dataFrame     = iota // The message with this number, counted from 0 in its lane.
	ackFrame             // This many of the lane's messages have been dealt with.
	farewellFrame        // The link is closed.
)

// ErrProtocol marks a fault that another connection would not cure.
var ErrProtocol = errors.New("the other end broke the protocol")

func appendHeader(b []byte, kind byte, lane int, m message, number uint64) []byte {
	b = binary.BigEndian.AppendUint16(append(b, version, kind), uint16(lane))
	b = binary.BigEndian.AppendUint32(b, uint32(m.tag))
	b = binary.BigEndian.AppendUint32(b, uint32(len(m.data)))
	return binary.BigEndian.AppendUint64(b, number)
}

// Serve carries the link over conn, in place of any earlier connection, until
// conn breaks or the link is closed. It closes conn, and returns why it stopped.
func (l *Link) Serve(conn net.Conn) error {
	l.mu.Lock()
	earlier := l.conn
	l.conn = conn
	l.mu.Unlock()
	if earlier != nil {
		_ = earlier.Close() // Its own Serve reports on it.
	}
	l.turn.Lock()
	defer l.turn.Unlock()

	written := make(chan error, 1)
	go func() { written <- l.write(conn) }()
	errRead := l.read(conn)
	_ = conn.Close() // Nothing is lost with it.
	l.mu.Lock()
	if l.conn == conn {
		l.conn = nil
	}
	l.work.Signal()
	l.mu.Unlock()
	errWrite := <-written
	select {
	case <-l.done:
		return ErrClosed
	default:
		return errors.Join(errRead, errWrite)
	}
}

// write leaves a connection that fails to read, which may yet find the other end's last frames there.
func (l *Link) write(conn net.Conn) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.lanes {
		n := &l.lanes[i]
		n.written = 0
		n.flying = 0
		if n.handled > 0 {
			n.owed = n.Window // The last acknowledgement may have been lost.
		}
	}
	var headers []byte
	var batch net.Buffers
	for l.conn == conn {
		headers, batch = l.gather(headers[:0], batch[:0])
		if len(batch) == 0 {
			l.work.Wait()
			continue
		}
		last := l.closed
		l.mu.Unlock()
		err := writeAll(conn, batch)
		l.mu.Lock()
		if last || err != nil && l.closed {
			return errors.Join(err, conn.Close())
		} else if err != nil {
			return err
		}
	}
	return nil
}

func writeAll(conn net.Conn, batch net.Buffers) error {
	if together, ok := conn.(interface{ WriteAll(...[]byte) error }); ok {
		return together.WriteAll(batch...)
	}
	_, err := batch.WriteTo(conn)
	return err
}

// gather lists every frame that may be written now, lower lanes first.
func (l *Link) gather(headers []byte, batch net.Buffers) ([]byte, net.Buffers) {
	add := func(kind byte, lane int, m message, number uint64) {
		headers = appendHeader(headers, kind, lane, m, number)
		batch = append(batch, headers[len(headers)-headerSize:])
		if len(m.data) > 0 {
			batch = append(batch, m.data)
		}
	}
	for i := range l.lanes {
		n := &l.lanes[i]
		n.trim()
		if n.ackDue() {
			add(ackFrame, i, message{}, n.handled)
			n.owed = 0
		}
		for ; n.written < len(n.out) && n.flying < n.Window; n.written++ {
			m := n.out[n.written]
			add(dataFrame, i, m, n.first+uint64(n.written))
			n.flying += cost(len(m.data))
		}
	}
	if l.closed {
		add(farewellFrame, 0, message{}, 0)
	}
	return headers, batch
}

// read never waits for a receiver: the windows see to it that there is room.
func (l *Link) read(conn net.Conn) error {
	reader := bufio.NewReader(conn)
	for header := make([]byte, headerSize); ; {
		if _, err := io.ReadFull(reader, header); err != nil {
			return err
		}
		kind := header[1]
		lane := int(binary.BigEndian.Uint16(header[2:]))
		tag := int32(binary.BigEndian.Uint32(header[4:]))
		size := int(binary.BigEndian.Uint32(header[8:]))
		number := binary.BigEndian.Uint64(header[12:])
		switch {
		case header[0] != version:
			return fmt.Errorf("%w: it speaks version %d and this end %d; upgrade the older skerry", ErrProtocol, header[0], version)
		case lane >= len(l.lanes) || kind > farewellFrame || size > l.lanes[lane].Message:
			return fmt.Errorf("%w: a frame of kind %d and %d bytes on lane %d", ErrProtocol, kind, size, lane)
		case kind == farewellFrame:
			l.Close()
			return ErrClosed
		}
		m := newMessage(tag, size)
		if _, err := io.ReadFull(reader, m.data); err != nil {
			return err
		}
		if err := l.accept(&l.lanes[lane], kind, m, number); err != nil {
			return err
		}
	}
}

func (l *Link) accept(n *lane, kind byte, m message, number uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case kind == ackFrame && number <= n.first+uint64(len(n.out)):
		n.acked = max(n.acked, number)
		l.work.Signal()
	case kind == ackFrame:
		return fmt.Errorf("%w: it acknowledged %d messages, more than were sent", ErrProtocol, number)
	case number < n.received:
		m.free()
	case number > n.received:
		return fmt.Errorf("%w: message %d came in place of %d", ErrProtocol, number, n.received)
	case n.waiting >= n.Window:
		return fmt.Errorf("%w: it overran a window of %d bytes", ErrProtocol, n.Window)
	default:
		n.in, n.waiting = append(n.in, m), n.waiting+cost(len(m.data))
		n.received++
		n.arrived.Signal()
	}
	return nil
}
