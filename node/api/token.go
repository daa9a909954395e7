package api

import (
	"time"

	"skerry/job"
)

// IssueToken replies with a token for Client.Token. The local daemon answers it, with or without a leader.
const IssueToken Call[TokenRequest, string] = "issue_token"

// Caller replies with the name and the uid of the user of Client.Token. The local daemon answers it.
// The REST routes begin each request with it, and it refuses a browser's session. With those routes a session could
// submit any script, and so get a token that outlasts it.
const Caller Call[None, job.User] = "caller"

// Viewer is [Caller] for the web page, and takes a session too.
const Viewer Call[None, job.User] = "viewer"

// TokenRequest says which token is wanted.
type TokenRequest struct {
	// User is the caller if it is empty. Only root may name another.
	User     string        `json:"user,omitzero"`
	Lifetime time.Duration `json:"lifetime"`
	// Admin keeps the user's rights as an admin, which a token otherwise lacks.
	Admin bool `json:"admin,omitzero"`
}
