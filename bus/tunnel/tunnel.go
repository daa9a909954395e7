// Package tunnel is TLS between two ends that hold the same secret.
//
// Both ends derive one Ed25519 key from the secret. Each presents it and accepts no other, so there is no certificate
// authority, no expiry and no name to check. A [Conn] also gathers the records of a bulk transfer into few system
// calls (batch.go).
package tunnel

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
)

const (
	// alpn names this version of the handshake.
	alpn = "skerry/1"
	// maxALPNLength is the longest protocol name that TLS allows.
	maxALPNLength = 255
)

// ErrWrongSecret means that the other end could not prove the secret.
var ErrWrongSecret = errors.New("it has a different secret")

// Key is the TLS identity that a secret stands for, which both ends present and demand.
type Key struct{ config *tls.Config }

// NewKey derives the key from a secret.
func NewKey(secret []byte) (*Key, error) {
	seed, err := hkdf.Key(sha256.New, secret, nil, "skerry tls", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	// A server shows its certificate to anyone, so the certificate says nothing about it.
	blank := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{alpn},
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// VerifyConnection pins the key in place of checking a chain, so no clock matters.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return ErrWrongSecret
			}
			return nil
		},
	}
	return &Key{config: config}, nil
}

// Padded returns the same identity with a first message of at least size bytes, for testing a network.
// The padding is a list of protocol names that no server chooses.
func (k *Key) Padded(size int) *Key {
	name := strings.Repeat("-", maxALPNLength)
	padding := slices.Repeat([]string{name}, size/maxALPNLength+1)
	config := k.config.Clone()
	config.NextProtos = slices.Concat(config.NextProtos, padding)
	return &Key{config: config}
}

// Conn is one end of a tunnel. Its first read or write makes the handshake.
type Conn struct {
	*tls.Conn
	socket *batcher

	// Read and WriteAll make several calls of the tls.Conn, and these keep other callers from coming between them.
	readMu, writeMu sync.Mutex
}

// Client takes over the socket of the end that dialed.
func (k *Key) Client(socket net.Conn) *Conn {
	b := &batcher{Conn: socket}
	return &Conn{Conn: tls.Client(b, k.config), socket: b}
}

// Server takes over the socket of the end that accepted.
func (k *Key) Server(socket net.Conn) *Conn {
	b := &batcher{Conn: socket}
	return &Conn{Conn: tls.Server(b, k.config), socket: b}
}

// Close never blocks. It skips TLS's close_notify, which would wait for a frozen peer.
func (c *Conn) Close() error { return c.socket.Close() }
