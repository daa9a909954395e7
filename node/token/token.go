// Package token signs and checks the tokens with which a user acts through the web listener.
//
// A token is a JWT, signed with HS256 under a key that is derived from the cluster's secret. So every node can check
// it, nothing is stored, and a new secret ends all tokens. It names a user and none of their groups, which are looked
// up at each call.
package token

import (
	"cmp"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	// MaxLifetime is the longest that a token may be good for.
	MaxLifetime = 30 * 24 * time.Hour
	// maxLength is several times that of a real token.
	maxLength = 2 << 10
)

// Purpose says what a token is for. It is the JWT's audience.
type Purpose string

const (
	// API is the purpose of the tokens of `scontrol token`.
	API Purpose = "api"
	// Link is that of the token in a link that signs a user in. It is good for nothing but getting a Session.
	Link Purpose = "link"
	// Session is that of the token which a browser keeps.
	Session Purpose = "session"
)

// Claims is what a token says.
type Claims struct {
	Purpose Purpose
	User    string
	UID     uint32
	// Admin says that the user keeps an admin's rights, for as long as they have any.
	Admin   bool
	Expires time.Time
	// ID is the leader's name for a link. Sign gives any other token a random one.
	ID string
}

// payload is Claims as a JWT has them. Slurm's clients read the user's name from "sun".
type payload struct {
	jwt.RegisteredClaims
	User  string `json:"sun"`
	UID   uint32 `json:"uid"`
	Admin bool   `json:"admin,omitempty"`
}

// Key signs and checks the tokens of one cluster.
type Key struct{ bytes []byte }

// NewKey derives a key from the cluster's secret. A cluster of one has none, and gets a random key, so that its
// tokens end with its daemon.
func NewKey(secret []byte) (Key, error) {
	if secret == nil {
		secret = []byte(rand.Text())
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "skerry tokens", sha256.Size)
	return Key{key}, err
}

// Sign makes a token.
func (k Key) Sign(claims Claims, now time.Time) (string, error) {
	return jwt.NewWithClaims(jwt.SigningMethodHS256, payload{
		RegisteredClaims: jwt.RegisteredClaims{
			Audience:  jwt.ClaimStrings{string(claims.Purpose)},
			IssuedAt:  jwt.NewNumericDate(now),
			ExpiresAt: jwt.NewNumericDate(claims.Expires),
			ID:        cmp.Or(claims.ID, rand.Text()),
		},
		User:  claims.User,
		UID:   claims.UID,
		Admin: claims.Admin,
	}).SignedString(k.bytes)
}

// Verify returns the claims of a token that this key signed, and that has not expired. No error quotes the token.
func (k Key) Verify(text string, now time.Time) (Claims, error) {
	if len(text) > maxLength {
		return Claims{}, fmt.Errorf("the token is over the limit of %d bytes", maxLength)
	}
	var read payload
	_, err := jwt.ParseWithClaims(text, &read, func(*jwt.Token) (any, error) { return k.bytes, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}),
		jwt.WithExpirationRequired(),
		jwt.WithStrictDecoding(),
		jwt.WithTimeFunc(func() time.Time { return now }))
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return Claims{}, errors.New("the token has expired")
	case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		return Claims{}, errors.New("the token is of another cluster, or from before the secret was changed " +
			"or a cluster of one was restarted")
	case err != nil || len(read.Audience) != 1:
		return Claims{}, errors.New("the token is damaged or cut short")
	}
	return Claims{
		Purpose: Purpose(read.Audience[0]),
		User:    read.User,
		UID:     read.UID,
		Admin:   read.Admin,
		Expires: read.ExpiresAt.Time,
		ID:      read.ID,
	}, nil
}
