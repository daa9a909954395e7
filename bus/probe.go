package bus

import (
	"context"
	"errors"
	"net"
	"syscall"

	"skerry/bus/tunnel"
)

const (
	smallSegment = 400      // Any link carries packets of this size.
	largeMessage = 32 << 10 // It fills several packets, also where those are jumbo frames.
)

// ErrLargePacketsLost means that a node answers small packets, and not those of the size that TCP would use.
var ErrLargePacketsLost = errors.New("large packets are lost on the way")

// Probe reports whether a node with this secret answers at the address. It joins nothing.
// The context must have a deadline, since lost packets show only as silence.
func Probe(ctx context.Context, secret []byte, addr string) error {
	key, err := tunnel.NewKey(secret)
	if err != nil {
		return err
	}
	if err := shakeHands(ctx, key, &net.Dialer{Control: limitSegments}, addr); err != nil {
		return err
	}
	err = shakeHands(ctx, key.Padded(largeMessage), &net.Dialer{}, addr)
	// The other end hangs up when it has waited long enough, which may come before the deadline.
	if err != nil && !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, context.Canceled) {
		return ErrLargePacketsLost
	}
	return err
}

// limitSegments keeps the packets of both directions small.
func limitSegments(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		// Without it, the probe is only less exact.
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, smallSegment)
	})
}

func shakeHands(ctx context.Context, key *tunnel.Key, dialer *net.Dialer, addr string) error {
	socket, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer socket.Close()
	return key.Client(socket).HandshakeContext(ctx)
}
