package node

import (
	"context"
	"os"
	"strconv"
	"syscall"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/protocol"
)

// route answers the calls that concern this node, and passes the others to the leader.
func (d *daemon) route(ctx context.Context, c *localCall) {
	var body any
	var err error
	switch c.Op {
	case string(api.Attach), string(api.Shortcut):
		d.attach(ctx, c)
		return
	case string(api.Logs):
		d.logs(ctx, c)
		return
	case string(api.Backup):
		d.backup(ctx, c)
		return
	case string(api.Members):
		body = d.membership()
	case string(api.Stats):
		body, err = d.stats(ctx, c)
	case string(api.Adopt):
		body, err = d.adopt(ctx, c)
	case string(api.Reload), string(api.ConfirmedReload):
		body, err = d.answerReload(ctx, c)
	case string(api.Reserve):
		body, err = d.reserve(ctx, c)
	case string(protocol.Configure):
		err = api.Errorf(api.Denied, "settings come only from the daemon's file; use `skerry reload`")
	case string(api.CreateStep), string(api.Await), string(api.AwaitStep):
		c.rest()
		d.findLauncher(c)
		body, err = d.forward(c.untilHangUp(ctx), c.Call, protocol.MaxLongPoll)
	default:
		body, err = d.forward(ctx, c.Call, 0)
	}
	if ctx.Err() == nil { // A daemon that is stopping only hangs up, so that the command asks the next one.
		respond(c.conn, wire.Marshal(body), c.explainDenial(err))
	}
}

// findLauncher identifies the mpirun that a new step names, which must be the caller's own.
func (d *daemon) findLauncher(c *localCall) {
	var step struct {
		Request struct {
			Launcher *job.Launcher `json:"launcher"`
		} `json:"request"`
	}
	if c.Op != string(api.CreateStep) || wire.Unmarshal(c.Body, &step) != nil || step.Request.Launcher == nil {
		return
	}
	pid := step.Request.Launcher.Process.PID
	info, err := os.Stat("/proc/" + strconv.Itoa(pid))
	if err != nil || info.Sys().(*syscall.Stat_t).Uid != c.User.UID {
		return
	}
	if process, err := agent.Identify(d.Name, pid); err == nil {
		c.Parent = &process
	}
}

func (d *daemon) adopt(ctx context.Context, c *localCall) (job.ID, error) {
	var login api.Adoption
	if err := wire.Unmarshal(c.Body, &login); err != nil {
		return 0, err
	}
	if !c.Root {
		return 0, api.Errorf(api.Denied, "only root may move a login into a job; `skerry adopt` is for pam_exec")
	}
	return d.agent.Adopt(ctx, login)
}
