package token

import (
	"errors"
	"net/http"
	"net/netip"
	"strings"
)

// Bearer returns the token of a request's Authorization header. It is empty for another scheme, such as a proxy's.
func Bearer(request *http.Request) string {
	scheme, text, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(text)
}

// Transport is the rule for the connections over which a token may come.
type Transport struct {
	// AllowPlainHTTP is the config file's word that the network is trusted.
	AllowPlainHTTP bool
}

// Check refuses a request that others on the network could have read. It trusts no header, since any can be forged.
func (t Transport) Check(request *http.Request) error {
	peer, _ := netip.ParseAddrPort(request.RemoteAddr) // An address that cannot be read is not loopback.
	if request.TLS != nil || peer.Addr().IsLoopback() || t.AllowPlainHTTP {
		return nil
	}
	return errors.New("tokens are refused over plain HTTP, where others could read them; connect through " +
		"loopback, as with ssh -L, or ask an admin to set tls_cert and tls_key under [web]")
}
