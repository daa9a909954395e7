package bus

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"time"

	"skerry/job/wire"
)

const (
	// alpn names this version of the handshake.
	alpn = "skerry/1"

	handshakeTimeout = 5 * time.Second
	maxHello         = 4 << 10
)

// The reasons for which Dial refuses the node that answered.
var (
	ErrWrongSecret  = errors.New("it has a different secret")
	ErrOtherCluster = errors.New("it belongs to a different cluster")
	ErrWrongPeer    = errors.New("another node has that address now")
)

// deriveKeys turns the secret into one TLS identity, which every node presents
// and demands. A server shows its certificate to anyone, so the certificate
// says nothing: nodes introduce themselves once both have proved the key.
func deriveKeys(secret []byte) (config *tls.Config, packetKey []byte, err error) {
	seed, err := hkdf.Key(sha256.New, secret, nil, "skerry tls", ed25519.SeedSize)
	if err != nil {
		return nil, nil, err
	}
	if packetKey, err = hkdf.Key(sha256.New, secret, nil, "skerry gossip", 32); err != nil {
		return nil, nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	blank := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	if err != nil {
		return nil, nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{alpn},
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// The key is pinned below in place of a chain, so no clock matters.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrWrongSecret
			}
			return nil
		},
	}, packetKey, nil
}

// hello is the first frame in each direction.
type hello struct {
	From     Peer   `json:"from"`
	Cluster  string `json:"cluster,omitempty"`
	To       string `json:"to,omitempty"`       // The id that the dialer wants.
	Protocol string `json:"protocol,omitempty"` // Echoed if it is served.
	Brief    bool   `json:"brief,omitempty"`
}

// check is why a stream must not open, or nil. Both ends decide by it.
func check(call, reply hello) error {
	switch {
	case call.To != "" && call.To != reply.From.ID:
		return ErrWrongPeer
	case call.Cluster != "" && reply.Cluster != "" && call.Cluster != reply.Cluster:
		return ErrOtherCluster
	case reply.Protocol == "":
		return fmt.Errorf("it does not serve %q", call.Protocol)
	}
	return nil
}

func (b *Bus) greet(conn *Conn, to Peer, call hello) error {
	b.mu.Lock()
	call.From, call.Cluster = b.self, b.cluster
	b.mu.Unlock()
	var reply hello
	err := wire.Write(conn, call)
	if err == nil {
		err = wire.Read(conn, maxHello, &reply)
	}
	if err == nil {
		err = check(call, reply)
	}
	if err != nil {
		return fmt.Errorf("cannot talk to %s: %w", to.Addr, err)
	}
	conn.peer = reply.From
	return nil
}

func (b *Bus) answer(conn *Conn) {
	handler, err := b.admit(conn)
	b.strangers.remove(conn)
	if err != nil {
		_ = conn.Close() // The dialer has the reason, and a stranger's knock is not worth a log line.
		return
	}
	handler(conn, conn.peer)
}

func (b *Bus) admit(conn *Conn) (func(net.Conn, Peer), error) {
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, err
	}
	var call hello
	if err := wire.Read(conn, maxHello, &call); err != nil {
		return nil, err
	}
	b.mu.Lock()
	reply := hello{From: b.self, Cluster: b.cluster}
	handler := b.handlers[call.Protocol]
	b.mu.Unlock()
	if handler != nil {
		reply.Protocol = call.Protocol
	}
	if conn.peer = call.From; handler != nil && call.Brief {
		serve := handler
		handler = func(_ net.Conn, from Peer) { serve(&brief{conn: conn, parted: b.answer}, from) }
	}
	return handler, errors.Join(wire.Write(conn, reply), check(call, reply), conn.SetDeadline(time.Time{}))
}
