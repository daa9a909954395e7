// Package wake is how skerry's loops wait, and how they tell each other to look again.
//
// A wake-up carries no data. The loop that gets one reads the state anew, so several wake-ups may merge into one.
// [Nudge] wakes one loop through its channel, and a [Broadcast] wakes any number.
package wake

import (
	"context"
	"time"
)

// Nudge wakes the loop that receives from c, now or at its next receive. It never blocks.
// The channel must have a buffer of one.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// After sleeps for the duration or until ctx ends, and reports whether ctx is still live.
func After(ctx context.Context, d time.Duration) bool { return On(ctx, nil, d) }

// On waits until it receives from c, the timeout passes or ctx ends. It reports whether ctx is still live.
func On(ctx context.Context, c <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-c:
	case <-time.After(timeout):
	}
	return ctx.Err() == nil
}
