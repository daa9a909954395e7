package leader

import (
	"strconv"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/history"
	"skerry/node/protocol"
	"skerry/node/state"
)

// maxBacklog bounds the hellos and calls that wait for a term to begin, and the decisions that wait for their turn.
// The sender of anything more repeats it.
const maxBacklog = 10_000

// History is the ended jobs on disk. Reading it is slow, so it is handed only to code that runs without the lock.
type History interface {
	Query(filter *api.HistoryFilter, after uint64) (jobs []*job.Job, next uint64, err error)
	Scan(history.Scan) (next uint64, err error)
	Program(job.Run) (*job.Program, error)
}

// eachInHistory calls visit with the latest run of the job with that id, or of each element if it is an array's.
func eachInHistory(history History, id job.ID, visit func(*job.Job)) error {
	return searchHistory(history, job.Ref{ID: id}, func(j *job.Job) bool {
		visit(j)
		return true
	})
}

// searchHistory calls visit with the latest run of each job that a reference names, until it returns false.
func searchHistory(history History, ref job.Ref, visit func(*job.Job) bool) error {
	filter := &api.HistoryFilter{JobFilter: api.JobFilter{Refs: []job.Ref{ref}}}
	var after uint64
	for {
		jobs, next, err := history.Query(filter, after)
		if err != nil {
			return err
		}
		for _, j := range jobs {
			if !visit(j) {
				return nil
			}
		}
		if next == 0 {
			return nil
		}
		after = next
	}
}

// ReplyFunc makes a call's reply. It runs without the lock, so it may be slow, and may use only what never changes.
// After a reply with More, it is called again for the next page.
type ReplyFunc func(History) protocol.Reply

// Responder is the way back to one caller, who gets at most one reply. Slow work waits at the gate, and is dropped
// if the caller hangs up.
type Responder interface {
	// RespondAtOnce sends a reply that takes little work. It is made without the lock too.
	RespondAtOnce(func() protocol.Reply)
	// Respond sends a reply that is slow to make.
	Respond(ReplyFunc)
	// WithHistory runs read, which is slow, without the lock, and then the function that it returns with the lock.
	// It takes its turn among the slow reads, and does neither if the caller has gone or must come another way.
	WithHistory(read func(History) func(now time.Time))
	// WithoutLock runs work without the lock, and then the function that it returns with the lock. It waits for
	// nothing, and does both for as long as the term lasts, whatever becomes of the caller.
	WithoutLock(work func() func(now time.Time))
}

// activeCall is a call that is being handled.
type activeCall struct {
	*protocol.Call
	Responder
	by state.Caller
}

// handler decodes and handles the calls of one operation.
type handler func(c *Core, now time.Time, call *activeCall)

// newHandlers returns the handlers by the names of their operations.
func newHandlers() map[string]handler {
	all := map[string]handler{}
	register(all, api.Submit, (*Core).submit)
	register(all, api.Cancel, (*Core).cancel)
	register(all, api.Notify, (*Core).notify)
	register(all, api.Control, (*Core).control)
	register(all, api.Update, (*Core).update)
	register(all, api.Release, (*Core).release)
	register(all, api.CreateStep, (*Core).createStep)
	register(all, api.Await, (*Core).awaitJob)
	register(all, api.AwaitStep, (*Core).awaitStep)
	register(all, api.Jobs, (*Core).listJobs)
	register(all, api.History, (*Core).listHistory)
	register(all, api.Queue, (*Core).summarizeQueue)
	register(all, api.QuickWhy, (*Core).quickWhy)
	register(all, api.Search, (*Core).search)
	register(all, api.Elements, (*Core).mapElements)
	register(all, api.Usage, (*Core).sumUsage)
	register(all, api.NodeUse, (*Core).sumNodeUse)
	register(all, api.Why, (*Core).why)
	register(all, api.Script, (*Core).script)
	register(all, api.Original, (*Core).original)
	register(all, api.Progress, (*Core).progress)
	register(all, api.Shares, (*Core).fairShares)
	register(all, api.Budgets, (*Core).budgets)
	register(all, api.Statistics, (*Core).statistics)
	register(all, api.Cluster, (*Core).describeCluster)
	register(all, api.Outages, (*Core).outages)
	register(all, api.Audit, (*Core).listAudit)
	register(all, api.UpdateNodes, (*Core).updateNodes)
	register(all, api.Reserve, (*Core).reserve)
	register(all, protocol.Configure, (*Core).configure)
	register(all, protocol.Preview, (*Core).preview)
	register(all, api.Config, (*Core).showConfig)
	register(all, protocol.ExpectLink, (*Core).expectLink)
	register(all, protocol.UseLink, (*Core).useLink)
	register(all, api.Count, (*Core).count)
	all[string(api.Backup)] = (*Core).allowBackup
	return all
}

// register ties an operation to the method that takes its type of request.
func register[Q, R any](all map[string]handler, op api.Call[Q, R], method func(*Core, time.Time, *activeCall, *Q)) {
	all[string(op)] = func(c *Core, now time.Time, call *activeCall) {
		request := new(Q)
		if err := wire.Unmarshal(call.Body, request); err != nil {
			call.fail(invalid("the request cannot be read (%v); use the commands of this cluster's skerry", err))
			return
		}
		method(c, now, call, request)
	}
}

// Call handles a user's call. The reply may come much later, or never if the term ends.
func (c *Core) Call(now time.Time, message *protocol.Call, responder Responder) {
	if !c.ready() {
		if len(c.earlyCalls) < maxBacklog {
			c.earlyCalls = append(c.earlyCalls, func(now time.Time) { c.Call(now, message, responder) })
		}
		return
	}
	call := &activeCall{Call: message, Responder: responder, by: c.callerOf(message)}
	op, format := call.Operation()
	handle := c.handlers[op]
	switch {
	case call.Withdrawn:
		c.polls.withdraw(call.key())
		c.staging.withdraw(call.key())
	case format > c.state.Format && (op == string(protocol.Configure) || op == string(protocol.Preview)):
		call.fail(c.needsUpgrade(newerSetting))
	case format > c.state.Format:
		call.fail(c.needsUpgrade("an option of this request, such as --open-mode=truncate,"))
	case len(c.turns.queue) >= maxBacklog:
		call.askAgain()
	case handle == nil:
		call.fail(invalid("the leader, %s, does not know the call %.40q; upgrade skerry on every node",
			c.self.Name, call.Op))
	default:
		handle(c, now, call)
	}
}

// ready reports whether calls can be answered. A new cluster must know at least its own node, and no call should
// meet the rules of an older format than is needed, or settings that lack the file's accounts and their like.
func (c *Core) ready() bool {
	return c.began && c.state.Node(c.self.Name) != nil && !c.upgradeDue() && !c.fullSettingsDue()
}

func (c *Core) releaseEarlyCalls(now time.Time) {
	if len(c.earlyCalls) == 0 || !c.ready() {
		return
	}
	calls := c.earlyCalls
	c.earlyCalls = nil
	for _, handle := range calls {
		handle(now)
	}
}

func (c *Core) callerOf(call *protocol.Call) state.Caller {
	admin := call.IsAdmin(c.state.Settings.Admins)
	return state.Caller{UID: call.User.UID, Name: call.User.Name, Admin: admin}
}

// proposeFor proposes a call's entry. If applying it succeeds, onSuccess gets the answer and must reply.
// If the state has seen the call before, the entry changes nothing, and the answer is the first one.
func (c *Core) proposeFor(now time.Time, call *activeCall, entry state.Entry, onSuccess func(state.Answer)) {
	entry.Call = call.key()
	entry.By = call.by
	c.propose(now, entry, func(_ time.Time, effects *state.Effects) {
		switch {
		case effects == nil:
			call.askAgain()
		case effects.Answer.Error != nil:
			call.fail(effects.Answer.Error)
		default:
			onSuccess(effects.Answer)
		}
	})
}

// answerIfRepeated gives a call that was carried out before its first answer, since checking it again might now
// refuse it. An empty entry goes through the log all the same, which proves that this leader has its majority.
func (c *Core) answerIfRepeated(now time.Time, call *activeCall, onSuccess func(state.Answer)) bool {
	_, repeated := c.state.Answered(call.key())
	if repeated {
		c.proposeFor(now, call, state.Entry{}, onSuccess)
	}
	return repeated
}

// key ties the call's id to its caller, so that nobody can have another user's answer.
func (call *activeCall) key() string { return strconv.Itoa(int(call.User.UID)) + " " + call.ID }

// requireAdmin refuses the call unless an admin made it, and reports whether it may go on.
func (call *activeCall) requireAdmin(action string) bool {
	if !call.by.Admin {
		call.fail(denied("only root, or a group named under admins in the config file, may %s", action))
	}
	return call.by.Admin
}
