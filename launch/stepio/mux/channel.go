package mux

// This file keeps the accounts of one channel, in both directions. The lock of the Mux guards all of it.

import (
	"fmt"
	"slices"
	"sync"
)

// channel is one end of a two-way series of messages. Each direction numbers its messages from 0.
type channel struct {
	Limits
	out outbox
	in  inbox
}

// outbox has the messages that this end sends.
type outbox struct {
	// queue has those that may still be needed, oldest first. firstNumber is the number of the oldest.
	queue       []message
	firstNumber uint64
	queuedCost  int
	// acked is how many messages the other end has acknowledged in all.
	acked uint64
	// written is how many of the queue's messages the current connection has carried.
	written     int
	writtenCost int
	// hasRoom is broadcast when the queue shrinks, or the Mux is closed.
	hasRoom sync.Cond
}

// inbox has the messages that this end receives.
type inbox struct {
	// queue has those that the receiver has yet to take.
	queue []message
	// received and handled count all messages so far. unhandledCost is the cost of the difference.
	received      uint64
	handled       uint64
	unhandledCost int
	// unackedCost is the cost of the messages that have been handled since the last acknowledgement.
	unackedCost int
	// arrived is signalled when the queue grows, or the Mux is closed.
	arrived sync.Cond
}

func (o *outbox) add(msg message) {
	o.queue = append(o.queue, msg)
	o.queuedCost += msg.cost()
}

// acknowledge notes that the other end has handled so many messages in all.
func (o *outbox) acknowledge(count uint64) error {
	if count > o.firstNumber+uint64(len(o.queue)) {
		return fmt.Errorf("%w: it acknowledged %d messages, more than were sent", ErrProtocol, count)
	}
	o.acked = max(o.acked, count)
	return nil
}

// dropAcked frees the messages that have been acknowledged.
// Only the goroutine that writes frames may call it, since that one reads their data without the lock.
func (o *outbox) dropAcked() {
	count := int(o.acked - o.firstNumber)
	if count == 0 {
		return
	}
	for _, msg := range o.queue[:count] {
		o.queuedCost -= msg.cost()
		if o.written > 0 { // Otherwise an earlier connection carried it.
			o.written--
			o.writtenCost -= msg.cost()
		}
		msg.free()
	}
	o.queue = slices.Delete(o.queue, 0, count)
	o.firstNumber = o.acked
	o.hasRoom.Broadcast()
}

// nextToWrite returns the next message for the current connection, unless there is none or the window is full.
func (c *channel) nextToWrite() (msg message, number uint64, ok bool) {
	out := &c.out
	if out.written == len(out.queue) || out.writtenCost >= c.Window {
		return message{}, 0, false
	}
	msg = out.queue[out.written]
	number = out.firstNumber + uint64(out.written)
	out.written++
	out.writtenCost += msg.cost()
	return msg, number, true
}

// rewind prepares for a new connection, since anything that the last one carried may have been lost.
func (c *channel) rewind() {
	c.out.written = 0
	c.out.writtenCost = 0
	if c.in.handled > 0 {
		c.in.unackedCost = c.Window // This makes an acknowledgement due.
	}
}

// isAckDue saves frames by waiting for a quarter of the window, which still leaves the sender room to go on.
func (c *channel) isAckDue() bool { return c.in.unackedCost >= c.Window/4 }

// receive queues a message that has arrived, or drops it if an earlier connection has brought it.
func (c *channel) receive(msg message, number uint64) error {
	in := &c.in
	switch {
	case number < in.received:
		msg.free()
		return nil
	case number > in.received:
		return fmt.Errorf("%w: message %d came in place of %d", ErrProtocol, number, in.received)
	case in.unhandledCost >= c.Window:
		return fmt.Errorf("%w: it overran a window of %d bytes", ErrProtocol, c.Window)
	}
	in.queue = append(in.queue, msg)
	in.unhandledCost += msg.cost()
	in.received++
	in.arrived.Signal()
	return nil
}

func (in *inbox) takeOldest() message {
	msg := in.queue[0]
	in.queue[0] = message{} // The slice's array would otherwise keep the data alive.
	in.queue = in.queue[1:]
	return msg
}
