// Package link carries numbered lanes of messages between two ends, over a
// connection that may break and be replaced.
//
// Each lane delivers its messages once and in order. A sender keeps a message
// until the other end has dealt with it, and sends it again on a new connection,
// where repeats are dropped by their numbers. Each lane has its own window, so
// one that stalls holds up no other, and neither end's memory grows.
package link

import (
	"errors"
	"math/bits"
	"net"
	"slices"
	"sync"
	"time"
)

// ErrClosed means that one end has closed the link for good.
var ErrClosed = errors.New("the link is closed")

// Limits bounds one lane, in bytes. Both ends must give the same.
type Limits struct {
	Window  int // No message is sent while this much has yet to be dealt with.
	Message int
}

// Link is one end. Its methods may be called from any goroutine.
type Link struct {
	done chan struct{}
	turn sync.Mutex // Held by the Serve whose connection is in use.

	mu     sync.Mutex
	work   sync.Cond // There may be something to write.
	lanes  []lane
	conn   net.Conn
	closed bool
}

type lane struct {
	Limits

	room    sync.Cond
	out     []message // Not yet acknowledged.
	first   uint64    // The number of out[0].
	acked   uint64
	queued  int // The cost of out.
	written int // How many of out this connection has carried,
	flying  int // and their cost.

	arrived  sync.Cond
	in       []message
	received uint64
	waiting  int // The cost of what was received and not yet dealt with.
	handled  uint64
	owed     int // The cost of what was dealt with and not yet acknowledged.
}

type message struct {
	tag    int32
	data   []byte
	pooled *[]byte
}

// cost counts the bookkeeping too, so that empty messages fill a window.
func cost(size int) int { return size + 64 }

// pools hold large buffers by the power of two of their size, which keeps bulk output away from the garbage collector.
var pools [20]sync.Pool

func newMessage(tag int32, size int) message {
	class := bits.Len(uint(size - 1))
	if size < 4<<10 || class >= len(pools) {
		return message{tag: tag, data: make([]byte, size)}
	}
	buffer, ok := pools[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	return message{tag: tag, data: (*buffer)[:size], pooled: buffer}
}

func (m message) free() {
	if m.pooled != nil {
		pools[bits.Len(uint(len(*m.pooled)-1))].Put(m.pooled)
	}
}

// New makes an end with no connection yet.
func New(lanes ...Limits) *Link {
	l := &Link{done: make(chan struct{}), lanes: make([]lane, len(lanes))}
	l.work.L = &l.mu
	for i, limits := range lanes {
		n := &l.lanes[i]
		n.Limits = limits
		n.room.L = &l.mu
		n.arrived.L = &l.mu
	}
	return l
}

// Send queues a copy of data, once the lane's window has room.
func (l *Link) Send(lane int, tag int32, data []byte) error {
	m := newMessage(tag, len(data))
	copy(m.data, data)
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := &l.lanes[lane]; n.queued >= n.Window && !l.closed; {
		n.room.Wait()
	}
	if l.closed {
		return ErrClosed
	}
	l.queue(lane, m)
	return nil
}

// Post queues data itself, and never waits. A closed link drops it. If the other
// end is behind by twice what the lane's limits add up to, it closes the link instead.
func (l *Link) Post(lane int, tag int32, data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := &l.lanes[lane]; n.queued > 2*(n.Window+n.Message) {
		l.close()
	} else if !l.closed {
		l.queue(lane, message{tag: tag, data: data})
	}
}

func (l *Link) queue(lane int, m message) {
	n := &l.lanes[lane]
	n.out, n.queued = append(n.out, m), n.queued+cost(len(m.data))
	l.work.Signal()
}

// Receive hands a lane's messages to handle until it returns false, or the link
// is closed and has no more. The data is valid only during the call. A lane has one receiver.
func (l *Link) Receive(lane int, handle func(tag int32, data []byte) (more bool)) {
	n := &l.lanes[lane]
	l.mu.Lock()
	defer l.mu.Unlock()
	for more := true; more; {
		for len(n.in) == 0 && !l.closed {
			n.arrived.Wait()
		}
		if len(n.in) == 0 {
			return
		}
		m := n.in[0]
		n.in[0], n.in = message{}, n.in[1:]
		l.mu.Unlock()
		more = handle(m.tag, m.data)
		m.free()
		l.mu.Lock()
		n.handled++
		n.waiting -= cost(len(m.data))
		n.owed += cost(len(m.data))
		if n.ackDue() {
			l.work.Signal()
		}
	}
}

func (n *lane) ackDue() bool { return n.owed >= n.Window/4 }

// trim forgets what has been acknowledged. Only the writer may, since it reads the messages without the lock.
func (n *lane) trim() {
	count := int(n.acked - n.first)
	if count == 0 {
		return
	}
	for _, m := range n.out[:count] {
		n.queued -= cost(len(m.data))
		if n.written > 0 {
			n.written, n.flying = n.written-1, n.flying-cost(len(m.data))
		}
		m.free()
	}
	n.out, n.first = slices.Delete(n.out, 0, count), n.acked
	n.room.Broadcast()
}

// Connected reports whether a connection is in use.
func (l *Link) Connected() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conn != nil
}

// Done is closed once either end has closed the link.
func (l *Link) Done() <-chan struct{} { return l.done }

// farewellWait is how long a connection gets to carry the news that the link is closed.
const farewellWait = time.Second

// Close ends the link. Serve returns once it has sent what the windows allow, and told the other end.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.close()
}

func (l *Link) close() {
	if l.closed {
		return
	}
	l.closed = true
	close(l.done)
	for i := range l.lanes {
		l.lanes[i].room.Broadcast()
		l.lanes[i].arrived.Broadcast()
	}
	l.work.Signal()
	if l.conn != nil {
		_ = l.conn.SetWriteDeadline(time.Now().Add(farewellWait)) // It fails only on a connection that is closed already.
	}
}
