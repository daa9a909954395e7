package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"skerry/job"
	"skerry/job/wire"
	"skerry/launch"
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
	d.relay(ctx, c, j.Allocation[0].Node, peerRequest{Logs: &logFile{Run: j.Run(), Owner: j.User, Path: path, Offset: of.Offset, Follow: of.Follow}})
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

const followEvery = 100 * time.Millisecond

func (d *daemon) sendLog(ctx context.Context, conn net.Conn, log *logFile) {
	ctx, hungUp := context.WithCancel(ctx)
	defer hungUp()
	go func() { // It ends with the connection, which the caller closes.
		_, _ = io.CopyN(io.Discard, conn, 1)
		hungUp()
	}()
	// The leader may know of the start before this node does, and the script's file is made later still.
	file, err := launch.OpenAs(log.Owner, log.Path)
	for grace := time.Now().Add(time.Second); errors.Is(err, os.ErrNotExist) && log.Follow && ctx.Err() == nil && (time.Now().Before(grace) || d.agent.Running(log.Run)); {
		pause(ctx, followEvery)
		file, err = launch.OpenAs(log.Owner, log.Path)
	}
	if err != nil {
		respond(conn, nil, fmt.Errorf("on %s: %w", d.Name, err))
		return
	}
	defer file.Close()
	if _, err = file.Seek(log.Offset, io.SeekStart); !respond(conn, nil, err) {
		return
	}
	for {
		more := log.Follow && d.agent.Running(log.Run) && ctx.Err() == nil
		if _, err := io.Copy(conn, file); err != nil || !more {
			return
		}
		pause(ctx, followEvery)
	}
}
