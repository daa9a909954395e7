package stepio

import "sync"

// maxNotices bounds the notices that wait for a stalled stderr, and those that are remembered. More are dropped.
const maxNotices = 4096

// noticeQueue prints srun's own lines without ever making its caller wait, so that srun still acts on signals and
// exits while nobody reads its stderr. It has a goroutine for as long as any line is waiting.
type noticeQueue struct {
	printer *printer
	newline string

	mu sync.Mutex // It guards all that follows, and is never held during a call of the printer.
	// seen has the lines that have been added.
	seen    map[string]bool
	waiting []string
	// emptied is closed when the goroutine has printed all lines. It is nil while there is no goroutine.
	emptied chan struct{}
}

// newNoticeQueue takes the printer of srun's stderr. A terminal in raw mode needs a carriage return after each line.
func newNoticeQueue(stderrPrinter *printer, rawTerminal bool) *noticeQueue {
	q := &noticeQueue{printer: stderrPrinter, newline: "\n", seen: map[string]bool{}}
	if rawTerminal {
		q.newline = "\r\n"
	}
	return q
}

func (q *noticeQueue) add(line string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.addLocked(line)
}

// addOnce drops a line that has been added before.
func (q *noticeQueue) addOnce(line string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.seen[line] {
		q.addLocked(line)
	}
}

func (q *noticeQueue) addLocked(line string) {
	if len(q.waiting) >= maxNotices {
		return
	}
	if len(q.seen) < maxNotices {
		q.seen[line] = true
	}
	q.waiting = append(q.waiting, line)
	if q.emptied == nil {
		q.emptied = make(chan struct{})
		go q.printWaiting()
	}
}

func (q *noticeQueue) printWaiting() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		line := q.waiting[0]
		q.waiting = q.waiting[1:]
		q.mu.Unlock()
		q.printer.print(srunItself, []byte(line+q.newline))
		q.mu.Lock()
	}
	close(q.emptied)
	q.emptied = nil
}

// close returns when every line that has been added is written.
func (q *noticeQueue) close() {
	q.mu.Lock()
	emptied := q.emptied
	q.mu.Unlock()
	if emptied != nil {
		<-emptied
	}
	q.printer.close()
}
