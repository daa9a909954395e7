package route

// This file issues tokens, and turns the token of a call into its user.

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/socket"
	"skerry/node/token"
	"skerry/node/users"
)

// Tokens is how a node issues and checks tokens.
type Tokens struct {
	Key token.Key
	// ForRoot lets root have a token. A token can submit a job, and a job of root's can do anything on its node.
	ForRoot bool
	Now     func() time.Time
}

// issueToken serves api.IssueToken.
func (r *Router) issueToken(call *socket.Call) (string, error) {
	var request api.TokenRequest
	if err := wire.Unmarshal(call.Body, &request); err != nil {
		return "", err
	}
	if request.Lifetime < time.Second || request.Lifetime > token.MaxLifetime {
		const limits = "a token's lifespan must be from 1 to %.0f seconds"
		return "", api.Errorf(api.Invalid, limits, token.MaxLifetime.Seconds())
	}
	claims, err := r.claimsFor(call, request.User)
	if err != nil {
		return "", err
	}
	if request.Admin && !r.caller(call).Admin {
		return "", api.Errorf(api.Denied, "you are no admin, so your token cannot have an admin's rights")
	}
	now := r.Tokens.Now()
	claims.Purpose = token.API
	claims.Admin = request.Admin
	claims.Expires = now.Add(request.Lifetime)
	return r.Tokens.Key.Sign(claims, now)
}

// claimsFor names the user of a new token, who is the caller unless another is named.
func (r *Router) claimsFor(call *socket.Call, named string) (token.Claims, error) {
	if call.IsFromWeb() {
		return token.Claims{}, api.Errorf(api.Denied, "only a command on a node can ask for a token")
	}
	user, err := r.findUser(cmp.Or(named, strconv.Itoa(int(call.User.UID))))
	switch {
	case err != nil:
		return token.Claims{}, err
	case user.UID != call.User.UID && call.User.UID != 0:
		return token.Claims{}, api.Errorf(api.Denied, "only root may ask for another user's token")
	case user.UID == 0 && !r.Tokens.ForRoot:
		return token.Claims{}, api.Errorf(api.Denied, "root gets no token, since whoever saw it could run jobs "+
			"as root; run this as another user, or name one with `scontrol token username=NAME`")
	}
	return token.Claims{User: user.Name, UID: user.UID}, nil
}

// findUser returns the name and the uid of a user, given either. Only the daemon's own user needs no entry, as in a
// container that is run under some number.
func (r *Router) findUser(key string) (job.User, error) {
	user, found, err := r.users.Find(key)
	switch {
	case err != nil:
		return job.User{}, fmt.Errorf("on %s, the user %.40q cannot be looked up: %w; try again", r.Node, key, err)
	case found:
		return user, nil
	case key == strconv.Itoa(os.Geteuid()):
		return job.User{Name: key, UID: uint32(os.Geteuid())}, nil
	}
	return job.User{}, api.Errorf(api.Invalid, "%s knows no user %.40q", r.Node, key)
}

// Authenticate checks the token of a call. It is a socket.Authenticator.
func (r *Router) Authenticate(text, op string) (token.Claims, error) {
	const remedy = "get another with `scontrol token`, or sign in with `skerry web`"
	claims, err := r.Tokens.Key.Verify(text, r.Tokens.Now())
	if err != nil {
		return token.Claims{}, api.Errorf(api.BadToken, "%v; %s", err, remedy)
	}
	if claims.Purpose == token.Link && op != string(api.SignIn) {
		return token.Claims{}, api.Errorf(api.BadToken, "the token of a link cannot be used for %.40s; %s", op, remedy)
	}
	if claims.Purpose == token.Session && op == string(api.Caller) {
		return token.Claims{}, api.Errorf(api.BadToken, "a browser's session is only for the web page; "+
			"get a token with `scontrol token`")
	}
	// An account may have been removed since, and its name or its number given to someone else.
	user, err := r.findUser(claims.User)
	if api.Is(err, api.Invalid) || (err == nil && user.UID != claims.UID) {
		return token.Claims{}, api.Errorf(api.BadToken, "the token's user no longer exists on %s", r.Node)
	}
	return claims, err
}

// addGroups gives the user of a token the groups that they are in now. Any other caller has those from the kernel.
func addGroups(call *socket.Call) (err error) {
	if call.Bearer != nil {
		call.User, err = users.WithGroups(call.User)
	}
	return err
}

// nameBearer serves api.Caller and api.Viewer.
func nameBearer(call *socket.Call) (job.User, error) {
	if call.Bearer == nil {
		return job.User{}, api.Errorf(api.BadToken, "the call has no token")
	}
	return job.User{UID: call.Bearer.UID, Name: call.Bearer.User}, nil
}
