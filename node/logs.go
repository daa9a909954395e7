package node

import (
	"context"
	"fmt"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// logFile is a job's output on the node that ran its script.
type logFile struct {
	Run    job.Run  `json:"run"`
	Owner  job.User `json:"owner"`
	Path   string   `json:"path"`
	Offset int64    `json:"offset,omitzero"`
	Follow bool     `json:"follow,omitzero"`
}

func (d *daemon) logs(ctx context.Context, c *localCall) {
	var of api.LogsOf
	err := wire.Unmarshal(c.Body, &of)
	var j *job.Job
	if err == nil {
		j, err = d.jobWithOutput(ctx, c, of.Job)
	}
	if err != nil {
		respond(c.conn, nil, err)
		return
	}
	path, stderr := j.OutputPaths()
	if of.Stderr {
		path = stderr
	}
	d.relay(ctx, c, j.Allocation[0].Node, peerRequest{Logs: &logFile{Run: j.Run(), Owner: j.User, Path: path, Offset: of.Offset, Follow: of.Follow && !j.State.Ended()}})
}

func (d *daemon) jobWithOutput(ctx context.Context, c *localCall, ref job.Ref) (*job.Job, error) {
	found, err := askLeader(ctx, d, c.Call, api.Why, ref)
	if err != nil {
		return nil, err
	}
	switch j := found.Jobs[0]; {
	case !d.caller(c).Owns(j):
		return nil, state.Denied(j)
	case len(found.Jobs) > 1 || j.Array.Shared():
		return nil, fmt.Errorf("job %s is an array; name one element, as in %d_%d", ref, j.Array.ID, j.Array.Min)
	case !j.Request.Batch:
		return nil, fmt.Errorf("job %s is not a batch job, so its output went to its srun or salloc", j.Label())
	case len(j.Allocation) == 0:
		return nil, fmt.Errorf("job %s has not run, so it has no output; `skerry why %[1]s` says why", j.Label())
	default:
		return j, nil
	}
}
