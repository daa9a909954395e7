package config

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"skerry/topology"
)

// Local is what a daemon takes from its own copy of the file.
type Local struct {
	Secret    []byte   // Nil in a cluster of one.
	Peers     []string // Each is HOST or HOST:PORT.
	Port      int
	Network   string // A CIDR that picks the interface; empty lets the node choose.
	WebListen string
	WebHosts  []string // More names under which the page is served.
}

func readLocal(top *table) Local {
	web := top.sub("web")
	return Local{
		Secret: or(parsed(top, "secret", decodeSecret), nil),
		Peers:  top.words("peers", peerAddresses),
		Port:   or(parsed(top, "port", between(1, 65535)), DefaultPort),
		Network: or(parsed(top, "network", func(s string) (string, error) {
			if _, err := netip.ParsePrefix(s); err != nil {
				return "", fmt.Errorf("%q is not a network; write one like 10.1.0.0/16", s)
			}
			return s, nil
		}), ""),
		WebListen: or(parsed(web, "listen", func(s string) (string, error) {
			if _, port, err := net.SplitHostPort(s); err != nil || !isPort(port) {
				return "", fmt.Errorf("%q is not an address; write one like 127.0.0.1:7681", s)
			}
			return s, nil
		}), ""),
		WebHosts: web.words("hosts", webHosts),
	}
}

func webHosts(list string) ([]string, error) {
	if strings.ContainsAny(list, "/*") {
		return nil, fmt.Errorf("%q is not a host; write each name in full, as in status.lab.example", list)
	}
	return peerAddresses(list)
}

func isPort(text string) bool {
	_, err := between(1, 65535)(text)
	return err == nil
}

func peerAddresses(list string) ([]string, error) {
	if _, err := netip.ParseAddrPort(list); err == nil { // Its brackets may be those of IPv6.
		return []string{list}, nil
	}
	peers, err := topology.Expand(list)
	for _, peer := range peers {
		if host, port, _ := net.SplitHostPort(peer); strings.Count(peer, ":") == 1 && (host == "" || !isPort(port)) {
			return nil, fmt.Errorf("%q is neither HOST nor HOST:PORT", peer)
		}
	}
	return peers, err
}

// secretSize is the length of the cluster's secret, in bytes.
const secretSize = 32

// NewSecret makes a secret, as a file gives it.
func NewSecret() string {
	secret := make([]byte, secretSize)
	_, _ = rand.Read(secret) // It never fails.
	return base64.StdEncoding.EncodeToString(secret)
}

func decodeSecret(text string) ([]byte, error) {
	secret, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(secret) != secretSize {
		return nil, fmt.Errorf("a secret is %d random bytes in base64; make one with `skerry init`, or `head -c %[1]d /dev/urandom | base64`", secretSize)
	}
	return secret, nil
}
