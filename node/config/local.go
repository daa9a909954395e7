package config

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"math"
	"net"
	"net/netip"
	"strings"

	"skerry/topology"
)

// Local is the part of the file that a daemon takes from its own copy as it starts. It is never stored or sent.
type Local struct {
	// Secret is what the cluster's keys are made from. It is nil in a cluster of one.
	Secret []byte
	// Peers lists the nodes to ask for the cluster, each as HOST or HOST:PORT.
	Peers []string
	Port  int
	// Network is a CIDR that picks the interface to use. If it is empty, the node chooses.
	Network string
	Web     Web
}

func readLocal(top *table) Local {
	return Local{
		Secret:  valueOr(readValue(top, "secret", parseSecret), nil),
		Peers:   top.words("peers", parseHosts),
		Port:    valueOr(readValue(top, "port", parsePort), DefaultPort),
		Network: valueOr(readValue(top, "network", parseNetwork), ""),
		Web:     readWeb(top.subtable("web")),
	}
}

func parsePort(text string) (int, error) {
	return parseIntBetween(text, 1, math.MaxUint16)
}

func isPort(text string) bool {
	_, err := parsePort(text)
	return err == nil
}

func parseNetwork(text string) (string, error) {
	if _, err := netip.ParsePrefix(text); err != nil {
		return "", fmt.Errorf("%q is not a network; write one like 10.1.0.0/16", text)
	}
	return text, nil
}

// parseHosts expands a host list whose items are each HOST or HOST:PORT.
func parseHosts(hostList string) ([]string, error) {
	// The brackets of an address such as [::1]:7680 must not be taken for a range of hosts.
	if _, err := netip.ParseAddrPort(hostList); err == nil {
		return []string{hostList}, nil
	}
	hosts, err := topology.Expand(hostList)
	if err != nil {
		return nil, err
	}
	for _, item := range hosts {
		hasPort := strings.Count(item, ":") == 1 // An IPv6 address has more colons.
		if !hasPort {
			continue
		}
		host, port, err := net.SplitHostPort(item)
		if err != nil || host == "" || !isPort(port) {
			return nil, fmt.Errorf("%q is neither HOST nor HOST:PORT", item)
		}
	}
	return hosts, nil
}

// secretSize is the length of the cluster's secret, in bytes.
const secretSize = 32

// NewSecret makes a random secret, in the form in which a file gives it.
func NewSecret() string {
	secret := make([]byte, secretSize)
	_, _ = rand.Read(secret) // It never fails.
	return base64.StdEncoding.EncodeToString(secret)
}

// parseSecret decodes a secret. Its error does not quote the text.
func parseSecret(text string) ([]byte, error) {
	secret, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(secret) != secretSize {
		return nil, fmt.Errorf("a secret is %d random bytes in base64; make one with `skerry init`, "+
			"or `head -c %[1]d /dev/urandom | base64`", secretSize)
	}
	return secret, nil
}
