package node

import (
	"context"

	"skerry/bus"
)

// ErrWrongSecret is Probe's error for a node of another cluster.
var ErrWrongSecret = bus.ErrWrongSecret

// Probe reports whether a daemon with this secret answers at HOST:PORT.
func Probe(ctx context.Context, secret []byte, addr string) error {
	return bus.Probe(ctx, secret, addr)
}
