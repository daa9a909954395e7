package route

// This file has the calls that a job's node answers directly: those for a step's streams and for a job's output.

import (
	"context"
	"errors"
	"fmt"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/forward"
	"skerry/node/logs"
	"skerry/node/peer"
	"skerry/node/socket"
	"skerry/node/state"
)

// relay has a node answer the call, for as long as that takes.
func (r *Router) relay(ctx context.Context, call *socket.Call, node string, request peer.Request) {
	call.ReleaseSlot()
	request.By = r.caller(call)
	r.Peers.Relay(ctx, call.Conn, node, request)
}

// attach serves api.Attach, api.Watch and api.Shortcut. The step's node checks that the caller may.
func (r *Router) attach(ctx context.Context, call *socket.Call) {
	var to api.Attachment
	if err := wire.Unmarshal(call.Body, &to); err != nil {
		call.Refuse(err)
		return
	}
	switch {
	case call.Op == string(api.Attach):
		r.relay(ctx, call, to.Node, peer.Request{Attach: &to.StepOf})
	case call.Op == string(api.Watch):
		r.relay(ctx, call, to.Node, peer.Request{Watch: &to.StepOf})
	case to.Node == r.Node:
		call.Refuse(errors.New("within one node, no way is shorter"))
	default:
		r.relay(ctx, call, to.Node, peer.Request{Shortcut: &to.StepOf})
	}
}

// logs serves api.Logs from the first node of the job, where its script ran.
func (r *Router) logs(ctx context.Context, call *socket.Call) {
	var wanted api.LogsOf
	if err := wire.Unmarshal(call.Body, &wanted); err != nil {
		call.Refuse(err)
		return
	}
	j, err := r.jobWithOutput(ctx, call, wanted.Job)
	if err != nil {
		call.Refuse(err)
		return
	}
	r.relay(ctx, call, j.Allocation[0].Node, peer.Request{Logs: logsRequest(j, wanted)})
}

func logsRequest(j *job.Job, wanted api.LogsOf) *logs.Request {
	stdout, stderr := j.OutputPaths()
	request := &logs.Request{
		Run:    j.Run(),
		Owner:  j.User,
		Path:   stdout,
		Offset: wanted.Offset,
		Follow: wanted.Follow && !j.State.Ended(),
	}
	if wanted.Stderr {
		request.Path = stderr
	}
	return request
}

// jobWithOutput finds a job, and checks that it has an output file which the caller may read.
func (r *Router) jobWithOutput(ctx context.Context, call *socket.Call, ref job.Ref) (*job.Job, error) {
	var found []*job.Job
	errSeveral := errors.New("the reference names several jobs")
	err := forward.AskInPages(ctx, r.Leader, call.Call, api.Why, ref, func(page api.Explained) error {
		found = append(found, page.Jobs...)
		if len(found) > 1 {
			return errSeveral // The rest of an array need not be read.
		}
		return nil
	})
	if err != nil && !errors.Is(err, errSeveral) {
		return nil, err
	}
	j := found[0]
	switch {
	case !r.caller(call).Owns(j):
		return nil, state.Denied(j)
	case len(found) > 1 || j.Array.Shared():
		return nil, fmt.Errorf("job %s is an array; name one element, as in %d_%d",
			ref, j.Array.ID, j.Array.ExampleIndex())
	case !j.Request.Batch:
		return nil, fmt.Errorf("job %s is not a batch job, so its output went to its srun or salloc", j.Label())
	case j.IsShell():
		return nil, fmt.Errorf("job %s is a shell, and has no output file; "+
			"`skerry attach %[1]s` shows its screen while it runs", j.Label())
	case len(j.Allocation) == 0:
		return nil, fmt.Errorf("job %s has not run, so it has no output; `skerry why %[1]s` says why", j.Label())
	}
	return j, nil
}
