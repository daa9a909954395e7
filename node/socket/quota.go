package socket

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"
)

// These limits apply to each user separately, so that one user cannot starve another.
const (
	// maxConnections has room for an srun on thousands of nodes, or for thousands of sruns.
	maxConnections = 8192
	// maxActiveCalls bounds the calls that are being read or answered at once. Others queue behind them.
	maxActiveCalls = 16
	// maxRequestBytes bounds the total size of the requests that are not yet answered, and the pages not yet read.
	maxRequestBytes = 512 << 20
	// A request of more than largeRequest bytes is slow for the leader to decode, so only one is under way at a time.
	largeRequest = 1 << 20
	// largeRequestTimeout is when the next large request goes ahead although the last is still unanswered. By then
	// the leader has decoded it, and it waits for something else, as a step does for free CPUs.
	largeRequestTimeout = 4 * time.Second
)

// userQuota is what one user has taken of the daemon.
type userQuota struct {
	connections  int                 // It is guarded by quotas.mu.
	activeCalls  chan struct{}       // It holds a token for each active call.
	requestBytes *semaphore.Weighted // It counts the bytes of unanswered requests.
	largeRequest *semaphore.Weighted // The large request that is under way has acquired it.
}

// quotas has a userQuota for each user who is connected.
type quotas struct {
	maxConnections int

	mu    sync.Mutex
	users map[uint32]*userQuota
}

func newQuotas() *quotas {
	// A connection may take two descriptors, so this gives no user more than a quarter of them.
	const descriptorsPerConnection = 8
	var files syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // It fails only on a bad pointer.
	return &quotas{
		maxConnections: int(min(maxConnections, files.Cur/descriptorsPerConnection)),
		users:          map[uint32]*userQuota{},
	}
}

// connect counts one more connection of a user, unless they are at the limit. The caller must then call disconnect.
func (q *quotas) connect(uid uint32) (quota *userQuota, allowed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	quota = q.users[uid]
	if quota == nil {
		quota = &userQuota{
			activeCalls:  make(chan struct{}, maxActiveCalls),
			requestBytes: semaphore.NewWeighted(maxRequestBytes),
			largeRequest: semaphore.NewWeighted(1),
		}
		q.users[uid] = quota
	}
	if quota.connections >= q.maxConnections {
		return nil, false
	}
	quota.connections++
	return quota, true
}

func (q *quotas) disconnect(uid uint32) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.users[uid].connections--
	if q.users[uid].connections == 0 {
		delete(q.users, uid)
	}
}

// takeActiveSlot waits until the user has fewer than maxActiveCalls. Release may be called more than once.
func (q *userQuota) takeActiveSlot(ctx context.Context) (release func(), err error) {
	select {
	case q.activeCalls <- struct{}{}:
		return sync.OnceFunc(func() { <-q.activeCalls }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// chargeBytes counts memory against the quota until release is called.
func (q *userQuota) chargeBytes(size int) (release func(), err error) {
	if !q.requestBytes.TryAcquire(int64(size)) {
		const tooMuch = "your waiting commands take %d MiB of the daemon, which is the limit; let some end"
		return nil, fmt.Errorf(tooMuch, maxRequestBytes>>20)
	}
	return func() { q.requestBytes.Release(int64(size)) }, nil
}

// chargeRequest counts a call's request against the quota until release is called.
// A large request first waits for the user's other large requests.
func (q *userQuota) chargeRequest(ctx context.Context, call *Call) (release func(), err error) {
	releaseBytes, err := q.chargeBytes(len(call.Body))
	if err != nil || len(call.Body) <= largeRequest {
		return releaseBytes, err
	}

	// The call that this one queues behind may itself be waiting for a small call, which needs a slot.
	call.ReleaseSlot()
	// The wait may be long, and the call must not be carried out after its user has given up.
	if err := q.largeRequest.Acquire(call.UntilHangUp(ctx), 1); err != nil {
		releaseBytes()
		return nil, err
	}
	admitNext := sync.OnceFunc(func() { q.largeRequest.Release(1) })
	timer := time.AfterFunc(largeRequestTimeout, admitNext)
	return func() {
		timer.Stop()
		admitNext()
		releaseBytes()
	}, nil
}
