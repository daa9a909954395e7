package manager

// This file answers the control socket.

import (
	"context"
	"errors"

	"skerry/cli/sandbox/daemon"
	"skerry/node/api"
	"skerry/node/socket"
)

const (
	// Crash kills all that runs on some nodes, and returns when the cluster has lost them.
	Crash api.Call[[]string, api.None] = "crash"
	// Boot returns when those nodes take jobs again.
	Boot api.Call[[]string, api.None] = "boot"
	// End returns when the runs of a job or an array are over.
	End api.Call[Ending, api.None] = "end"
	// stopCall takes whether to keep the logs. Its reply says only that the manager has begun to stop.
	stopCall api.Call[bool, api.None] = "stop"
)

// handle is the control socket's socket.Handler. A call goes on if its caller dies, since that may be a process of the
// very job or node that it is about.
func (m *manager) handle(ctx context.Context, call *socket.Call) {
	if !call.Root {
		call.Refuse(api.Errorf(api.Denied, "only the user who started the sandbox may do that"))
		return
	}
	call.ReleaseSlot()
	var none api.None
	switch call.Op {
	case string(Crash):
		daemon.Answer(call, func(nodes []string) (api.None, error) { return none, m.crash(ctx, nodes) })
	case string(Boot):
		daemon.Answer(call, func(nodes []string) (api.None, error) { return none, m.boot(ctx, nodes) })
	case string(End):
		daemon.Answer(call, func(ending Ending) (api.None, error) { return none, m.end(ctx, ending) })
	case string(stopCall):
		daemon.Answer(call, func(keepLogs bool) (api.None, error) {
			m.keepLogs.Store(keepLogs)
			return none, nil
		})
		m.stop(errors.New("it was asked to"))
	default:
		call.Refuse(errors.New("the sandbox does not know that call; use the skerry in its bin directory"))
	}
}
