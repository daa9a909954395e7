// Package tunnel is TLS between two ends that hold the same secret.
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

// alpn names this version of the handshake.
const alpn = "skerry/1"

// ErrWrongSecret means that the other end could not prove the secret.
var ErrWrongSecret = errors.New("it has a different secret")

// Key is the one TLS identity that a secret stands for, which both ends present and demand.
type Key struct{ config *tls.Config }

// NewKey derives it. A server shows its certificate to anyone, so the certificate says nothing.
func NewKey(secret []byte) (*Key, error) {
	seed, err := hkdf.Key(sha256.New, secret, nil, "skerry tls", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	blank := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	if err != nil {
		return nil, err
	}
	return &Key{&tls.Config{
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
	}}, nil
}

// Conn is one end. Its first read or write makes the handshake.
type Conn struct {
	*tls.Conn
	socket           *batcher
	reading, writing sync.Mutex
}

// Client takes over the socket of the end that dialed.
func (k *Key) Client(socket net.Conn) *Conn {
	b := &batcher{Conn: socket}
	return &Conn{Conn: tls.Client(b, k.config), socket: b}
}

// Padded is the same identity, with a first message of at least that many bytes, for testing a network.
func (k *Key) Padded(size int) *Key {
	const longestName = 255
	config := k.config.Clone()
	padding := slices.Repeat([]string{strings.Repeat("-", longestName)}, size/longestName+1)
	config.NextProtos = slices.Concat(config.NextProtos, padding)
	return &Key{config}
}

// Server takes over the socket of the end that accepted.
func (k *Key) Server(socket net.Conn) *Conn {
	b := &batcher{Conn: socket}
	return &Conn{Conn: tls.Server(b, k.config), socket: b}
}

// Close never blocks. It skips TLS's farewell, which would wait for a frozen peer.
func (c *Conn) Close() error { return c.socket.Close() }
