package notify

import (
	"slices"
	"time"
)

const (
	// maxBytes bounds the mail that waits. Past it, the owner who has the most loses their oldest.
	maxBytes = 32 << 20
	// minMailSize is what even the shortest mail counts for, as its file takes a block. So maxBytes bounds the number
	// of mails too.
	minMailSize = 4 << 10
	// The pause after a failure doubles from firstPause up to maxPause.
	firstPause = 2 * time.Second
	maxPause   = 15 * time.Minute
	// maxAge is when a mail that keeps failing is given up, as mail servers do.
	maxAge = 5 * 24 * time.Hour
)

// mail is a message that waits, with the state of its tries.
type mail struct {
	message
	path        string   // It names the message's file.
	lastFailure *failure // It is nil until a try has failed.
	pause       time.Duration
	due         time.Time // It is zero for a mail that may go at once.
}

func (m *mail) size() int { return max(minMailSize, len(m.Text)) }

// ownerQueue is the mail about one user's jobs.
type ownerQueue struct {
	mails      []*mail // The oldest comes first.
	bytes      int
	sending    bool // A try of one of the mails is under way.
	lastServed time.Time
}

// queue decides which mail goes next. Owners take turns, with one mail at a time each. It does no I/O.
type queue struct {
	owners map[uint32]*ownerQueue
	bytes  int
}

func newQueue() queue { return queue{owners: map[uint32]*ownerQueue{}} }

func (q *queue) add(m *mail) {
	owner := q.owners[m.Owner]
	if owner == nil {
		owner = &ownerQueue{}
		q.owners[m.Owner] = owner
	}
	owner.mails = append(owner.mails, m)
	owner.bytes += m.size()
	q.bytes += m.size()
}

// remove also accepts a mail that trim removed while its try was under way.
func (q *queue) remove(m *mail) {
	owner := q.owners[m.Owner]
	if i := slices.Index(owner.mails, m); i >= 0 {
		owner.mails = slices.Delete(owner.mails, i, i+1)
		owner.bytes -= m.size()
		q.bytes -= m.size()
	}
	if len(owner.mails) == 0 && !owner.sending {
		delete(q.owners, m.Owner)
	}
}

// trim removes and returns the mail for which there is no room.
func (q *queue) trim() (dropped []*mail) {
	for q.bytes > maxBytes {
		oldest := q.largestOwner().mails[0]
		dropped = append(dropped, oldest)
		q.remove(oldest)
	}
	return dropped
}

func (q *queue) largestOwner() *ownerQueue {
	var largest *ownerQueue
	for _, owner := range q.owners {
		if largest == nil || owner.bytes > largest.bytes {
			largest = owner
		}
	}
	return largest
}

// take returns the oldest due mail of the owner who has waited longest, or nil. The caller must call finishTry.
func (q *queue) take(now time.Time) *mail {
	var next *mail
	var nextOwner *ownerQueue
	for _, owner := range q.owners {
		hasWaitedLonger := nextOwner == nil || owner.lastServed.Before(nextOwner.lastServed)
		if owner.sending || !hasWaitedLonger {
			continue
		}
		if m := owner.oldestDue(now); m != nil {
			next = m
			nextOwner = owner
		}
	}
	if next != nil {
		nextOwner.sending = true
		nextOwner.lastServed = now
	}
	return next
}

func (o *ownerQueue) oldestDue(now time.Time) *mail {
	for _, m := range o.mails {
		if !m.due.After(now) {
			return m
		}
	}
	return nil
}

// finishTry notes how a try went, and reports whether the mail stays to be tried again.
func (q *queue) finishTry(m *mail, failed *failure, now time.Time) (kept bool) {
	owner := q.owners[m.Owner]
	owner.sending = false
	if failed == nil {
		q.remove(m)
		if m.lastFailure != nil {
			q.endPauses() // What held this mail up has probably held up the others, and is now mended.
		}
		return false
	}
	wasTrimmed := !slices.Contains(owner.mails, m)
	if wasTrimmed || now.Sub(m.Queued) >= maxAge {
		q.remove(m)
		return false
	}
	m.lastFailure = failed
	m.pause = min(max(firstPause, 2*m.pause), maxPause)
	m.due = now.Add(m.pause)
	return true
}

// endPauses makes every mail due.
func (q *queue) endPauses() {
	for _, owner := range q.owners {
		for _, m := range owner.mails {
			m.due = time.Time{}
		}
	}
}

// failing counts the mails whose last try failed, and says why one of them did. It picks the last reason in
// alphabetical order, so that the answer does not change with the order of the map.
func (q *queue) failing() (count int, why string) {
	for _, owner := range q.owners {
		for _, m := range owner.mails {
			if m.lastFailure != nil {
				count++
				why = max(why, m.lastFailure.public)
			}
		}
	}
	return count, why
}
