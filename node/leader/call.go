package leader

import (
	"strconv"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// Archive is the history that the leader reads. It does I/O, so only an Answer may use it.
type Archive interface {
	Query(f *api.HistoryFilter, after uint64) (jobs []*job.Job, next uint64, err error)
	Each(ref job.Ref, visit func(*job.Job)) error
}

// Answer makes a call's reply. It runs without the lock, so it may be slow, and may use only what never changes.
type Answer func(Archive) protocol.Reply

// Responder takes a call's answer, once.
type Responder interface {
	Respond(Answer)
	// Continue runs work without the lock, and then what it returns with the lock.
	Continue(work func(Archive) func(now time.Time))
}

// call is a Call being handled.
type call struct {
	*protocol.Call
	Responder
	by state.Caller
}

// key ties the call's id to its caller, so that nobody can have another's answer.
func (c *call) key() string { return strconv.Itoa(int(c.User.UID)) + " " + c.ID }

// reply answers with a body of any size: one that the hub cannot carry takes a direct stream.
func (c *call) reply(body any) {
	c.Respond(func(Archive) protocol.Reply { return c.listing(body, nil, nil) })
}

func (c *call) fail(err *api.Error) {
	c.Respond(func(Archive) protocol.Reply { return protocol.Reply{Error: err} })
}

func (c *call) again() {
	c.Respond(func(Archive) protocol.Reply { return protocol.Reply{Again: true} })
}

type handler func(l *Core, now time.Time, c *call)

// handle ties a method to the operation whose request it takes.
func handle[Q, R any](op api.Call[Q, R], method func(*Core, time.Time, *call, *Q)) (string, handler) {
	return string(op), func(l *Core, now time.Time, c *call) {
		request := new(Q)
		if err := wire.Unmarshal(c.Body, request); err != nil {
			c.fail(invalid("the request cannot be read (%v); use the commands of this cluster's skerry", err))
			return
		}
		method(l, now, c, request)
	}
}

func handlers() map[string]handler {
	all := map[string]handler{}
	add := func(op string, h handler) { all[op] = h }
	add(handle(api.Submit, (*Core).submit))
	add(handle(api.Cancel, (*Core).cancel))
	add(handle(api.Control, (*Core).control))
	add(handle(api.Update, (*Core).update))
	add(handle(api.Release, (*Core).release))
	add(handle(api.CreateStep, (*Core).createStep))
	add(handle(api.Await, (*Core).await))
	add(handle(api.AwaitStep, (*Core).awaitStep))
	add(handle(api.Jobs, (*Core).listJobs))
	add(handle(api.History, (*Core).listHistory))
	add(handle(api.Why, (*Core).why))
	add(handle(api.Script, (*Core).script))
	add(handle(api.Shares, (*Core).shares))
	add(handle(api.Cluster, (*Core).describeCluster))
	add(handle(api.Outages, (*Core).outages))
	add(handle(api.UpdateNodes, (*Core).updateNodes))
	add(handle(api.Reserve, (*Core).reserve))
	add(handle(protocol.Configure, (*Core).configure))
	add(string(api.Backup), func(_ *Core, _ time.Time, c *call) {
		if c.needAdmin("make a backup") {
			c.reply(api.None{})
		}
	})
	return all
}

// Call handles a user's call. The answer may come much later, or never if the term ends.
func (l *Core) Call(now time.Time, c *protocol.Call, responder Responder) {
	if !l.ready() {
		if len(l.early) < maxEarly {
			l.early = append(l.early, func(now time.Time) { l.Call(now, c, responder) })
		}
		return
	}
	handled := &call{Call: c, Responder: responder, by: l.caller(c)}
	op, format := c.Operation()
	switch h := l.handlers[op]; {
	case c.Withdrawn:
		l.withdraw(handled.key())
	case format > l.state.Format:
		handled.fail(l.needsUpgrade("an option of this request, such as --open-mode=truncate,"))
	case len(l.turns.queue) >= maxEarly:
		handled.again()
	case h == nil:
		handled.fail(invalid("the leader, %s, does not know the call %.40q; upgrade skerry on every node", l.self.Name, c.Op))
	default:
		h(l, now, handled)
	}
}

// carryOut commits a call's entry, and passes the answer to then. A repeated call gets the first answer.
func (l *Core) carryOut(now time.Time, c *call, e state.Entry, then func(state.Answer)) {
	e.Call = c.key()
	e.By = c.by
	l.commit(now, e, func(_ time.Time, effects *state.Effects) {
		switch {
		case effects == nil:
			c.again()
		case effects.Answer.Error != nil:
			c.fail(effects.Answer.Error)
		default:
			then(effects.Answer)
		}
	})
}

// repeated answers a call that was carried out before, which judging it again might now refuse.
// It goes through the log all the same, since the first entry may not be safe on a second disk yet.
func (l *Core) repeated(now time.Time, c *call, then func(state.Answer)) bool {
	_, found := l.state.Answered(c.key())
	if found {
		l.carryOut(now, c, state.Entry{}, then)
	}
	return found
}

func (c *call) needAdmin(what string) bool {
	if !c.by.Admin {
		c.fail(api.Errorf(api.Denied, "Access/permission denied: only root, or a group named under admins in the config file, may %s", what))
	}
	return c.by.Admin
}
