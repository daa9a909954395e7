package notify

import (
	"slices"
	"time"
)

const (
	// maxBytes bounds the mail that waits. Past it, the owner who has the most loses their oldest.
	maxBytes = 32 << 20
	// leastCharge stands for a file's block, and so bounds the number of mails too.
	leastCharge = 4 << 10
	firstPause  = 2 * time.Second
	maxPause    = 15 * time.Minute
	// maxAge is when a mail that keeps failing is given up, as mail servers do.
	maxAge = 5 * 24 * time.Hour
)

// mail is a message that waits.
type mail struct {
	Message
	path    string
	failure *failure // Of the last try.
	pause   time.Duration
	due     time.Time
}

func (m *mail) charge() int { return max(leastCharge, len(m.Text)) }

// owner is one user's mail, oldest first.
type owner struct {
	mails   []*mail
	bytes   int
	sending bool
	served  time.Time
}

// queue decides which mail goes next. It does no I/O.
type queue struct {
	owners map[uint32]*owner
	bytes  int
}

func (q *queue) add(m *mail) {
	if q.owners[m.Owner] == nil {
		q.owners[m.Owner] = &owner{}
	}
	o := q.owners[m.Owner]
	o.mails = append(o.mails, m)
	o.bytes += m.charge()
	q.bytes += m.charge()
}

func (q *queue) remove(m *mail) {
	o := q.owners[m.Owner]
	if i := slices.Index(o.mails, m); i >= 0 {
		o.mails = slices.Delete(o.mails, i, i+1)
		o.bytes -= m.charge()
		q.bytes -= m.charge()
	}
	if len(o.mails) == 0 && !o.sending {
		delete(q.owners, m.Owner)
	}
}

// trim removes and returns the mail for which there is no room.
func (q *queue) trim() (dropped []*mail) {
	for q.bytes > maxBytes {
		largest := &owner{}
		for _, o := range q.owners {
			if o.bytes > largest.bytes {
				largest = o
			}
		}
		dropped = append(dropped, largest.mails[0])
		q.remove(largest.mails[0])
	}
	return dropped
}

// take returns the oldest due mail of the owner who has waited longest, or nil. The caller must settle it.
func (q *queue) take(now time.Time) *mail {
	var next *mail
	for _, o := range q.owners {
		if o.sending || next != nil && !o.served.Before(q.owners[next.Owner].served) {
			continue
		}
		if i := slices.IndexFunc(o.mails, func(m *mail) bool { return !m.due.After(now) }); i >= 0 {
			next = o.mails[i]
		}
	}
	if next != nil {
		q.owners[next.Owner].sending = true
		q.owners[next.Owner].served = now
	}
	return next
}

// settle notes how a try went, and reports whether the mail is to be tried again.
func (q *queue) settle(m *mail, failed *failure, now time.Time) (kept bool) {
	o := q.owners[m.Owner]
	o.sending = false
	if failed != nil && now.Sub(m.Queued) < maxAge && slices.Contains(o.mails, m) {
		m.failure = failed
		m.pause = min(max(firstPause, 2*m.pause), maxPause)
		m.due = now.Add(m.pause)
		return true
	}
	q.remove(m)
	if failed == nil && m.failure != nil {
		q.hurry() // What kept this one has probably kept the others.
	}
	return false
}

func (q *queue) hurry() {
	for _, o := range q.owners {
		for _, m := range o.mails {
			m.due = time.Time{}
		}
	}
}

// failing counts the mail whose last try failed, and gives one of the reasons, always the same.
func (q *queue) failing() (count int, why string) {
	for _, o := range q.owners {
		for _, m := range o.mails {
			if m.failure != nil {
				count++
				why = max(why, m.failure.public)
			}
		}
	}
	return count, why
}
