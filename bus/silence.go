package bus

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"skerry/internal/wake"
)

const (
	// maxSilentIntervals is after how many intervals in a row with no sign of life a client gives up on its hub.
	maxSilentIntervals = 2
	// bulkPiece is how much of a large message must leave to count as a sign of life. Small writes prove nothing, since
	// the kernel takes thousands of them for a hub that is dead.
	bulkPiece = 64 << 10
)

// watchedStream is a client's stream to its hub, which notes every sign of life. NATS would go by the answers to its
// pings alone, and on a slow link those wait behind large messages.
type watchedStream struct {
	net.Conn
	alive atomic.Bool // There has been a sign of life since awaitSilence last looked.
}

func (s *watchedStream) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		s.alive.Store(true)
	}
	return n, err
}

func (s *watchedStream) Write(p []byte) (int, error) {
	written := 0
	for piece := range slices.Chunk(p, bulkPiece) {
		n, err := s.Conn.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
		if n == bulkPiece {
			s.alive.Store(true)
		}
	}
	return written, nil
}

// awaitSilence returns when the hub has gone silent, or ctx ends. It counts intervals and reads no clock, so that a
// node that was itself frozen does not blame the hub.
func (s *watchedStream) awaitSilence(ctx context.Context, interval time.Duration) {
	silent := 0
	for silent < maxSilentIntervals && wake.After(ctx, interval) {
		silent++
		if s.alive.Swap(false) {
			silent = 0
		}
	}
}
