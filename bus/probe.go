package bus

import (
	"context"
	"net"

	"skerry/bus/tunnel"
)

// Probe reports whether a node with this secret answers at the address. It joins nothing.
func Probe(ctx context.Context, secret []byte, addr string) error {
	key, err := tunnel.NewKey(secret)
	if err != nil {
		return err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer socket.Close()
	return key.Client(socket).HandshakeContext(ctx)
}
