package schema

import "fmt"

// Error is a refusal, worded for the user. It is stored with the answer to a call, so that a repeat of the call gets
// the same one.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Code classifies an Error for callers that branch on it.
type Code string

const (
	// Invalid means that the request is wrong, or does not fit the state of what it names.
	Invalid Code = "invalid"
	// UnknownJob means that there is no such job or step.
	UnknownJob Code = "unknown_job"
	// Denied means that the caller lacks the right.
	Denied Code = "denied"
	// BadToken means that the token of a call names nobody, as when it has expired.
	BadToken Code = "bad_token"
	// Unreachable means that there is no daemon, or has been no leader for some seconds. A change may or may not
	// have been made.
	Unreachable Code = "unreachable"
	// Unconfirmed refuses a reload that would delete old jobs from history. The message says how many, in its part
	// before the first semicolon.
	Unconfirmed Code = "unconfirmed"
)

// Errorf makes an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
