package notify

import (
	"slices"
	"time"
)

const (
	// maxOwnerBytes bounds one owner's waiting mail, and maxBytes everyone's. Past either, new mail is given up.
	maxOwnerBytes = 100 << 20
	maxBytes      = 400 << 20
	// assuredBytes is the room that each owner has even past maxBytes, so that floods cannot crowd out the rest.
	assuredBytes = 4 << 20
	// minMailSize is what even the shortest mail counts for, as its file takes a block. So these bound the number of
	// mails too.
	minMailSize = 4 << 10
	// The pause after a failure doubles from firstPause up to maxPause.
	firstPause = 2 * time.Second
	maxPause   = 15 * time.Minute
	// maxAge is when a mail that keeps failing is given up, as mail servers do.
	maxAge = 5 * 24 * time.Hour
)

// mail is a message that waits, with the state of its tries.
type mail struct {
	message     // Its Text is empty once the file has it.
	size        int
	path        string   // It names the message's file.
	lastFailure *failure // It is nil until a try has failed.
	pause       time.Duration
	due         time.Time // It is zero for a mail that may go at once.
}

func sizeOf(content message) int { return max(minMailSize, len(content.Text)) }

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
	owner.bytes += m.size
	q.bytes += m.size
}

func (q *queue) remove(m *mail) {
	owner := q.owners[m.Owner]
	i := slices.Index(owner.mails, m)
	owner.mails = slices.Delete(owner.mails, i, i+1)
	owner.bytes -= m.size
	q.bytes -= m.size
	if len(owner.mails) == 0 {
		delete(q.owners, m.Owner)
	}
}

func (q *queue) bytesOf(uid uint32) int {
	if owner := q.owners[uid]; owner != nil {
		return owner.bytes
	}
	return 0
}

// hasRoom reports whether an owner may add another mail.
func (q *queue) hasRoom(uid uint32) bool {
	if q.bytes >= maxBytes {
		return q.bytesOf(uid) < assuredBytes
	}
	return q.bytesOf(uid) < maxOwnerBytes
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
	if now.Sub(m.Queued) >= maxAge {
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
