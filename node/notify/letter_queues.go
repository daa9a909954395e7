package notify

// This file keeps each owner's letters apart until they are written, and counts those for which there was no room.

import (
	"sync"

	"skerry/node/report"
)

// maxLetters bounds one owner's mail whose text has yet to be written.
const maxLetters = 10_000

// ownerLetters is the letters about one user's jobs.
type ownerLetters struct {
	waiting []letter // The oldest comes first.
	// composing says that a goroutine has claimed the letters.
	composing bool
	// skipped is the mail that was given up, and of which the owner has yet to be told.
	skipped report.SkippedMail
}

// letterQueues has a queue for each owner, so that one's flood neither delays nor displaces another's letters.
// It is safe for concurrent use, and never blocks for long.
type letterQueues struct {
	mu     sync.Mutex
	owners map[uint32]*ownerLetters
}

// ownerOf needs mu.
func (q *letterQueues) ownerOf(l letter) *ownerLetters {
	uid := l.job.User.UID
	if q.owners[uid] == nil {
		q.owners[uid] = &ownerLetters{}
	}
	return q.owners[uid]
}

// add reports whether there was room for the letter.
func (q *letterQueues) add(l letter) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	owner := q.ownerOf(l)
	if len(owner.waiting) >= maxLetters {
		return false
	}
	owner.waiting = append(owner.waiting, l)
	return true
}

// skip counts a letter that is given up, and reports whether it is the first since its owner was last told.
func (q *letterQueues) skip(l letter) (isFirst bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	skipped := &q.ownerOf(l).skipped
	skipped.Add(l.job, l.cluster)
	return skipped.Count == 1
}

// claim returns the owners whose letters no goroutine is writing. The caller must call next until it finds none.
func (q *letterQueues) claim() (uids []uint32) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for uid, owner := range q.owners {
		if len(owner.waiting) > 0 && !owner.composing {
			owner.composing = true
			uids = append(uids, uid)
		}
	}
	return uids
}

// next takes a claimed owner's oldest letter. If there is none, it ends the claim.
func (q *letterQueues) next(uid uint32) (l letter, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	owner := q.owners[uid]
	if len(owner.waiting) == 0 {
		owner.composing = false
		if owner.skipped.Count == 0 {
			delete(q.owners, uid)
		}
		return letter{}, false
	}
	l = owner.waiting[0]
	owner.waiting[0] = letter{} // Otherwise the array would keep the job alive.
	owner.waiting = owner.waiting[1:]
	return l, true
}

// takeSkipped returns and forgets what was given up of the owners who have no letters left and for whom isDue holds.
func (q *letterQueues) takeSkipped(isDue func(uid uint32) bool) (all []report.SkippedMail) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for uid, owner := range q.owners {
		if !owner.composing && len(owner.waiting) == 0 && isDue(uid) {
			all = append(all, owner.skipped)
			delete(q.owners, uid)
		}
	}
	return all
}
