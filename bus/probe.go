package bus

import (
	"context"
	"errors"
	"net"
	"syscall"

	"skerry/bus/tunnel"
)

const (
	// smallSegment is a packet size that any link carries.
	smallSegment = 400
	// largeMessage fills several packets, also where those are jumbo frames.
	largeMessage = 32 << 10
)

// ErrLargePacketsLost means that a node answers small packets, and not those of the size that TCP would use.
var ErrLargePacketsLost = errors.New("large packets are lost on the way")

// Probe checks that a node with this secret answers at the address. It joins nothing. It makes one TLS handshake in
// small packets and one in full ones, which finds a link whose MTU is set wrongly.
// The context must have a deadline, since lost packets show only as silence.
func Probe(ctx context.Context, secret []byte, addr string) error {
	key, err := tunnel.NewKey(secret)
	if err != nil {
		return err
	}
	if err := tryTLS(ctx, key, &net.Dialer{Control: limitSegmentSize}, addr); err != nil {
		return err
	}
	err = tryTLS(ctx, key.Padded(largeMessage), &net.Dialer{}, addr)
	if err == nil || errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, context.Canceled) {
		return err
	}
	// The error need not be a timeout, since the other end may give up first and close the connection.
	return ErrLargePacketsLost
}

// limitSegmentSize keeps the packets of both directions small.
func limitSegmentSize(_, _ string, socket syscall.RawConn) error {
	return socket.Control(func(fd uintptr) {
		// If this fails, the probe is only less exact.
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, smallSegment)
	})
}

func tryTLS(ctx context.Context, key *tunnel.Key, dialer *net.Dialer, addr string) error {
	socket, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer socket.Close()
	return key.Client(socket).HandshakeContext(ctx)
}
