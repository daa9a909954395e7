package web

// This file lets many open pages share one reading.

import (
	"context"
	"sync"
	"time"

	"skerry/internal/wire"
	"skerry/node/api"
)

const (
	// A reading is shared for costFactor times as long as it took, up to maxShareTime. One that is cheap is thus always
	// fresh. The factor also bounds the memory, at that many readings for each request that is answered at once.
	costFactor   = 10
	maxShareTime = 5 * time.Second
	// readingTimeout bounds a reading, which goes on if the visitor who began it leaves.
	readingTimeout = 10 * time.Second
)

// readings has those that are under way or recent, by a key that says what was asked. It is safe for concurrent use.
type readings struct {
	mu    sync.Mutex
	byKey map[string]func() (any, error)
}

// share returns what read returned or will return for this key. Others get it too, so nobody may change it.
// An error is shared only with those who were already waiting.
func share[R any](ctx context.Context, all *readings, key string, read func(context.Context) (R, error)) (R, error) {
	all.mu.Lock()
	reading := all.byKey[key]
	if reading == nil {
		reading = sync.OnceValues(func() (any, error) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readingTimeout)
			defer cancel()
			began := time.Now()
			result, err := read(ctx)
			if err != nil {
				all.forget(key)
			} else {
				time.AfterFunc(min(costFactor*time.Since(began), maxShareTime), func() { all.forget(key) })
			}
			return result, err
		})
		all.byKey[key] = reading
	}
	all.mu.Unlock()
	result, err := reading()
	return result.(R), err
}

func (all *readings) forget(key string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byKey, key)
}

// ask makes a call as a visitor, and shares its reply.
func ask[Q, R any](ctx context.Context, s *source, call api.Call[Q, R], request Q) (R, error) {
	key := string(call) + " " + string(wire.Marshal(request))
	return share(ctx, &s.readings, key, func(ctx context.Context) (R, error) { return call.Do(ctx, s.client, request) })
}
