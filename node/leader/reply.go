package leader

import (
	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// A reply beyond either size takes a direct stream, since the hub drops what a slow reader cannot take.
const (
	maxHubJobs  = 200
	maxHubBytes = 1 << 20
)

// reply sends a body at once. The body must never change, since it is encoded without the lock.
func (call *activeCall) reply(body any) {
	call.RespondAtOnce(func() protocol.Reply { return call.encode(body) })
}

// replyThroughGate is reply for a body that may be large, and so slow to encode.
func (call *activeCall) replyThroughGate(body any) {
	call.Respond(func(History) protocol.Reply { return call.encode(body) })
}

func (call *activeCall) fail(err *api.Error) { call.send(protocol.Reply{Error: err}) }

// askAgain has the caller's daemon repeat the call, to whoever leads by then.
func (call *activeCall) askAgain() { call.send(protocol.Reply{Again: true}) }

func (call *activeCall) send(reply protocol.Reply) {
	call.RespondAtOnce(func() protocol.Reply { return reply })
}

// replyChanged and replyDone suit [Core.proposeFor].
func (call *activeCall) replyChanged(answer state.Answer) { call.reply(answer.Changed) }
func (call *activeCall) replyDone(state.Answer)           { call.reply(api.None{}) }

// needsStream reports whether a reply with that many jobs is too long for the way that this call came.
func (call *activeCall) needsStream(jobs int) bool { return !call.Stream && jobs > maxHubJobs }

// encode makes the reply that carries a body or, if that is too large for the hub, the one that asks for a stream.
func (call *activeCall) encode(body any) protocol.Reply {
	encoded := wire.Marshal(body)
	if !call.Stream && len(encoded) > maxHubBytes {
		return protocol.Reply{Large: true}
	}
	return protocol.Reply{Body: encoded}
}

// failure is the reply for an error of history's.
func failure(err error) protocol.Reply { return protocol.Reply{Error: invalid("%v", err)} }

func invalid(format string, args ...any) *api.Error { return api.Errorf(api.Invalid, format, args...) }

// denied begins with Slurm's words, which scripts look for.
func denied(format string, args ...any) *api.Error {
	return api.Errorf(api.Denied, "Access/permission denied: "+format, args...)
}
