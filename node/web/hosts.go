package web

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// onlyForOwnHosts refuses a request for a foreign name. Any site can point a name of its own at this
// address, and a visitor's browser would then let that site read the answers.
func onlyForOwnHosts(names func() []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := bareHost(r.Host)
		isHost := func(name string) bool { return bareHost(name) == host }
		local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
		dialled := local != nil && isHost(local.String())
		// Only a client that is no browser sends no name at all.
		if host == "" || isLoopback(host) || dialled || slices.ContainsFunc(names(), isHost) {
			next.ServeHTTP(w, r)
			return
		}
		const refusal = "%.100q is not a name of this cluster; if it should be, " +
			"add it to hosts under [web] in the config file, and restart skerry on this node"
		http.Error(w, fmt.Sprintf(refusal, host), http.StatusMisdirectedRequest)
	})
}

// bareHost drops the port, and what else may differ between spellings of one host.
func bareHost(text string) string {
	if host, _, err := net.SplitHostPort(text); err == nil {
		text = host
	}
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return address.Unmap().WithZone("").String()
	}
	return strings.TrimSuffix(strings.ToLower(text), ".")
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
