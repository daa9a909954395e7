package config

// This file reads the table [web].

import (
	"fmt"
	"net"
	"slices"
	"strings"
)

// Web is what a node serves over HTTP.
type Web struct {
	// Listen is the address of the page. If it is empty, nothing is served.
	Listen string
	// Hosts lists further host names under which the page is served.
	Hosts []string
	// SignIn lets users act through the page and the REST routes.
	SignIn bool
	// Private shows visitors nothing. It is `public = false`.
	Private bool
	// TLSCert and TLSKey are both paths of PEM files, or both empty.
	TLSCert string
	TLSKey  string
	// AllowPlainHTTP takes tokens without TLS from other machines too.
	AllowPlainHTTP bool
}

func readWeb(t *table) Web {
	web := Web{
		Listen:         valueOr(readValue(t, "listen", parseListenAddress), ""),
		Hosts:          t.words("hosts", parseWebHosts),
		SignIn:         valueOr(t.boolean("sign_in"), false),
		Private:        !valueOr(t.boolean("public"), true),
		TLSCert:        valueOr(t.absolutePath("tls_cert"), ""),
		TLSKey:         valueOr(t.absolutePath("tls_key"), ""),
		AllowPlainHTTP: valueOr(t.boolean("allow_plain_http"), false),
	}
	if t.has("tls_cert") && !t.has("tls_key") {
		t.fail("tls_cert", "a certificate needs its key; add tls_key")
	}
	if t.has("tls_key") && !t.has("tls_cert") {
		t.fail("tls_key", "a key needs its certificate; add tls_cert")
	}
	return web
}

// differingKeys names the keys whose values differ, in sorted order.
func (w *Web) differingKeys(other *Web) []string {
	var keys []string
	for key, isEqual := range map[string]bool{
		"web.listen":           w.Listen == other.Listen,
		"web.hosts":            slices.Equal(w.Hosts, other.Hosts),
		"web.sign_in":          w.SignIn == other.SignIn,
		"web.public":           w.Private == other.Private,
		"web.tls_cert":         w.TLSCert == other.TLSCert,
		"web.tls_key":          w.TLSKey == other.TLSKey,
		"web.allow_plain_http": w.AllowPlainHTTP == other.AllowPlainHTTP,
	} {
		if !isEqual {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func parseListenAddress(text string) (string, error) {
	_, port, err := net.SplitHostPort(text)
	if err != nil || !isPort(port) {
		return "", fmt.Errorf("%q is not an address; write one like 127.0.0.1:7681", text)
	}
	return text, nil
}

// parseWebHosts is parseHosts with a clear refusal of URLs and wildcards.
func parseWebHosts(hostList string) ([]string, error) {
	if strings.ContainsAny(hostList, "/*") {
		return nil, fmt.Errorf("%q is not a host; write each name in full, as in status.lab.example", hostList)
	}
	return parseHosts(hostList)
}
