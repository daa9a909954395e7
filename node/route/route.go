// Package route decides who answers each call that a command makes on the local socket.
//
// [Router.Handle] first adds to the caller's ids the names that the call needs. Most calls then go to the leader as
// they are. Those that concern this node are answered here, and those that concern the tasks or files of a job are
// relayed to the job's node.
//
// The leader checks the rights of the calls that it answers. For every other call, this package or the job's node
// must check them.
package route

import (
	"context"
	"io"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/agent"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/forward"
	"skerry/node/peer"
	"skerry/node/protocol"
	"skerry/node/reload"
	"skerry/node/socket"
	"skerry/node/users"
)

// Router answers the calls of one node. Its fields must not change once it is in use.
type Router struct {
	Node     string // It is this node's name.
	Leader   *forward.Leader
	Peers    *peer.Service
	Agent    *agent.Agent // It is nil on a node that runs no jobs.
	Reloader *reload.Reloader
	Tokens   Tokens
	Web      config.Web
	// FileAdmins is the admins' groups in the config file, which are the best guess until a leader has spoken.
	FileAdmins []string
	// Membership and DaemonInfo give the replies to the calls api.Members and api.Debug.
	Membership func() api.Membership
	DaemonInfo func() api.DaemonInfo

	users users.Directory
}

// Handle answers one call. It is a socket.Handler.
func (r *Router) Handle(ctx context.Context, call *socket.Call) {
	if call.Op == string(api.Submit) {
		r.submit(ctx, call)
		return
	}
	lookupErr := r.identify(call)

	// These calls send their own response, since a stream follows it or another node writes it.
	switch call.Op {
	case string(api.Attach), string(api.Watch), string(api.Shortcut):
		r.attach(ctx, call)
	case string(api.Logs):
		r.logs(ctx, call)
	case string(api.LogsTail):
		r.logsTail(ctx, call)
	case string(api.Backup):
		r.backup(ctx, call)
	default:
		body, err := r.answer(ctx, call)
		respond(ctx, call, body, explainDenial(err, lookupErr))
	}
}

// answer returns the reply to a call that has nothing but a reply.
func (r *Router) answer(ctx context.Context, call *socket.Call) (any, error) {
	switch call.Op {
	case string(api.Caller), string(api.Viewer):
		return nameBearer(call)
	case string(api.Members):
		return r.Membership(), nil
	case string(api.IssueToken):
		return r.issueToken(call)
	case string(api.SignInLink):
		return r.signInLink(ctx, call)
	case string(api.SignIn):
		return r.signIn(ctx, call)
	case string(protocol.ExpectLink), string(protocol.UseLink):
		return nil, api.Errorf(api.Denied, "only a daemon keeps track of links; use `skerry web`")
	case string(api.Debug):
		return r.debug(call)
	case string(api.Profile):
		return r.profile(ctx, call)
	case string(api.Stats):
		return r.stats(ctx, call)
	case string(api.Processes):
		return r.processes(ctx, call)
	case string(api.ErrorTail):
		return r.errorTail(ctx, call)
	case string(api.Adopt):
		return r.adopt(ctx, call)
	case string(api.Reload), string(api.ConfirmedReload), string(api.PreviewReload):
		return r.reload(ctx, call)
	case string(api.Reserve):
		return r.reserve(ctx, call)
	case string(protocol.Configure), string(protocol.Preview):
		return nil, api.Errorf(api.Denied, "settings come only from the daemon's file; use `skerry reload`")
	case string(api.CreateStep):
		call.Process = r.callingProcess(call)
		call.Parent = r.launcherOf(call)
		return r.longPoll(ctx, call)
	case string(api.Await), string(api.AwaitStep), string(api.Progress):
		return r.longPoll(ctx, call)
	case string(api.Config):
		return r.Leader.Call(call.UntilHangUp(ctx), call.Call)
	case string(api.Shares):
		_ = r.describeOwner(call) // Without the caller's groups, the list only lacks accounts that they have not used.
		return r.Leader.CallInPages(call.UntilHangUp(ctx), call.Call, call.SendPage)
	case string(api.Jobs), string(api.History), string(api.Why), string(api.Script), string(api.Budgets),
		string(api.Cluster), string(api.Outages), string(api.Update), string(api.Audit), string(api.Original),
		string(api.Statistics), string(api.Queue), string(api.Search), string(api.Elements), string(api.Usage),
		string(api.NodeUse), string(api.QuickWhy):
		// These may wait at the leader's gate, and must not go on there once their caller has gone.
		return r.Leader.CallInPages(call.UntilHangUp(ctx), call.Call, call.SendPage)
	}
	return r.Leader.Call(ctx, call.Call)
}

// respond sends a reply, unless the daemon is stopping. Then it only hangs up, so that the command asks the next one.
func respond(ctx context.Context, call *socket.Call, body any, err error) {
	if ctx.Err() == nil {
		call.Respond(wire.Marshal(body), err)
	}
}

// submit forwards a new job, with all that the job keeps of its owner.
func (r *Router) submit(ctx context.Context, call *socket.Call) {
	if err := r.describeOwner(call); err != nil {
		call.Refuse(err)
		return
	}
	if call.HasHungUp() {
		return // The user gave up, as on a frozen daemon, and may well have submitted the job elsewhere.
	}
	call.Process = r.callingProcess(call)
	body, err := r.Leader.Call(call.UntilHangUp(ctx), call.Call)
	respond(ctx, call, body, err)
}

// longPoll forwards a call that waits for something, for as long as the caller stays.
func (r *Router) longPoll(ctx context.Context, call *socket.Call) (wire.Raw, error) {
	call.ReleaseSlot()
	return r.Leader.LongPoll(call.UntilHangUp(ctx), call.Call)
}

func (r *Router) backup(ctx context.Context, call *socket.Call) {
	call.ReleaseSlot()
	file, err := r.Leader.Open(call.UntilHangUp(ctx), call.Call)
	if call.Respond(nil, err) {
		_, _ = io.Copy(call.Conn, file) // The file's own checksum tells the caller if it was cut short.
	}
}

// adopt moves an ssh login into its user's job on this node.
func (r *Router) adopt(ctx context.Context, call *socket.Call) (job.ID, error) {
	var login api.Adoption
	if err := wire.Unmarshal(call.Body, &login); err != nil {
		return 0, err
	}
	if !call.Root {
		return 0, api.Errorf(api.Denied, "only root may move a login into a job; `skerry adopt` is for pam_exec")
	}
	if r.Agent == nil {
		return 0, api.Errorf(api.UnknownJob, "%s runs no jobs", r.Node)
	}
	return r.Agent.Adopt(ctx, login)
}

func (r *Router) reload(ctx context.Context, call *socket.Call) (any, error) {
	// The leader checks this too, but only after the file was read, and an error about the file could quote it.
	if !r.caller(call).Admin {
		return nil, api.Errorf(api.Denied, "Access/permission denied: only root, "+
			"or a group named under admins in the config file, may reload the settings")
	}
	if call.Op == string(api.PreviewReload) {
		return r.Reloader.Preview(call.UntilHangUp(ctx), call.Call)
	}
	mayDelete := call.Op == string(api.ConfirmedReload)
	return r.Reloader.Reload(ctx, call.Call, mayDelete)
}
