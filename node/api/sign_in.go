package api

// This file has the calls by which a user signs in to the web page.

import (
	"time"
)

const (
	// SignInLink replies with what `skerry web` prints.
	SignInLink Call[None, Link] = "sign_in_link"
	// SignIn takes the token of a link as Client.Token, and replies with that of a session. It does so once.
	SignIn Call[None, string] = "sign_in"
)

// These are how long a link can be used, and how long its user is then signed in.
const (
	LinkLifetime    = 10 * time.Minute
	SessionLifetime = 24 * time.Hour
)

// Link is a token that signs a user in, with what the local daemon knows of where to use it.
type Link struct {
	Token string `json:"token"`
	User  string `json:"user"`
	Node  string `json:"node"`
	// The rest are the node's keys under [web].
	Listen         string   `json:"listen,omitzero"`
	Hosts          []string `json:"hosts,omitzero"`
	SignIn         bool     `json:"sign_in,omitzero"`
	TLS            bool     `json:"tls,omitzero"`
	AllowPlainHTTP bool     `json:"allow_plain_http,omitzero"`
}
