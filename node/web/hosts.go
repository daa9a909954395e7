package web

// This file guards against DNS rebinding. Any site can point a name of its own at this server's address, and a
// visitor's browser would then let that site read the answers. Such a request still carries that name as its Host.

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// onlyForOwnHosts refuses a request whose Host is neither this server's address, nor loopback, nor one of the names.
func onlyForOwnHosts(names func() []string, next http.Handler) http.Handler {
	const refusal = "%.100q is not a name of this cluster; if it should be, " +
		"add it to hosts under [web] in the config file, and restart skerry on this node"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isForOwnHost(r, names) {
			http.Error(w, fmt.Sprintf(refusal, canonicalHost(r.Host)), http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isForOwnHost(r *http.Request, names func() []string) bool {
	host := canonicalHost(r.Host)
	if host == "" {
		return true // Only a client that is no browser sends no name at all.
	}
	if isLoopback(host) {
		return true
	}
	isHost := func(name string) bool { return canonicalHost(name) == host }
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok && isHost(local.String()) {
		return true
	}
	return slices.ContainsFunc(names(), isHost)
}

// canonicalHost drops the port, and whatever else may differ between two spellings of one name or address.
func canonicalHost(text string) string {
	if host, _, err := net.SplitHostPort(text); err == nil {
		text = host
	}
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return address.Unmap().WithZone("").String()
	}
	return strings.TrimSuffix(strings.ToLower(text), ".")
}

func isLoopback(host string) bool {
	if host == "localhost" {
		return true
	}
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}
