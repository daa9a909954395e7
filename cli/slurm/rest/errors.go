package rest

import (
	"errors"
	"net/http"
	"strings"
	"syscall"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/query"
	"skerry/node/api"
)

// These kinds of error arise in this package. The others are the codes of an api.Error.
const (
	malformed api.Code = "malformed"
	tooLarge  api.Code = "too_large"
	tooMany   api.Code = "too_many"
	noRoute   api.Code = "no_route"
	notFound  api.Code = "not_found"
)

// describeError gives an error its HTTP status, and the number and the name by which Slurm's clients know its kind.
func describeError(err error) (status int, entry document.Error) {
	kind := func(status, number int, name string) (int, document.Error) {
		return status, document.Error{Description: err.Error(), Number: number, Name: name}
	}
	const invalidQuery = 9000
	switch codeOf(err) {
	case api.BadToken:
		return kind(http.StatusUnauthorized, 1007, "Protocol authentication error")
	case api.Denied:
		return kind(http.StatusForbidden, 2002, "Access/permission denied")
	case api.UnknownJob:
		return kind(http.StatusNotFound, 2017, "Invalid job id specified")
	case api.Unreachable:
		return kind(http.StatusServiceUnavailable, 1800, query.NoController)
	case noRoute:
		return kind(http.StatusNotFound, 2036, "Requested operation not supported on this system")
	case notFound:
		return kind(http.StatusNotFound, invalidQuery, "Not found")
	case malformed:
		return kind(http.StatusBadRequest, invalidQuery, "Unable to parse query")
	case tooLarge:
		return kind(http.StatusRequestEntityTooLarge, invalidQuery, "Request too large")
	case tooMany:
		return kind(http.StatusTooManyRequests, int(syscall.EAGAIN), "Resource temporarily unavailable")
	}
	return kind(http.StatusUnprocessableEntity, invalidQuery, "Invalid request")
}

// codeOf also reads the errors that the commands' code has already put into Slurm's words.
func codeOf(err error) api.Code {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.Code
	}
	if errors.Is(err, query.ErrUnknownJob) {
		return api.UnknownJob
	}
	if bare, ok := errors.AsType[command.BareError](err); ok && strings.Contains(string(bare), query.NoController) {
		return api.Unreachable
	}
	return api.Invalid
}
