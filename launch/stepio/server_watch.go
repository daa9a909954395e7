package stepio

// This file serves sattach, which watches a step beside its srun.
//
// The server keeps the end of what the tasks have sent to srun in a history, and each watcher reads that at its own
// pace. So a watcher never makes a task wait. One that falls behind the history misses output, and is told so.

import (
	"bytes"
	"cmp"
	"net"
	"slices"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/internal/wire"
)

const (
	// unwatchedHistory is what a new watcher sees of the past. Every step pays for it, so it is small.
	unwatchedHistory = 16 << 10
	// watchedHistory is how far a watcher may fall behind.
	watchedHistory = 4 << 20
	// eventOverhead is added to the size of each event, so that empty ones fill the history too.
	eventOverhead = 128
	maxWatchers   = 16
	// lastWatchTimeout is how long a watcher gets to read the rest, once the step has ended.
	lastWatchTimeout = time.Minute
)

// history is the recent events of a step on one node.
type history struct {
	changed wake.Broadcast

	mu     sync.Mutex // It guards all that follows. No other lock is taken while it is held.
	events []watchEvent
	size   int
	last   uint64 // It is the number of the newest event.
	// isWatched is set for good by the first watcher, which may have to come back after a daemon's restart.
	isWatched bool
	watchers  map[net.Conn]bool
	hasEnded  bool
}

func (e *watchEvent) cost() int { return len(e.Data) + eventOverhead }

// add copies the event's data, and never blocks.
func (h *history) add(event watchEvent) {
	defer h.changed.Notify()
	h.mu.Lock()
	defer h.mu.Unlock()
	limit := unwatchedHistory
	if h.isWatched {
		limit = watchedHistory
	}
	event.Data = bytes.Clone(event.Data[max(0, event.cost()-limit):])
	h.last++
	event.Number = h.last
	h.events = append(h.events, event)
	h.size += event.cost()
	for h.size > limit {
		h.size -= h.events[0].cost()
		h.events[0] = watchEvent{} // The slice's array would otherwise keep the data alive.
		h.events = h.events[1:]
	}
	if event.Result != nil {
		h.hasEnded = true
		for conn := range h.watchers {
			limitLastWatch(conn)
		}
	}
}

func limitLastWatch(conn net.Conn) {
	_ = conn.SetDeadline(time.Now().Add(lastWatchTimeout)) // This fails only if it is closed already.
}

// after returns the oldest event that is newer than the one with this number.
func (h *history) after(number uint64) (event watchEvent, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	i, _ := slices.BinarySearchFunc(h.events, number+1, func(e watchEvent, wanted uint64) int {
		return cmp.Compare(e.Number, wanted)
	})
	if i == len(h.events) {
		return watchEvent{}, false
	}
	return h.events[i], true
}

// join reports false if the step has all the watchers that it may.
func (h *history) join(conn net.Conn) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.watchers) >= maxWatchers {
		return false
	}
	if h.watchers == nil {
		h.watchers = map[net.Conn]bool{}
	}
	h.watchers[conn] = true
	h.isWatched = true
	if h.hasEnded {
		limitLastWatch(conn)
	}
	return true
}

func (h *history) leave(conn net.Conn) {
	defer h.changed.Notify()
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.watchers, conn)
}

// awaitWatchers gives them a moment to read the last events, before the supervisor may exit.
func (h *history) awaitWatchers() {
	timeUp := time.After(flushTimeout)
	for {
		changed := h.changed.Next()
		h.mu.Lock()
		remaining := len(h.watchers)
		h.mu.Unlock()
		if remaining == 0 {
			return
		}
		select {
		case <-changed:
		case <-timeUp:
			return
		}
	}
}

// Watch takes over a connection from sattach, whose owner the caller has checked, and closes it in the end.
// Its two goroutines end with the connection, or lastWatchTimeout after the step.
func (s *Server) Watch(conn net.Conn) {
	go func() {
		defer conn.Close()
		var first watchInput
		if wire.ReadWithin(conn, lastWatchTimeout, maxWatchMessage, &first) != nil {
			return
		}
		if !s.history.join(conn) {
			_ = wire.Write(conn, watchEvent{IsFull: true}) // It fails only if sattach has gone.
			return
		}
		defer s.history.leave(conn)
		hungUp := make(chan struct{})
		go func() {
			defer close(hungUp)
			s.readWatcher(conn)
		}()
		s.writeWatcher(conn, first.After, hungUp)
		<-hungUp // sattach hangs up once it has the result. Closing sooner could lose what it has yet to read.
	}()
}

// readWatcher passes sattach's input to the tasks. The end of that input is not passed on, since srun's goes on.
func (s *Server) readWatcher(conn net.Conn) {
	for {
		var input watchInput
		if wire.Read(conn, maxWatchMessage, &input) != nil {
			return
		}
		s.writeInput(input.Data, input.Rank)
	}
}

func (s *Server) writeWatcher(conn net.Conn, seen uint64, hungUp <-chan struct{}) {
	for {
		changed := s.history.changed.Next()
		event, found := s.history.after(seen)
		if !found {
			select {
			case <-changed:
				continue
			case <-hungUp:
				return
			}
		}
		if wire.Write(conn, event) != nil || event.Result != nil {
			return
		}
		seen = event.Number
	}
}
