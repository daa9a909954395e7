package token

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

var now = time.Unix(1_800_000_000, 0)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAnyNodeWithTheSecretReadsAToken(t *testing.T) {
	want := Claims{Purpose: API, User: "ann", UID: 1001, Admin: true, Expires: now.Add(time.Hour)}
	text := must(must(NewKey([]byte("secret"))).Sign(want, now))
	got := must(must(NewKey([]byte("secret"))).Verify(text, now))
	want.ID = got.ID
	if got != want || got.ID == "" {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestBadTokensAreRefusedWithTheCause(t *testing.T) {
	key := must(NewKey([]byte("secret")))
	claims := Claims{Purpose: API, User: "ann", UID: 1001, Expires: now.Add(time.Hour)}
	good := must(key.Sign(claims, now))
	fields := jwt.MapClaims{"aud": "api", "sun": "ann", "exp": claims.Expires.Unix()}
	signedBy := func(method jwt.SigningMethod, key any) string {
		return must(jwt.NewWithClaims(method, fields).SignedString(key))
	}
	endless := must(jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"aud": "api"}).SignedString(key.bytes))
	for name, test := range map[string]struct{ text, want string }{
		"expired":           {must(key.Sign(Claims{Purpose: API, Expires: now}, now)), "expired"},
		"another secret":    {must(must(NewKey([]byte("other"))).Sign(claims, now)), "secret was changed"},
		"a cluster of one":  {must(must(NewKey(nil)).Sign(claims, now)), "another cluster"},
		"another algorithm": {signedBy(jwt.SigningMethodHS512, key.bytes), "another cluster"},
		"unsigned":          {signedBy(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType), "another cluster"},
		"no end":            {endless, "damaged"},
		"cut":               {good[:len(good)/2], "cut short"},
		"empty":             {"", "damaged"},
		"long":              {strings.Repeat(good, 100), "limit"},
	} {
		if _, err := key.Verify(test.text, now); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestClustersOfOneShareNoKey(t *testing.T) {
	text := must(must(NewKey(nil)).Sign(Claims{Purpose: API, Expires: now.Add(time.Hour)}, now))
	if _, err := must(NewKey(nil)).Verify(text, now); err == nil {
		t.Error("another cluster of one takes the token")
	}
}

func TestPlainHTTPCarriesTokensOnlyOnLoopback(t *testing.T) {
	forged := http.Header{"X-Forwarded-Proto": {"https"}, "X-Forwarded-For": {"127.0.0.1"}}
	for _, test := range []struct {
		rule    Transport
		request http.Request
		allowed bool
	}{
		{request: http.Request{RemoteAddr: "127.0.0.1:4000"}, allowed: true},
		{request: http.Request{RemoteAddr: "[::1]:4000"}, allowed: true},
		{request: http.Request{RemoteAddr: "192.0.2.1:4000"}},
		{request: http.Request{RemoteAddr: "192.0.2.1:4000", Header: forged}},
		{request: http.Request{RemoteAddr: "192.0.2.1:4000", TLS: &tls.ConnectionState{}}, allowed: true},
		{rule: Transport{AllowPlainHTTP: true}, request: http.Request{RemoteAddr: "192.0.2.1:4000"}, allowed: true},
	} {
		if err := test.rule.Check(&test.request); (err == nil) != test.allowed {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
