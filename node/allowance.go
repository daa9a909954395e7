package node

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"
)

// Each user has their own allowance, so that one cannot starve another.
const (
	// maxConnections has room for an srun on thousands of nodes, or thousands of sruns.
	maxConnections = 8192
	// maxActive is the calls of one user that are being read or answered at once. Others queue behind them.
	maxActive = 16
	// maxHeld is the bytes of one user's unanswered requests.
	maxHeld = 512 << 20
	// A request over largeRequest is slow for the leader to decode, so a user has one under way at a time.
	largeRequest = 1 << 20
	// largeTurn ends the turn of one that is still unanswered, such as a step that waits for room.
	largeTurn = replyTimeout
)

// allowance is one user's share of the daemon.
type allowance struct {
	connections int
	active      chan struct{}
	held, large *semaphore.Weighted
}

type allowances struct {
	maxConnections int

	mu    sync.Mutex
	users map[uint32]*allowance
}

// newAllowances gives no user more than a quarter of the descriptors. A connection may take two.
func newAllowances() *allowances {
	var files syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // It fails only on a bad pointer.
	return &allowances{maxConnections: int(min(maxConnections, files.Cur/8)), users: map[uint32]*allowance{}}
}

func (a *allowances) enter(uid uint32) (*allowance, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.users[uid] == nil {
		a.users[uid] = &allowance{active: make(chan struct{}, maxActive), held: semaphore.NewWeighted(maxHeld), large: semaphore.NewWeighted(1)}
	}
	user := a.users[uid]
	if user.connections >= a.maxConnections {
		return nil, false
	}
	user.connections++
	return user, true
}

func (a *allowances) leave(uid uint32) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.users[uid].connections--
	if a.users[uid].connections == 0 {
		delete(a.users, uid)
	}
}

// hold charges the user for a call's request until it is released.
func (a *allowance) hold(ctx context.Context, c *localCall) (release func(), err error) {
	size := int64(len(c.Body))
	if !a.held.TryAcquire(size) {
		return nil, fmt.Errorf("your waiting commands take %d MiB of the daemon, which is the limit; let some end", maxHeld>>20)
	}
	if size <= largeRequest {
		return func() { a.held.Release(size) }, nil
	}
	c.rest() // The call that it queues behind may be waiting for a small one.
	// It may wait for long behind others, and must not be carried out after its user has given up.
	if err := a.large.Acquire(c.untilHangUp(ctx), 1); err != nil {
		a.held.Release(size)
		return nil, err
	}
	passed := sync.OnceFunc(func() { a.large.Release(1) })
	decoded := time.AfterFunc(largeTurn, passed)
	return func() { decoded.Stop(); passed(); a.held.Release(size) }, nil
}
