package node

import (
	"context"

	"skerry/bus"
)

// The errors of Probe that have remedies of their own.
var (
	ErrWrongSecret      = bus.ErrWrongSecret
	ErrLargePacketsLost = bus.ErrLargePacketsLost
)

// Probe reports whether a daemon with this secret answers at HOST:PORT.
func Probe(ctx context.Context, secret []byte, addr string) error {
	return bus.Probe(ctx, secret, addr)
}
