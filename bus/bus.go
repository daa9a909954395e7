// Package bus carries all traffic between nodes over one port.
//
// A [Bus] gives direct streams, which have flow control and lose nothing. Only
// holders of the cluster's secret can open one, or learn anything about the
// node that listens. A [Hub] is the NATS server inside the leader, and a
// [Client] is a node's connection to it over such a stream. Messages through
// the hub may be dropped, so whoever needs an answer must resend.
package bus

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"skerry/bus/tunnel"
	"skerry/internal/wake"
)

// Peer is one node.
type Peer struct {
	ID   string `json:"id"` // Random, and new whenever the node's disk is wiped.
	Name string `json:"name"`
	Addr string `json:"addr"` // HOST:PORT. Empty in a cluster of one.
}

// Config describes the local node.
type Config struct {
	Secret []byte // Empty means no network: the node can only dial itself.
	ID     string
	Name   string
	Addr   string // HOST:PORT to listen on. Port 0 picks a free one.
}

// Bus is this node's port.
type Bus struct {
	id        string
	key       *tunnel.Key
	packetKey []byte
	streams   net.Listener
	packets   *net.UDPConn
	ctx       context.Context
	stop      context.CancelFunc
	accepting sync.WaitGroup
	strangers *strangers

	mu       sync.Mutex
	self     Peer
	cluster  string
	handlers map[string]func(net.Conn, Peer)
	open     map[*Conn]struct{} // Nil once closed.
	spares   []spare
	tickets  map[[ticketSize]byte]guest
	guests   map[uint32]int // By user.
}

// Listen opens the port, for TCP and UDP.
func Listen(config Config) (*Bus, error) {
	b := &Bus{
		id:        config.ID,
		strangers: newStrangers(),
		self:      Peer{ID: config.ID, Name: config.Name},
		handlers:  map[string]func(net.Conn, Peer){},
		open:      map[*Conn]struct{}{},
		tickets:   map[[ticketSize]byte]guest{},
		guests:    map[uint32]int{},
	}
	if len(config.Secret) > 0 {
		var err error
		b.key, err = tunnel.NewKey(config.Secret)
		if err != nil {
			return nil, err
		}
		b.packetKey, err = hkdf.Key(sha256.New, config.Secret, nil, "skerry gossip", 32)
		if err != nil {
			return nil, err
		}
		b.streams, b.packets, err = bind(config.Addr)
		if err != nil {
			return nil, fmt.Errorf("cannot open the cluster's port: %w", err)
		}
		b.self.Addr = b.streams.Addr().String()
	}
	b.ctx, b.stop = context.WithCancel(context.Background())
	if b.streams != nil {
		b.accepting.Go(b.accept)
	}
	return b, nil
}

func bind(addr string) (net.Listener, *net.UDPConn, error) {
	_, port, _ := net.SplitHostPort(addr) // Listen reports a bad address.
	for attempt := 0; ; attempt++ {
		streams, err := net.Listen("tcp", addr)
		if err != nil {
			return nil, nil, err
		}
		packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(streams.Addr().(*net.TCPAddr).AddrPort()))
		if err == nil {
			return streams, packets, nil
		}
		_ = streams.Close()
		// A port that the kernel picked for TCP may be taken for UDP.
		if port != "0" || attempt == 10 {
			return nil, nil, err
		}
	}
}

// Self is the local node as others know it.
func (b *Bus) Self() Peer {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.self
}

// Advertise sets the address that this node gives to others.
func (b *Bus) Advertise(addr string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.self.Addr = addr
}

// SetCluster makes the bus refuse nodes that have another cluster id. Nodes
// that have none yet may talk to anyone who holds the secret.
func (b *Bus) SetCluster(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cluster = id
}

// Packets is the UDP side of the port, and the key with which to seal what is
// sent on it. Both are nil without a secret.
func (b *Bus) Packets() (socket *net.UDPConn, key []byte) { return b.packets, b.packetKey }

// Handle has handler called, in a goroutine of its own, for each stream of the
// protocol. The handler owns the connection, a [*Conn] unless it is brief: it must close it, and may keep
// it after returning.
func (b *Bus) Handle(protocol string, handler func(conn net.Conn, from Peer)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handlers[protocol] = handler
}

// Dial opens a stream, a [*Conn], and fails unless the node that answers has
// the peer's id. With no id it takes whichever node is at the address. The
// context bounds only the opening.
func (b *Bus) Dial(ctx context.Context, to Peer, protocol string) (net.Conn, error) {
	conn, err := b.dial(ctx, to, hello{To: to.ID, Protocol: protocol})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// DialAnyCluster is Dial for a node that has the secret but may belong to another cluster.
func (b *Bus) DialAnyCluster(ctx context.Context, to Peer, protocol string) (net.Conn, error) {
	conn, err := b.dial(ctx, to, hello{To: to.ID, Protocol: protocol, anyCluster: true})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (b *Bus) dial(ctx context.Context, to Peer, call hello) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, err := b.connect(ctx, to)
	if err != nil {
		return nil, err
	}
	if err := b.introduce(ctx, conn, to, call); err != nil {
		return nil, err
	}
	return conn, nil
}

// introduce closes the connection if it fails.
func (b *Bus) introduce(ctx context.Context, conn *Conn, to Peer, call hello) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	abort := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := b.greet(conn, to, call)
	if !abort() {
		err = fmt.Errorf("no answer from %s: %w", to.Addr, ctx.Err())
	}
	if err != nil {
		_ = conn.Close()
	}
	return err
}

func (b *Bus) connect(ctx context.Context, to Peer) (*Conn, error) {
	if to.ID == b.id {
		near, far, err := socketPair()
		if err != nil {
			return nil, err
		}
		go b.answer(b.track(far))
		return b.track(near), nil
	}
	if b.key == nil {
		return nil, fmt.Errorf("cannot reach %s from a cluster of one", to.Name)
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	return b.track(b.key.Client(socket)), nil
}

// socketPair is a stream within the process. Unlike net.Pipe it buffers and can be half closed.
func socketPair() (near, far net.Conn, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	nearFile := os.NewFile(uintptr(fds[0]), "bus")
	farFile := os.NewFile(uintptr(fds[1]), "bus")
	defer func() { _, _ = nearFile.Close(), farFile.Close() }()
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

func (b *Bus) accept() {
	for {
		socket, err := b.streams.Accept()
		if err == nil {
			conn := b.track(b.key.Server(socket))
			b.strangers.add(conn)
			go b.receive(conn, socket.(*net.TCPConn))
		} else if !wake.After(b.ctx, 50*time.Millisecond) { // Out of descriptors, which may pass.
			return
		}
	}
}

// Close closes the port and every stream.
func (b *Bus) Close() {
	b.stop()
	if b.streams != nil {
		_, _ = b.streams.Close(), b.packets.Close()
	}
	b.accepting.Wait()
	b.mu.Lock()
	open := b.open
	b.open = nil
	b.mu.Unlock()
	for conn := range open {
		_ = conn.Close()
	}
}
