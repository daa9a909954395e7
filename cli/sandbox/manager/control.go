package manager

// This file answers the control socket.

import (
	"context"
	"errors"

	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/socket"
)

// stopCall takes whether to keep the logs. Its reply says only that the manager has begun to stop.
const stopCall api.Call[bool, api.None] = "stop"

// handle is the control socket's socket.Handler.
func (m *manager) handle(_ context.Context, call *socket.Call) {
	var keepLogs bool
	switch {
	case !call.Root:
		call.Refuse(api.Errorf(api.Denied, "only the user who started the sandbox may do that"))
	case call.Op == string(stopCall) && wire.Unmarshal(call.Body, &keepLogs) == nil:
		m.keepLogs.Store(keepLogs)
		call.Respond(wire.Marshal(api.None{}), nil)
		m.stop(errors.New("it was asked to"))
	default:
		call.Refuse(errors.New("the sandbox does not know that call; use the skerry in its bin directory"))
	}
}
