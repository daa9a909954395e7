package api

import "time"

// IssueToken replies with a token for Client.Token. The local daemon answers it, with or without a leader.
const IssueToken Call[TokenRequest, string] = "issue_token"

// TokenRequest says which token is wanted.
type TokenRequest struct {
	// User is the caller if it is empty. Only root may name another.
	User     string        `json:"user,omitzero"`
	Lifetime time.Duration `json:"lifetime"`
	// Admin keeps the user's rights as an admin, which a token otherwise lacks.
	Admin bool `json:"admin,omitzero"`
}
