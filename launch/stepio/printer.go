package stepio

// A printer merges the output of several tasks into one file without mixing their lines.
//
// Whole lines are printed at once, and the start of a line is buffered until the rest has come. But a prompt never
// gets a rest, so an unfinished line is printed anyway once all has been quiet for promptDelay. The file then ends in
// an "open line", and the whole lines of other tasks are blocked until that is finished, for at most blockedTimeout.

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
	promptDelay    = 500 * time.Millisecond
	blockedTimeout = 5 * time.Second
	// stdioBlockSize is the unit in which C's stdio flushes a pipe. Such a flush stops in mid-line, but is no prompt.
	stdioBlockSize = 4096
)

// source is one stream of one task.
type source struct{ rank, stream int }

// srunItself is the source of srun's own lines, which get no label.
var srunItself = source{rank: -1}

// printer changes no byte of the output, except that with labels it ends an open line before it starts another.
// Its methods may be called from any goroutine.
type printer struct {
	// write is called with mu held.
	write func([]byte)
	// labelWidth is the width of the rank in front of each line, or zero for no labels.
	labelWidth int
	unbuffered bool
	// maxBuffered bounds bufferedSize. Beyond it, the largest buffer is printed as it stands.
	maxBuffered int

	mu           sync.Mutex // It guards all that follows.
	buffers      map[source]*lineBuffer
	bufferedSize int
	// openLine is the source whose line the file ends in the middle of, or nil.
	openLine *source
	// anyBlocked says that some buffer may have a blockedSince.
	anyBlocked bool
	lastWrite  time.Time
	// timer is set while a call of printOverdue is due.
	timer *time.Timer
	// assembled is reused for each write that is made of several pieces.
	assembled []byte
}

// lineBuffer is the output of one source that has yet to be printed.
type lineBuffer struct {
	text  []byte
	since time.Time
	// blockedSince is when it first had something that only the open line keeps from being printed, or zero.
	blockedSince time.Time
	// ended says that the source will write no more.
	ended bool
	// endsAtBlock says that the last chunk looked like a flush by stdio.
	endsAtBlock bool
}

func (b *lineBuffer) isBlocked() bool { return !b.blockedSince.IsZero() }

// newPrinter makes a printer for a file that so many tasks write to.
func newPrinter(step *job.Step, writers, maxBuffered int, write func([]byte)) *printer {
	p := &printer{write: write, maxBuffered: maxBuffered, buffers: map[source]*lineBuffer{}}
	options := &step.Options
	hasLabels := options.Label && options.Terminal == nil
	if hasLabels {
		p.labelWidth = len(strconv.Itoa(step.Tasks() - 1))
	}
	hasNothingToMerge := writers == 1 && !hasLabels
	p.unbuffered = options.Unbuffered || hasNothingToMerge
	return p
}

// print takes the next chunk of a source, or an empty one at its end. It blocks for as long as the file does.
func (p *printer) print(from source, chunk []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(chunk) == 0 {
		p.endSource(from)
	} else {
		p.addChunk(from, chunk)
	}
	for p.bufferedSize > p.maxBuffered {
		p.flushLargest()
	}
	if p.openLine == nil && p.anyBlocked {
		p.flushBlocked()
	}
	p.startTimer()
}

// close prints all that is buffered.
func (p *printer) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, from := range p.sourcesByAge() {
		p.flushAll(from)
	}
	p.leaveOpenLine()
}

// printOverdue is called by the timer, and prints what has waited long enough. It opens at most one line.
func (p *printer) printOverdue() {
	p.mu.Lock()
	defer p.mu.Unlock()
	isQuiet := p.openLine == nil && time.Since(p.lastWrite) >= promptDelay
	for _, from := range p.sourcesByAge() {
		buffer := p.buffers[from]
		if buffer.isBlocked() && time.Since(buffer.blockedSince) >= blockedTimeout {
			p.flushBlocked()
			break
		}
		looksLikePrompt := !buffer.endsAtBlock && time.Since(buffer.since) >= promptDelay
		if isQuiet && looksLikePrompt {
			p.flushAll(from)
			break
		}
	}
	p.timer = nil
	p.startTimer()
}

// The caller of every method below must hold p.mu.

func (p *printer) startTimer() {
	if p.timer == nil && len(p.buffers) > 0 {
		p.timer = time.AfterFunc(promptDelay/2, p.printOverdue)
	}
}

func (p *printer) hasOpenLine(from source) bool { return p.openLine != nil && *p.openLine == from }

// addChunk prints as much of a chunk as it may, and buffers the rest.
func (p *printer) addChunk(from source, chunk []byte) {
	lines, rest := splitAfterLastLine(chunk)
	continuesOpenLine := p.hasOpenLine(from)
	if p.unbuffered || continuesOpenLine && len(lines) == 0 {
		p.writeText(from, nil, chunk)
		return
	}
	mayWrite := continuesOpenLine || p.openLine == nil
	if mayWrite && len(lines) > 0 {
		p.writeText(from, p.takeBuffered(from), lines)
		if len(rest) > 0 {
			p.appendToBuffer(from, rest).endsAtBlock = isWholeBlocks(chunk)
		}
		return
	}
	buffer := p.appendToBuffer(from, chunk)
	buffer.ended = false
	buffer.endsAtBlock = isWholeBlocks(chunk)
	if len(lines) > 0 {
		p.markBlocked(buffer)
	}
}

// endSource has a source's last, unfinished line printed as soon as no other line is open.
func (p *printer) endSource(from source) {
	if p.hasOpenLine(from) {
		p.leaveOpenLine()
		return
	}
	if buffer := p.buffers[from]; buffer != nil {
		buffer.ended = true
		buffer.endsAtBlock = true // What a source has left behind is no prompt either.
		p.markBlocked(buffer)
	}
}

func (p *printer) markBlocked(buffer *lineBuffer) {
	if !buffer.isBlocked() {
		buffer.blockedSince = time.Now()
		p.anyBlocked = true
	}
}

func (p *printer) appendToBuffer(from source, text []byte) *lineBuffer {
	buffer := p.buffers[from]
	if buffer == nil {
		buffer = &lineBuffer{since: time.Now()}
		p.buffers[from] = buffer
	}
	buffer.text = append(buffer.text, text...)
	p.bufferedSize += len(text)
	return buffer
}

// takeBuffered removes a source's buffer, if it has one, and returns its text.
func (p *printer) takeBuffered(from source) []byte {
	buffer := p.buffers[from]
	if buffer == nil {
		return nil
	}
	delete(p.buffers, from)
	p.bufferedSize -= len(buffer.text)
	return buffer.text
}

// sourcesByAge lists the sources that have a buffer, with the oldest buffer first.
func (p *printer) sourcesByAge() []source {
	return slices.SortedFunc(maps.Keys(p.buffers), func(a, b source) int {
		return p.buffers[a].since.Compare(p.buffers[b].since)
	})
}

// flushAll prints all of a source's buffer.
func (p *printer) flushAll(from source) {
	ended := p.buffers[from].ended
	p.writeText(from, nil, p.takeBuffered(from))
	if ended {
		p.leaveOpenLine()
	}
}

// flushLines prints the whole lines in a source's buffer, and the rest too if no more will come.
func (p *printer) flushLines(from source) {
	buffer := p.buffers[from]
	if buffer.ended {
		p.flushAll(from)
		return
	}
	lines, rest := splitAfterLastLine(p.takeBuffered(from))
	if len(rest) > 0 {
		p.appendToBuffer(from, rest).endsAtBlock = buffer.endsAtBlock
	}
	p.writeText(from, nil, lines)
}

// flushBlocked prints all that an open line has kept back.
func (p *printer) flushBlocked() {
	for _, from := range p.sourcesByAge() {
		if p.buffers[from].isBlocked() {
			p.flushLines(from)
		}
	}
	p.anyBlocked = false
}

// flushLargest makes room. It cuts a line only if the largest buffer has no whole one.
func (p *printer) flushLargest() {
	largest := slices.MaxFunc(p.sourcesByAge(), func(a, b source) int {
		return len(p.buffers[a].text) - len(p.buffers[b].text)
	})
	if p.buffers[largest].isBlocked() {
		p.flushLines(largest)
	} else {
		p.flushAll(largest)
	}
}

// leaveOpenLine stops waiting for the rest of the open line. With labels it ends that line, for the next label's sake.
func (p *printer) leaveOpenLine() {
	if p.openLine != nil && p.labelWidth > 0 {
		p.write([]byte{'\n'})
	}
	p.openLine = nil
}

// writeText prints head and then tail, either of which may be empty. It makes one write, so that lines stay whole even
// in a file that other programs append to as well.
func (p *printer) writeText(from source, head, tail []byte) {
	if !p.hasOpenLine(from) {
		p.leaveOpenLine()
	}
	text := tail
	if p.labelWidth > 0 && from != srunItself {
		text = p.withLabels(from.rank, head, tail)
	} else if len(head) > 0 {
		p.assembled = append(p.assembled[:0], head...)
		p.assembled = append(p.assembled, tail...)
		text = p.assembled
	}
	if len(text) == 0 {
		return
	}
	p.write(text)
	p.lastWrite = time.Now()
	p.openLine = nil
	if !endsLine(text) {
		p.openLine = new(from)
	}
}

// withLabels joins the pieces, with the rank in front of each line that starts in them.
// The result is valid until the next write.
func (p *printer) withLabels(rank int, pieces ...[]byte) []byte {
	label := fmt.Appendf(nil, "%*d: ", p.labelWidth, rank)
	text := p.assembled[:0]
	atLineStart := p.openLine == nil
	for _, piece := range pieces {
		for line := range bytes.Lines(piece) {
			if atLineStart {
				text = append(text, label...)
			}
			text = append(text, line...)
			atLineStart = endsLine(line)
		}
	}
	p.assembled = text
	return text
}

// splitAfterLastLine splits text into its whole lines and the unfinished rest.
func splitAfterLastLine(text []byte) (lines, rest []byte) {
	// The search from the front is far faster than that from the back, which matters for bulk data with no newline.
	if bytes.IndexByte(text, '\n') < 0 {
		return nil, text
	}
	end := bytes.LastIndexByte(text, '\n') + 1
	return text[:end], text[end:]
}

func endsLine(text []byte) bool { return text[len(text)-1] == '\n' }

func isWholeBlocks(chunk []byte) bool { return len(chunk)%stdioBlockSize == 0 }
