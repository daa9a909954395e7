package stepio

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"skerry/job"
)

const (
	// promptWait is how long an unfinished line waits, with nothing else to print, before it is shown.
	promptWait = 500 * time.Millisecond
	// lineWait is how long whole lines wait for one that was shown unfinished.
	lineWait = 5 * time.Second
	// stdioBlock is the unit in which C's stdio flushes. Such a flush stops in mid-line, and is no prompt.
	stdioBlock = 4096
)

// source is one stream of one task.
type source struct{ rank, stream int }

// ownLines is the source of skerry's own messages, which get no label.
var ownLines = source{rank: -1}

// printer merges several sources into one file and keeps their lines whole. It
// changes no byte, except that with labels it ends each line that it leaves.
type printer struct {
	write  func([]byte)
	width  int  // Of the labels; zero for none.
	direct bool // Nothing is held back.
	limit  int  // On all that is held. Beyond it, the largest piece is printed as it stands.
	now    func() time.Time

	mu      sync.Mutex
	held    map[source]*heldText
	total   int
	open    *source // Whose line the file ends in the middle of.
	waiting bool    // Whole lines are held because of that.
	wrote   time.Time
	timer   *time.Timer // Set while a tick is due.
	scratch []byte
}

type heldText struct {
	text     []byte
	since    time.Time
	ready    time.Time // When it first had something that only the open line keeps back.
	ended    bool
	midBlock bool
}

func newPrinter(step *job.Step, writers, limit int, write func([]byte)) *printer {
	o := &step.Options
	p := &printer{write: write, direct: o.Unbuffered || writers == 1, limit: limit, now: time.Now, held: map[source]*heldText{}}
	if o.Label && o.Terminal == nil {
		p.width = len(strconv.Itoa(step.Tasks() - 1))
		p.direct = o.Unbuffered
	}
	return p
}

// print takes the next bytes of a source, and none at its end. It blocks while the file does.
func (p *printer) print(from source, data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	ended := len(data) == 0
	whole := 0
	if bytes.IndexByte(data, '\n') >= 0 { // Far faster than the search backwards, where there is none.
		whole = bytes.LastIndexByte(data, '\n') + 1
	}
	switch mine := p.open != nil && *p.open == from; {
	case ended && mine:
		p.leaveLine()
	case ended && p.held[from] == nil:
	case p.direct || mine && whole == 0:
		p.emit(from, data)
	case whole > 0 && (mine || p.open == nil):
		p.emit(from, p.take(from, -1), data[:whole])
		if whole < len(data) {
			p.hold(from, data[whole:]).midBlock = len(data)%stdioBlock == 0
		}
	default:
		h := p.hold(from, data)
		h.ended = ended
		h.midBlock = len(data)%stdioBlock == 0
		if (ended || whole > 0) && h.ready.IsZero() {
			h.ready = p.now()
			p.waiting = true
		}
	}
	for p.total > p.limit {
		largest := slices.MaxFunc(p.sources(), func(a, b source) int { return len(p.held[a].text) - len(p.held[b].text) })
		p.flush(largest, p.held[largest].ready.IsZero())
	}
	if p.open == nil && p.waiting {
		p.release()
	}
	p.arm()
}

func (p *printer) hold(from source, data []byte) *heldText {
	h := p.held[from]
	if h == nil {
		h = &heldText{since: p.now()}
		p.held[from] = h
	}
	h.text = append(h.text, data...)
	p.total = p.total + len(data)
	return h
}

// take removes the first n bytes that are held for a source, or all of them for -1.
func (p *printer) take(from source, n int) []byte {
	h := p.held[from]
	if h == nil {
		return nil
	}
	delete(p.held, from)
	p.total -= len(h.text)
	if n < 0 || n == len(h.text) {
		return h.text
	}
	p.hold(from, h.text[n:]).midBlock = h.midBlock
	return h.text[:n]
}

// flush prints a source's whole lines, and the rest too if asked or if no more will come.
func (p *printer) flush(from source, all bool) {
	h := p.held[from]
	n := -1
	if !all && !h.ended {
		n = bytes.LastIndexByte(h.text, '\n') + 1
	}
	p.emit(from, p.take(from, n))
	if h.ended {
		p.leaveLine()
	}
}

func (p *printer) release() {
	for _, from := range p.sources() {
		if !p.held[from].ready.IsZero() {
			p.flush(from, false)
		}
	}
	p.waiting = false
}

// sources lists those with something held, the oldest first.
func (p *printer) sources() []source {
	return slices.SortedFunc(maps.Keys(p.held), func(a, b source) int { return p.held[a].since.Compare(p.held[b].since) })
}

func (p *printer) leaveLine() {
	if p.open != nil && p.width > 0 {
		p.write([]byte{'\n'})
	}
	p.open = nil
}

// emit makes one write, so that lines stay whole in a file that others append to as well.
func (p *printer) emit(from source, parts ...[]byte) {
	if p.open != nil && *p.open != from {
		p.leaveLine()
	}
	text := parts[len(parts)-1]
	switch {
	case p.width > 0 && from != ownLines:
		label := fmt.Appendf(nil, "%*d: ", p.width, from.rank)
		midLine := p.open != nil
		text = p.scratch[:0]
		for _, part := range parts {
			for line := range bytes.Lines(part) {
				if !midLine {
					text = append(text, label...)
				}
				text = append(text, line...)
				midLine = line[len(line)-1] != '\n'
			}
		}
		p.scratch = text
	case len(parts) > 1 && len(parts[0]) > 0:
		text = append(append(p.scratch[:0], parts[0]...), text...)
		p.scratch = text
	}
	if len(text) == 0 {
		return
	}
	p.write(text)
	p.open, p.wrote = nil, p.now()
	if text[len(text)-1] != '\n' {
		p.open = &from
	}
}

func (p *printer) arm() {
	if p.timer == nil && len(p.held) > 0 {
		p.timer = time.AfterFunc(promptWait/2, p.tick)
	}
}

// tick shows what has waited long enough. Only one unfinished line is shown at a time.
func (p *printer) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.now()
	for _, from := range p.sources() {
		h := p.held[from]
		if !h.ready.IsZero() && now.Sub(h.ready) >= lineWait {
			p.release()
			break
		}
		if p.open == nil && !h.midBlock && now.Sub(h.since) >= promptWait && now.Sub(p.wrote) >= promptWait {
			p.flush(from, true)
			break
		}
	}
	p.timer = nil
	p.arm()
}

// close prints all that is held.
func (p *printer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, from := range p.sources() {
		p.flush(from, true)
	}
	p.leaveLine()
}
