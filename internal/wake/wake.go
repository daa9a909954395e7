// Package wake has the three ways in which skerry's loops wait, and tell each other to look again.
package wake

import (
	"context"
	"time"
)

// Nudge leaves a token in a channel of one, unless it has one. Nudges that nobody has taken merge.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// After waits for that long, and reports whether the context is still live.
func After(ctx context.Context, d time.Duration) bool { return On(ctx, nil, d) }

// On is After, cut short by news.
func On(ctx context.Context, news <-chan struct{}, limit time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-news:
	case <-time.After(limit):
	}
	return ctx.Err() == nil
}
