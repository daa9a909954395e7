package bus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"skerry/internal/wire"
)

// Dial opens a stream, and fails unless the node that answers has the peer's id. With no id it takes whichever node
// is at the address. The context bounds only the opening.
func (b *Bus) Dial(ctx context.Context, to Peer, protocol string) (net.Conn, error) {
	conn, err := b.dial(ctx, to, dialOptions{protocol: protocol})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Call opens a stream, sends one request and reads one reply of at most limit bytes. It gives up when ctx ends.
func (b *Bus) Call(ctx context.Context, to Peer, protocol string, request any, limit int, reply any) error {
	return b.call(ctx, to, dialOptions{protocol: protocol}, request, limit, reply)
}

// CallAnyCluster is Call for a node that has the secret but may belong to another cluster.
func (b *Bus) CallAnyCluster(ctx context.Context, to Peer, protocol string, request any, limit int, reply any) error {
	return b.call(ctx, to, dialOptions{protocol: protocol, anyCluster: true}, request, limit, reply)
}

func (b *Bus) call(ctx context.Context, to Peer, options dialOptions, request any, limit int, reply any) error {
	conn, err := b.dial(ctx, to, options)
	if err != nil {
		return err
	}
	defer conn.Close()
	return wire.Exchange(ctx, conn, request, limit, reply)
}

// dialOptions says what kind of stream to open.
type dialOptions struct {
	protocol   string
	pooled     bool // The stream is a pooledStream.
	anyCluster bool // The dialer leaves its cluster out of its hello, as a node does that has none.
}

// dial makes a new connection and its handshake.
func (b *Bus) dial(ctx context.Context, to Peer, options dialOptions) (*stream, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := b.connect(ctx, to)
	if err != nil {
		return nil, err
	}
	if err := b.clientHandshake(ctx, conn, to, options); err != nil {
		return nil, err
	}
	return conn, nil
}

// connect returns a connection on which nothing has been sent yet.
func (b *Bus) connect(ctx context.Context, to Peer) (*stream, error) {
	if to.ID == b.id {
		near, far, err := socketPair()
		if err != nil {
			return nil, err
		}
		go b.serveStream(b.newStream(far))
		return b.newStream(near), nil
	}
	if b.key == nil {
		return nil, fmt.Errorf("cannot reach %s from a cluster of one", to.Name)
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	return b.newStream(b.key.Client(socket)), nil
}

// socketPair makes a connection within the process. Unlike net.Pipe it has a buffer, as a TCP connection does.
func socketPair() (near, far net.Conn, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	// net.FileConn makes its own copy of a descriptor.
	nearFile := os.NewFile(uintptr(fds[0]), "bus")
	defer nearFile.Close()
	farFile := os.NewFile(uintptr(fds[1]), "bus")
	defer farFile.Close()

	near, err = net.FileConn(nearFile)
	if err != nil {
		return nil, nil, err
	}
	far, err = net.FileConn(farFile)
	if err != nil {
		return nil, nil, errors.Join(err, near.Close())
	}
	return near, far, nil
}
