package mux

// This file runs a Mux over one connection. The caller of Serve reads frames, and a goroutine of Serve writes them.

import (
	"bufio"
	"errors"
	"io"
	"net"
)

// Serve carries the Mux over conn, in place of any earlier connection, until conn breaks or the Mux is closed.
// It closes conn, and returns why it stopped.
func (m *Mux) Serve(conn net.Conn) error {
	m.replaceConn(conn)
	m.serving.Lock()
	defer m.serving.Unlock()

	writerDone := make(chan error, 1)
	go func() { writerDone <- m.writeFrames(conn) }()
	errRead := m.readFrames(conn)
	_ = conn.Close() // What it has not carried is still queued.
	m.forgetConn(conn)
	errWrite := <-writerDone

	select {
	case <-m.done:
		return ErrClosed
	default:
		return errors.Join(errRead, errWrite)
	}
}

// replaceConn closes the connection in use, if there is one, so that its call of Serve returns.
func (m *Mux) replaceConn(conn net.Conn) {
	m.mu.Lock()
	previous := m.conn
	m.conn = conn
	m.mu.Unlock()
	if previous != nil {
		_ = previous.Close() // Its own call of Serve reports on it.
	}
}

// forgetConn makes the connection's writer return.
func (m *Mux) forgetConn(conn net.Conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conn == conn {
		m.conn = nil
	}
	m.writable.Signal()
}

// writeFrames returns when a write fails, when conn is no longer in use, or when it has written the closeFrame.
func (m *Mux) writeFrames(conn net.Conn) error {
	m.mu.Lock()
	for i := range m.channels {
		m.channels[i].rewind()
	}
	m.mu.Unlock()

	var batch frameBatch
	for {
		inUse, isLast := m.awaitFrames(conn, &batch)
		if !inUse {
			return nil
		}
		err := batch.writeTo(conn)
		if isLast || err != nil && m.isClosed() {
			errClose := conn.Close()
			return errors.Join(err, errClose)
		}
		if err != nil {
			// The connection stays open for the reader, which may yet find the other end's last frames in it.
			return err
		}
	}
}

func (m *Mux) isClosed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.closed
}

// awaitFrames fills the batch as soon as there is something to write. If isLast, the batch ends with the closeFrame.
func (m *Mux) awaitFrames(conn net.Conn, batch *frameBatch) (inUse, isLast bool) {
	batch.reset()
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.conn == conn {
		m.collectFrames(batch)
		if len(batch.pieces) > 0 {
			return true, m.closed
		}
		m.writable.Wait()
	}
	return false, false
}

// collectFrames adds every frame that may be written now, lower channels first. The caller must hold m.mu.
func (m *Mux) collectFrames(batch *frameBatch) {
	for i := range m.channels {
		c := &m.channels[i]
		c.out.dropAcked()
		if c.isAckDue() {
			batch.add(header{kind: ackFrame, channel: i, number: c.in.handled}, nil)
			c.in.unackedCost = 0
		}
		for {
			msg, number, ok := c.nextToWrite()
			if !ok {
				break
			}
			batch.add(header{kind: dataFrame, channel: i, tag: msg.tag, number: number}, msg.data)
		}
	}
	if m.closed {
		batch.add(header{kind: closeFrame}, nil)
	}
}

// readFrames returns when conn ends. It never waits for a receiver, since the windows bound what it has to queue.
func (m *Mux) readFrames(conn net.Conn) error {
	reader := bufio.NewReader(conn)
	headerBytes := make([]byte, headerSize)
	for {
		if _, err := io.ReadFull(reader, headerBytes); err != nil {
			return err
		}
		h, err := m.parseHeader(headerBytes)
		if err != nil {
			return err
		}
		if h.kind == closeFrame {
			m.Close()
			return ErrClosed
		}
		msg := newMessage(h.tag, h.length)
		if _, err := io.ReadFull(reader, msg.data); err != nil {
			return err
		}
		if err := m.handleFrame(h, msg); err != nil {
			return err
		}
	}
}

// handleFrame takes a dataFrame or an ackFrame.
func (m *Mux) handleFrame(h header, msg message) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := &m.channels[h.channel]
	if h.kind == dataFrame {
		return c.receive(msg, h.number)
	}
	m.writable.Signal() // The acknowledgement may open the window.
	return c.out.acknowledge(h.number)
}
