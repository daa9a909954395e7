package route

// This file has the calls for the last lines of a job's output.

import (
	"context"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/logs"
	"skerry/node/peer"
	"skerry/node/socket"
)

// logsTail serves api.LogsTail, from the node that serves api.Logs.
func (r *Router) logsTail(ctx context.Context, call *socket.Call) {
	var wanted api.TailOf
	if err := wire.Unmarshal(call.Body, &wanted); err != nil {
		call.Refuse(err)
		return
	}
	j, err := r.jobWithOutput(ctx, call, wanted.Job)
	if err != nil {
		call.Refuse(err)
		return
	}
	request := logsRequest(j, wanted.LogsOf)
	request.Last = &logs.LastLines{Count: wanted.Lines}
	r.relay(ctx, call, j.Allocation[0].Node, peer.Request{Tail: request})
}

// errorTail serves api.ErrorTail. An admin can ask for the file with `skerry logs`, but is not shown it unasked.
func (r *Router) errorTail(ctx context.Context, call *socket.Call) (api.Tail, error) {
	var ref job.Ref
	if err := wire.Unmarshal(call.Body, &ref); err != nil {
		return api.Tail{}, err
	}
	j, err := r.jobWithOutput(ctx, call, ref)
	if err != nil {
		return api.Tail{}, err
	}
	if j.User.UID != call.User.UID {
		return api.Tail{}, api.Errorf(api.Denied, "only the owner of job %s is shown its last lines", j.Label())
	}
	call.ReleaseSlot()
	return r.Peers.ErrorTail(call.UntilHangUp(ctx), j), nil
}
