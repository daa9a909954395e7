package leader

// This file keeps one user's slow reads from holding up another's, and from filling the leader's memory.

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"skerry/node/api"
)

const (
	// gatePlaces is how many slow reads run at a time. A user has at most one of the places.
	gatePlaces = 3
	// maxHubReads is how many slow reads of one user may come over the hub at a time. The others take a stream.
	maxHubReads = 16
	// maxOpenStreams is how many of one user's calls on streams are answered at a time. Each of them holds a view of
	// the queue or a batch of history. Further ones wait, and hold nothing but their connection.
	maxOpenStreams = 8
	// maxStreams bounds one user's calls on streams, open or waiting.
	maxStreams = 2000
	// stalledAfter is how long a reader may leave a page unread before it counts as stopped.
	stalledAfter = 5 * time.Second
)

// gate admits slow reads: long listings, history, explanations, estimates and backups. A read takes a place for one
// page's work at a time. It first queues behind its user's other reads, and only then for a place, so that users
// take turns in rotation. The gate is safe for concurrent use, and never needs the replica's lock.
type gate struct {
	places *semaphore.Weighted

	mu    sync.Mutex
	users map[uint32]*userGate
}

// userGate is one user's part of the gate.
type userGate struct {
	gate *gate
	uid  uint32
	// hubReads and streams count the user's calls. The gate's mu guards them.
	hubReads int
	streams  int

	head        *semaphore.Weighted // The one read that has a place, or queues for one, has acquired it.
	openStreams *semaphore.Weighted
	stalled     atomic.Int32 // It counts the open streams whose readers have stopped.
}

func newGate() *gate {
	return &gate{places: semaphore.NewWeighted(gatePlaces), users: map[uint32]*userGate{}}
}

// join counts a call of a user's, unless they are at the limit for calls that come this way. Then it returns nil.
// Otherwise the caller must call leave in the end.
func (g *gate) join(uid uint32, onStream bool) *userGate {
	g.mu.Lock()
	defer g.mu.Unlock()
	u := g.users[uid]
	if u == nil {
		u = &userGate{
			gate:        g,
			uid:         uid,
			head:        semaphore.NewWeighted(1),
			openStreams: semaphore.NewWeighted(maxOpenStreams),
		}
		g.users[uid] = u
	}
	switch {
	case onStream && u.streams < maxStreams:
		u.streams++
	case !onStream && u.hubReads < maxHubReads:
		u.hubReads++
	default:
		return nil
	}
	return u
}

func (u *userGate) leave(onStream bool) {
	u.gate.mu.Lock()
	defer u.gate.mu.Unlock()
	if onStream {
		u.streams--
	} else {
		u.hubReads--
	}
	if u.streams == 0 && u.hubReads == 0 {
		delete(u.gate.users, u.uid)
	}
}

// allStalled reports whether the user's waiting streams could wait for ever.
func (u *userGate) allStalled() bool { return u.stalled.Load() >= maxOpenStreams }

func tooManyStreams() *api.Error {
	return invalid("you have %d long reads waiting at the leader, which is the limit; "+
		"run fewer of squeue and sacct at once", maxStreams)
}

func tooManyStalled() *api.Error {
	return invalid("you have %d long listings that nobody is reading, which is the limit; "+
		"quit a pager or a stopped squeue or sacct", maxOpenStreams)
}

// place is one read's claim on a place at the gate, which it has only between take and release.
// Only one goroutine may use it.
type place struct {
	ctx   context.Context // It ends when nobody waits for the read any more.
	user  *userGate
	taken bool
}

// take waits for the read's turn. It fails only if the context ends.
func (p *place) take() error {
	if err := p.user.head.Acquire(p.ctx, 1); err != nil {
		return err
	}
	if err := p.user.gate.places.Acquire(p.ctx, 1); err != nil {
		p.user.head.Release(1)
		return err
	}
	p.taken = true
	return nil
}

// release does nothing if the read has no place.
func (p *place) release() {
	if p.taken {
		p.taken = false
		p.user.gate.places.Release(1)
		p.user.head.Release(1)
	}
}

// yield lets every other read that waits have its turn.
func (p *place) yield() error {
	p.release()
	return p.take()
}
