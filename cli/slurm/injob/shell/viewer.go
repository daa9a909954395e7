package shell

// This file serves the terminal that is attached.

import (
	"net"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/job"
)

const (
	// maxBacklog bounds the output that waits for a terminal.
	maxBacklog = 64 << 10
	// stallTimeout is how long the shell waits for a terminal that takes no output, before it goes on without it.
	stallTimeout = 2 * time.Second
	// maxInput bounds a message from a terminal.
	maxInput = 1 << 20
)

// viewer is one attached terminal. One goroutine reads its input, and another writes its output.
type viewer struct {
	conn net.Conn
	// hasNews has a token when there is something to send, and hasRoom when the backlog has been taken.
	hasNews chan struct{}
	hasRoom chan struct{}
	// gone is closed when nothing more will be sent.
	gone chan struct{}

	// host.mu guards the rest.
	backlog []byte
	// needsRedraw says that the terminal has missed output. It gets no more until it has had the whole screen.
	needsRedraw bool
	// undo is that of the last message.
	undo string
	end  *End
}

// serve attaches a terminal, and returns when that has gone.
func (h *host) serve(conn net.Conn) {
	defer conn.Close()
	var first Input
	if err := wire.Read(conn, maxInput, &first); err != nil || first.Size == nil {
		return
	}
	v := &viewer{
		conn:    conn,
		hasNews: make(chan struct{}, 1),
		hasRoom: make(chan struct{}, 1),
		gone:    make(chan struct{}),
	}
	h.attach(v, *first.Size)
	var writing sync.WaitGroup
	writing.Go(func() { h.writeTo(v) })
	h.readFrom(v)

	h.mu.Lock()
	h.viewer.CompareAndSwap(v, nil)
	v.endLocked(&End{})
	h.mu.Unlock()
	_ = conn.Close() // This frees the writer, if it is stuck.
	writing.Wait()
}

func (h *host) attach(v *viewer, size job.Terminal) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if previous := h.viewer.Swap(v); previous != nil {
		previous.endLocked(&End{Replaced: true})
		_ = previous.conn.SetDeadline(time.Now().Add(farewellTimeout)) // This fails only if it is closed already.
	}
	h.resizeLocked(size)
	v.needsRedraw = h.hasOutput // A new shell simply goes on from where the terminal's cursor is.
	v.end = h.end
	wake.Nudge(v.hasNews)
	h.enterOnce.Do(func() { close(h.entered) })
}

func (h *host) resizeLocked(size job.Terminal) {
	h.screen.Resize(size)
	h.pty.resize(size)
}

// readFrom acts on a terminal's input until that ends, or another terminal has attached.
func (h *host) readFrom(v *viewer) {
	for {
		var input Input
		if err := wire.Read(v.conn, maxInput, &input); err != nil {
			return
		}
		if h.viewer.Load() != v {
			<-v.gone
			return
		}
		if len(input.Keys) > 0 {
			select {
			case h.keys <- input.Keys:
			case <-v.gone:
			}
			continue
		}
		h.mu.Lock()
		if input.Size != nil {
			h.resizeLocked(*input.Size)
		}
		if input.Notice != "" {
			h.showLocked(h.screen.Notice(job.Printable(input.Notice)))
		}
		h.mu.Unlock()
	}
}

func (h *host) writeTo(v *viewer) {
	defer close(v.gone)
	for range v.hasNews {
		output := h.takeOutput(v)
		wake.Nudge(v.hasRoom)
		if err := wire.Write(v.conn, output); err != nil || output.End != nil {
			return
		}
	}
}

func (h *host) takeOutput(v *viewer) Output {
	h.mu.Lock()
	defer h.mu.Unlock()
	output := Output{Text: v.backlog, Undo: h.screen.Undo(), End: v.end}
	switch {
	case h.viewer.Load() != v: // The screen has gone on without it.
		output = Output{Undo: v.undo, End: v.end}
	case v.needsRedraw:
		output.Text = append([]byte(v.undo), h.screen.Redraw()...)
	}
	v.backlog = nil
	v.needsRedraw = false
	v.undo = output.Undo
	return output
}

// awaitRoom slows the shell to the pace of a terminal, and leaves behind one that has stopped reading.
func (h *host) awaitRoom(v *viewer) {
	for h.isFull(v) {
		select {
		case <-v.hasRoom:
		case <-v.gone:
			return
		case <-time.After(stallTimeout):
			h.mu.Lock()
			v.leaveBehindLocked()
			h.mu.Unlock()
		}
	}
}

func (h *host) isFull(v *viewer) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(v.backlog) >= maxBacklog
}

func (v *viewer) addLocked(text []byte) {
	if len(v.backlog) > 2*maxBacklog { // Only a notice, or a terminal that is gone, does not wait for room.
		v.leaveBehindLocked()
	}
	if !v.needsRedraw {
		v.backlog = append(v.backlog, text...)
	}
	wake.Nudge(v.hasNews)
}

func (v *viewer) leaveBehindLocked() {
	v.backlog = nil
	v.needsRedraw = true
	wake.Nudge(v.hasNews)
}

// endLocked makes the next message the last. The first end stands.
func (v *viewer) endLocked(end *End) {
	if v.end == nil {
		v.end = end
	}
	wake.Nudge(v.hasNews)
}
