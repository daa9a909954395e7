package sandbox

// This file is the option --web.

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
)

// webAddress checks that the page can listen on an address. In place of the port 0, it picks one that is free.
func webAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil || host == "" || port == "" {
		return "", fmt.Errorf("--web takes HOST:PORT, such as 127.0.0.1:7681, and not %.60q", text)
	}
	listener, err := net.Listen("tcp", text)
	if err != nil {
		return "", fmt.Errorf("--web: %w; name another address, or the port 0 for any that is free", err)
	}
	defer listener.Close()
	bound := netip.MustParseAddrPort(listener.Addr().String())
	if !bound.Addr().IsLoopback() {
		note("other machines can see the page, but tokens are taken only from loopback, as through ssh -L")
	}
	return net.JoinHostPort(host, strconv.Itoa(int(bound.Port()))), nil
}
