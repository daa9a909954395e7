package bus

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"skerry/bus/tunnel"
	"skerry/internal/connset"
)

const (
	// packetKeySize selects AES-256 in memberlist.
	packetKeySize = 32
	// maxBindRetries bounds the search for a port that is free for both TCP and UDP.
	maxBindRetries = 10
)

// Peer identifies a node.
type Peer struct {
	ID   string `json:"id"` // The id is random, and new whenever the node's disk is wiped.
	Name string `json:"name"`
	Addr string `json:"addr"` // The address is HOST:PORT, or empty in a cluster of one.
}

// Config describes the local node.
type Config struct {
	Secret []byte // Without a secret no port is opened, and the node can dial only itself.
	ID     string
	Name   string
	Addr   string // The bus listens at this HOST:PORT. Port 0 picks a free one.
}

// streamHandler serves one stream that another node has opened.
type streamHandler = func(conn net.Conn, from Peer)

// Bus is this node's port. It is safe for concurrent use.
type Bus struct {
	id string

	// These four are nil without a secret.
	key       *tunnel.Key
	listener  net.Listener
	packets   *net.UDPConn
	packetKey []byte

	ctx        context.Context // Close ends it.
	cancel     context.CancelFunc
	acceptLoop sync.WaitGroup

	// Each of these has its own lock.
	conns   connset.Set
	pending pendingHandshakes
	idle    idlePool
	tickets ticketTable

	mu       sync.Mutex // It guards the fields below.
	self     Peer
	cluster  string
	handlers map[string]streamHandler // The key is the protocol.
}

// stream is a connection between two nodes, which the bus closes when it stops.
type stream struct {
	*connset.Conn
	peer Peer // The handshake sets it to the node at the other end.
}

func (b *Bus) newStream(conn net.Conn) *stream { return &stream{Conn: b.conns.Add(conn)} }

// Listen opens the port, for TCP and UDP.
func Listen(config Config) (*Bus, error) {
	b := &Bus{
		id:       config.ID,
		pending:  pendingHandshakes{limit: pendingHandshakeLimit()},
		tickets:  ticketTable{unused: map[ticket]ticketHolder{}, perUser: map[uint32]int{}},
		self:     Peer{ID: config.ID, Name: config.Name},
		handlers: map[string]streamHandler{},
	}
	if len(config.Secret) > 0 {
		if err := b.openPort(config); err != nil {
			return nil, err
		}
	}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	if b.listener != nil {
		b.acceptLoop.Go(b.acceptConns)
	}
	return b, nil
}

func (b *Bus) openPort(config Config) error {
	var err error
	b.key, err = tunnel.NewKey(config.Secret)
	if err != nil {
		return err
	}
	b.packetKey, err = hkdf.Key(sha256.New, config.Secret, nil, "skerry gossip", packetKeySize)
	if err != nil {
		return err
	}
	b.listener, b.packets, err = bind(config.Addr)
	if err != nil {
		return fmt.Errorf("cannot open the cluster's port: %w", err)
	}
	b.self.Addr = b.listener.Addr().String()
	return nil
}

// bind opens the same port for TCP and UDP.
func bind(addr string) (net.Listener, *net.UDPConn, error) {
	_, port, _ := net.SplitHostPort(addr) // net.Listen reports a bad address.
	for retries := 0; ; retries++ {
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			return nil, nil, err
		}
		bound := listener.Addr().(*net.TCPAddr).AddrPort()
		packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(bound))
		if err == nil {
			return listener, packets, nil
		}
		_ = listener.Close()
		// A port that the kernel picked for TCP may be taken for UDP, and then another is worth a try.
		if port != "0" || retries == maxBindRetries {
			return nil, nil, err
		}
	}
}

// Self returns the local node as others know it.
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

// SetCluster makes the bus refuse nodes that have another cluster id. A node that has none yet may talk to anyone who
// holds the secret.
func (b *Bus) SetCluster(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cluster = id
}

// Packets returns the UDP side of the port, and the key with which to encrypt what is sent on it.
// Both are nil without a secret.
func (b *Bus) Packets() (socket *net.UDPConn, key []byte) { return b.packets, b.packetKey }

// Handle has handler called, in a goroutine of its own, for each stream of the protocol. The handler owns the
// connection: it must close it, and may keep it after returning.
func (b *Bus) Handle(protocol string, handler func(conn net.Conn, from Peer)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handlers[protocol] = handler
}

// CloseStreamsAt closes every stream that has an end at an address. It is for an address that its node has lost,
// where TCP would keep the streams waiting for many minutes.
func (b *Bus) CloseStreamsAt(ip netip.Addr) {
	for _, conn := range b.conns.List() {
		if hasIP(conn.LocalAddr(), ip) || hasIP(conn.RemoteAddr(), ip) {
			_ = conn.Close()
		}
	}
}

func hasIP(addr net.Addr, ip netip.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.AddrPort().Addr().Unmap() == ip
}

// Close closes the port and every stream. It does not wait for handlers.
func (b *Bus) Close() {
	b.cancel()
	if b.listener != nil {
		_ = b.listener.Close()
		_ = b.packets.Close()
	}
	b.acceptLoop.Wait()
	b.conns.Close()
}
