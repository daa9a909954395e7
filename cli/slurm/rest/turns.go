package rest

import (
	"context"
	"sync"

	"skerry/node/api"
)

const (
	// maxActive bounds the requests that are being answered, each of which may hold a body or a page of jobs.
	maxActive = 32
	// maxActivePerUser is the part of those that one user can have, and so hold up by reading or writing slowly.
	maxActivePerUser = 4
	// maxPerUser bounds a user's active and waiting requests together, since each takes one of the listener's
	// connections.
	maxPerUser = 64
)

// turns decides when a request is answered. A user's requests wait behind their own, before they wait for others'.
type turns struct {
	active chan struct{}

	mu    sync.Mutex
	users map[uint32]*userTurns // It has only the users who have a request.
}

type userTurns struct {
	active   chan struct{}
	requests int // turns.mu guards it.
}

func newTurns() *turns {
	return &turns{active: make(chan struct{}, maxActive), users: map[uint32]*userTurns{}}
}

// run calls answer in the user's turn.
func (t *turns) run(ctx context.Context, uid uint32, answer func() error) error {
	user := t.enter(uid)
	if user == nil {
		return api.Errorf(tooMany, "you have %d requests under way, which is the limit; let some end", maxPerUser)
	}
	defer t.leave(uid, user)
	for _, active := range []chan struct{}{user.active, t.active} {
		select {
		case active <- struct{}{}:
			defer func() { <-active }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return answer()
}

// enter returns nil if the user has too many requests.
func (t *turns) enter(uid uint32) *userTurns {
	t.mu.Lock()
	defer t.mu.Unlock()
	user := t.users[uid]
	if user == nil {
		user = &userTurns{active: make(chan struct{}, maxActivePerUser)}
		t.users[uid] = user
	}
	if user.requests == maxPerUser {
		return nil
	}
	user.requests++
	return user
}

func (t *turns) leave(uid uint32, user *userTurns) {
	t.mu.Lock()
	defer t.mu.Unlock()
	user.requests--
	if user.requests == 0 {
		delete(t.users, uid)
	}
}
