package notify

// This file decides which notice of a queue goes next, and how long one pauses after a failure. It does no I/O.

import (
	"time"

	"skerry/job"
	"skerry/node/state"
)

const (
	// The pause after a failure doubles from firstPause up to maxPause, which also bounds a server's Retry-After.
	firstPause = 2 * time.Second
	maxPause   = 15 * time.Minute
	// A mail that keeps failing is given up after maxMailAge, as mail servers do. News in a chat grows stale sooner.
	maxMailAge = 5 * 24 * time.Hour
	maxPostAge = 24 * time.Hour
)

// pauseKey is what the notices that wait behind a failed one have in common. For posts that is the URL, since a server
// fails or limits all of them alike. For mail it is the job too, since the command may refuse only one message.
type pauseKey struct {
	address string
	job     job.ID
}

// pause is the state of the tries of the first notice with some key.
type pause struct {
	failures int
	length   time.Duration
	until    time.Time
}

// pauses is those of one queue.
type pauses struct {
	posts bool
	byKey map[pauseKey]pause
}

func newPauses(queue state.QueueID) pauses {
	return pauses{posts: queue.Posts, byKey: map[pauseKey]pause{}}
}

func (p pauses) keyOf(notice *state.Notice) pauseKey {
	if p.posts {
		return pauseKey{address: notice.Address}
	}
	return pauseKey{address: notice.Address, job: notice.Run.Job}
}

// next returns the oldest notice that has not failed, or else the one whose pause ended first. So addresses that fail
// slowly cannot keep one that works waiting. If all are pausing, it says for how long.
func (p pauses) next(waiting []*state.Notice, now time.Time) (due *state.Notice, wait time.Duration) {
	var soonest time.Time
	for _, notice := range waiting {
		paused, hasFailed := p.byKey[p.keyOf(notice)]
		if !hasFailed {
			return notice, 0
		}
		if due == nil || paused.until.Before(soonest) {
			due = notice
			soonest = paused.until
		}
	}
	if soonest.After(now) {
		return nil, soonest.Sub(now)
	}
	return due, 0
}

// failed starts a notice's pause, and returns how many tries in a row have failed.
func (p pauses) failed(notice *state.Notice, atLeast time.Duration, now time.Time) (failures int) {
	paused := p.byKey[p.keyOf(notice)]
	paused.failures++
	paused.length = min(max(firstPause, 2*paused.length), maxPause)
	paused.until = now.Add(min(max(paused.length, atLeast), maxPause))
	p.byKey[p.keyOf(notice)] = paused
	return paused.failures
}

// sent forgets a notice's failures. What held a mail up has probably held up the others, and is now mended.
func (p pauses) sent(notice *state.Notice) {
	_, hadFailed := p.byKey[p.keyOf(notice)]
	delete(p.byKey, p.keyOf(notice))
	if hadFailed && !p.posts {
		p.end()
	}
}

// end makes every notice due.
func (p pauses) end() {
	for key, paused := range p.byKey {
		paused.until = time.Time{}
		p.byKey[key] = paused
	}
}

// expire returns the numbers of the notices that are too old to try again, among a failed one and those behind it.
func (p pauses) expire(failed *state.Notice, waiting []*state.Notice, now time.Time) (numbers []uint64) {
	maxAge := maxMailAge
	if p.posts {
		maxAge = maxPostAge
	}
	if now.Sub(failed.At) < maxAge {
		return nil
	}
	key := p.keyOf(failed)
	for _, notice := range waiting {
		if p.keyOf(notice) == key && now.Sub(notice.At) >= maxAge {
			numbers = append(numbers, notice.Number)
		}
	}
	delete(p.byKey, key)
	return numbers
}
