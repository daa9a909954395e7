package route

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/socket"
	"skerry/node/token"
)

const (
	annUID   = 64001
	wheelGID = 65001
)

// whoAmI replies with the call as a submission would take it to the leader.
const whoAmI api.Call[api.None, protocol.Call] = "who"

// tokenRig is a router behind a real socket, on a machine whose accounts are scripts.
type tokenRig struct {
	*testing.T
	router *Router
	dir    string
}

func newTokenRig(t *testing.T) *tokenRig {
	key, err := token.NewKey([]byte("secret"))
	if err != nil {
		t.Fatal(err)
	}
	r := &tokenRig{T: t, dir: t.TempDir(), router: &Router{Node: "n1", Tokens: Tokens{Key: key, Now: time.Now}}}
	t.Setenv("PATH", r.dir)
	r.program("getent", `db=$2; shift 2; for key; do case $db:$key in
		passwd:ann | passwd:64001) echo ann:x:64001:65000::/home/ann:/bin/sh ;;
		passwd:root | passwd:0) echo root:x:0:0::/root:/bin/sh ;;
		group:65000) echo staff:x:65000: ;;
		group:65001) echo wheel:x:65001: ;;
		*) exit 2 ;;
	esac; done`)
	r.program("id", "echo 65000 65001")

	server, err := socket.Listen(filepath.Join(r.dir, "s"), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	handle := func(ctx context.Context, call *socket.Call) {
		if call.Op != string(whoAmI) {
			r.router.Handle(ctx, call)
			return
		}
		err := r.router.describeOwner(call)
		call.Respond(wire.Marshal(call.Call), err)
	}
	server.Authenticate = r.router.Authenticate
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(t.Context(), handle) })
	t.Cleanup(serving.Wait)
	return r
}

func (r *tokenRig) program(name, script string) {
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
		r.Fatal(err)
	}
}

// issue asks for a token as a command of this user would.
func (r *tokenRig) issue(uid uint32, request api.TokenRequest) (string, error) {
	call := &socket.Call{}
	call.User = job.User{UID: uid}
	call.Root = uid == 0
	call.Body = wire.Marshal(request)
	return r.router.issueToken(call)
}

func (r *tokenRig) client(text string) api.Client {
	return api.Client{Socket: filepath.Join(r.dir, "s"), Token: text}
}

func (r *tokenRig) who(text string, err error) *protocol.Call {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
	call, err := whoAmI.Do(r.Context(), r.client(text), api.None{})
	if err != nil {
		r.Fatal(err)
	}
	return &call
}

func TestTheWebCallsAsAVisitorOrAsTheUserOfAToken(t *testing.T) {
	r := newTokenRig(t)
	admins := []string{"wheel"}
	if visitor := r.who("", nil); visitor.IsAdmin(admins) || int(visitor.User.UID) == os.Geteuid() {
		t.Errorf("without a token, the call is %+v", visitor)
	}

	plain, err := r.issue(annUID, api.TokenRequest{Lifetime: time.Hour})
	ann := r.who(plain, err)
	if ann.User.UID != annUID || ann.User.GID != 65000 || ann.User.Home != "/home/ann" || ann.Token != "" {
		t.Errorf("with ann's token, the call is %+v", ann)
	}
	if !slices.Contains(ann.User.Groups, wheelGID) || ann.IsAdmin(admins) {
		t.Errorf("ann should be in wheel, and yet no admin: %+v", ann)
	}

	withRights, err := r.issue(0, api.TokenRequest{User: "ann", Lifetime: time.Hour, Admin: true})
	if !r.who(withRights, err).IsAdmin(admins) {
		t.Error("admin=yes gives no rights")
	}
	r.program("id", "echo 65000")
	if r.who(withRights, nil).IsAdmin(admins) {
		t.Error("ann has left wheel, and is still an admin")
	}

	for _, text := range []string{"", plain} {
		_, err := api.IssueToken.Do(t.Context(), r.client(text), api.TokenRequest{Lifetime: time.Hour})
		if !api.Is(err, api.Denied) {
			t.Errorf("asking for a token through the web gives %v", err)
		}
	}
}

func TestTokensThatNameNobodyAreRefused(t *testing.T) {
	r := newTokenRig(t)
	later := time.Now().Add(time.Hour)
	for name, claims := range map[string]token.Claims{
		"expired":         {Purpose: token.API, User: "ann", UID: annUID, Expires: time.Now().Add(-time.Second)},
		"a removed user":  {Purpose: token.API, User: "bob", UID: annUID, Expires: later},
		"a reused name":   {Purpose: token.API, User: "ann", UID: annUID + 1, Expires: later},
		"a link's, as is": {Purpose: token.Link, User: "ann", UID: annUID, Expires: later},
	} {
		text, err := r.router.Tokens.Key.Sign(claims, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := whoAmI.Do(t.Context(), r.client(text), api.None{}); !api.Is(err, api.BadToken) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWhoGetsAToken(t *testing.T) {
	r := newTokenRig(t)
	const hour = time.Hour
	for _, test := range []struct {
		uid     uint32
		request api.TokenRequest
		refusal string
	}{
		{annUID, api.TokenRequest{Lifetime: token.MaxLifetime}, ""},
		{annUID, api.TokenRequest{Lifetime: token.MaxLifetime + time.Second}, "from 1 to 2592000 seconds"},
		{annUID, api.TokenRequest{Lifetime: hour, Admin: true}, "no admin"},
		{annUID, api.TokenRequest{Lifetime: hour, User: "root"}, "only root"},
		{0, api.TokenRequest{Lifetime: hour}, "root gets no token"},
		{0, api.TokenRequest{Lifetime: hour, User: "bob"}, "knows no user"},
	} {
		_, err := r.issue(test.uid, test.request)
		if (err == nil) != (test.refusal == "") || (err != nil && !strings.Contains(err.Error(), test.refusal)) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
	r.router.Tokens.ForRoot = true
	if _, err := r.issue(0, api.TokenRequest{Lifetime: hour}); err != nil {
		t.Errorf("in a sandbox, root gets %v", err)
	}
}
