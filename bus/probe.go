package bus

import (
	"context"
	"crypto/tls"
)

// Probe reports whether a node with this secret answers at the address. It joins nothing.
func Probe(ctx context.Context, secret []byte, addr string) error {
	config, _, err := deriveKeys(secret)
	if err != nil {
		return err
	}
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
