package mux

import (
	"errors"
	"net"
	"sync"
	"time"
)

// closeTimeout is how long a connection gets to carry the last messages, and the news that the Mux is closed.
const closeTimeout = time.Second

// ErrClosed means that one end has closed the Mux for good.
var ErrClosed = errors.New("the mux is closed")

// Limits bounds one channel, in bytes. Both ends must use the same limits.
type Limits struct {
	// Window is how much may be unacknowledged before the sender waits. The last message may go beyond it.
	Window int
	// Message is the size of the largest message.
	Message int
}

// Mux is one end. Its methods may be called from any goroutine.
type Mux struct {
	done chan struct{}
	// serving is held by the call of Serve whose connection is in use. It is taken before mu.
	serving sync.Mutex

	mu sync.Mutex // It guards all that follows, and all that is in the channels.
	// writable is signalled when there may be a frame to write, or the connection is no longer in use.
	writable sync.Cond
	channels []channel
	conn     net.Conn // This is the newest connection, or nil once that has ended.
	closed   bool
}

// New makes an end with no connection yet. It has a channel for each of the limits, numbered from 0.
func New(limits ...Limits) *Mux {
	m := &Mux{done: make(chan struct{}), channels: make([]channel, len(limits))}
	m.writable.L = &m.mu
	for i := range m.channels {
		c := &m.channels[i]
		c.Limits = limits[i]
		c.out.hasRoom.L = &m.mu
		c.in.arrived.L = &m.mu
	}
	return m
}

// Send queues a copy of data, once the channel's window has room. The tag is for the caller to give a meaning.
func (m *Mux) Send(channel int, tag int32, data []byte) error {
	msg := newMessage(tag, len(data))
	copy(msg.data, data)
	c := &m.channels[channel]

	m.mu.Lock()
	defer m.mu.Unlock()
	for c.out.queuedCost >= c.Window && !m.closed {
		c.out.hasRoom.Wait()
	}
	if m.closed {
		return ErrClosed
	}
	c.out.add(msg)
	m.writable.Signal()
	return nil
}

// Post is Send for a caller that cannot wait. It queues data itself, so the caller must not change that afterwards.
// If the other end is too far behind, Post closes the Mux instead. A closed Mux drops the message.
func (m *Mux) Post(channel int, tag int32, data []byte) {
	c := &m.channels[channel]
	m.mu.Lock()
	defer m.mu.Unlock()
	if maxBacklog := 2 * (c.Window + c.Message); c.out.queuedCost > maxBacklog {
		m.closeLocked()
	}
	if m.closed {
		return
	}
	c.out.add(message{tag: tag, data: data})
	m.writable.Signal()
}

// Receive passes a channel's messages to handle until that returns false, or the Mux is closed and has no more.
// The data is valid only during the call. A channel must have only one receiver.
func (m *Mux) Receive(channel int, handle func(tag int32, data []byte) (more bool)) {
	c := &m.channels[channel]
	for {
		msg, ok := m.awaitMessage(c)
		if !ok {
			return
		}
		more := handle(msg.tag, msg.data)
		m.markHandled(c, msg)
		if !more {
			return
		}
	}
}

// awaitMessage reports false if no more messages will come.
func (m *Mux) awaitMessage(c *channel) (message, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(c.in.queue) == 0 && !m.closed {
		c.in.arrived.Wait()
	}
	if len(c.in.queue) == 0 {
		return message{}, false
	}
	return c.in.takeOldest(), true
}

// markHandled gives a message's part of the window back, and has that acknowledged once it is worth a frame.
func (m *Mux) markHandled(c *channel, msg message) {
	msg.free()
	m.mu.Lock()
	defer m.mu.Unlock()
	c.in.handled++
	c.in.unhandledCost -= msg.cost()
	c.in.unackedCost += msg.cost()
	if c.isAckDue() {
		m.writable.Signal()
	}
}

// Connected reports whether a connection is in use.
func (m *Mux) Connected() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.conn != nil
}

// Done is closed once either end has closed the Mux.
func (m *Mux) Done() <-chan struct{} { return m.done }

// Close ends the Mux. Serve returns once it has sent what the windows allow, and has told the other end.
func (m *Mux) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closeLocked()
}

func (m *Mux) closeLocked() {
	if m.closed {
		return
	}
	m.closed = true
	close(m.done)
	for i := range m.channels {
		m.channels[i].out.hasRoom.Broadcast()
		m.channels[i].in.arrived.Broadcast()
	}
	m.writable.Signal()
	if m.conn != nil {
		_ = m.conn.SetWriteDeadline(time.Now().Add(closeTimeout)) // This fails only if it is closed already.
	}
}
