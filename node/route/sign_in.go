package route

// This file makes the links that sign users in to the web page, and exchanges them for sessions.

import (
	"context"

	"skerry/node/api"
	"skerry/node/forward"
	"skerry/node/protocol"
	"skerry/node/socket"
	"skerry/node/token"
)

// signInLink serves api.SignInLink.
func (r *Router) signInLink(ctx context.Context, call *socket.Call) (api.Link, error) {
	claims, err := r.claimsFor(call, "")
	if err != nil {
		return api.Link{}, err
	}
	claims.ID, err = forward.Ask(ctx, r.Leader, call.Call, protocol.ExpectLink, api.None{})
	if err != nil {
		return api.Link{}, err
	}
	now := r.Tokens.Now()
	claims.Purpose = token.Link
	claims.Expires = now.Add(api.LinkLifetime)
	text, err := r.Tokens.Key.Sign(claims, now)
	if err != nil {
		return api.Link{}, err
	}
	return api.Link{
		Token:          text,
		User:           claims.User,
		Node:           r.Node,
		Listen:         r.Web.Listen,
		Hosts:          r.Web.Hosts,
		SignIn:         r.Web.SignIn,
		TLS:            r.Web.TLSCert != "",
		AllowPlainHTTP: r.Web.AllowPlainHTTP,
	}, nil
}

// signIn serves api.SignIn.
func (r *Router) signIn(ctx context.Context, call *socket.Call) (string, error) {
	if call.Bearer == nil || call.Bearer.Purpose != token.Link {
		return "", api.Errorf(api.BadToken, "only a link signs you in; get one with `skerry web`")
	}
	if _, err := forward.Ask(ctx, r.Leader, call.Call, protocol.UseLink, call.Bearer.ID); err != nil {
		return "", err
	}
	now := r.Tokens.Now()
	session := token.Claims{
		Purpose: token.Session,
		User:    call.Bearer.User,
		UID:     call.Bearer.UID,
		Expires: now.Add(api.SessionLifetime),
	}
	return r.Tokens.Key.Sign(session, now)
}
