// Package forward sends a daemon's calls to whichever node leads.
//
// A call goes over the leader's hub, and is repeated until it is answered or no leader has been heard from for
// leaderTimeout. So it outlasts an election. Repeating is safe because the call keeps its id, and the cluster
// remembers the ids of the calls that changed something. A reply that is too large or too slow for the hub is asked
// for again over a direct stream. There only silence is timed, and a long reply is passed on page by page.
// A call that is large itself goes over a stream from the start, in pieces.
package forward

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"skerry/bus"
	"skerry/internal/wake"
	"skerry/internal/wire"
	"skerry/node/api"
	"skerry/node/consensus"
	"skerry/node/protocol"
)

const (
	// leaderTimeout is how long a call waits for a leader, which is enough for several elections.
	leaderTimeout = 12 * time.Second
	// replyTimeout is how long a reply may take before the call is taken for lost, and repeated.
	replyTimeout = 4 * time.Second
	// slowestLink is the bytes a second that a large call is given on top of that. It is a tenth of 100 Mbit/s, since
	// others share the link.
	slowestLink = 1 << 20
	// retryPause comes before the repetition of a call that failed or came too early.
	retryPause = 20 * time.Millisecond
	// nextPollPause comes before the repetition of a long poll that ran its time.
	nextPollPause = time.Millisecond
)

// Leader is a node's way to the leader, which may be the node itself. It is safe for concurrent use.
type Leader struct {
	member *consensus.Member
}

// NewLeader returns a Leader that follows the elections that member sees.
func NewLeader(member *consensus.Member) *Leader { return &Leader{member: member} }

// Call has the leader answer a call, and returns the body of the reply.
func (l *Leader) Call(ctx context.Context, call protocol.Call) (wire.Raw, error) {
	call.Paged = false
	return l.repeat(ctx, call, 0, nil)
}

// PageFunc takes one page of a reply, and reports whether it wants the next.
type PageFunc func(page wire.Raw) bool

// CallInPages is Call for a caller that may have asked for pages. It gives onPage all but the last, which it returns.
func (l *Leader) CallInPages(ctx context.Context, call protocol.Call, onPage PageFunc) (wire.Raw, error) {
	return l.repeat(ctx, call, 0, onPage)
}

// LongPoll is Call for a call that waits for something, such as the end of a job. It lasts as long as that takes.
func (l *Leader) LongPoll(ctx context.Context, call protocol.Call) (wire.Raw, error) {
	call.Paged = false
	return l.repeat(ctx, call, protocol.MaxLongPoll, nil)
}

// Ask makes a new call with the identity and the rights of the caller of another, and decodes the reply.
func Ask[Q, R any](ctx context.Context, leader *Leader, as protocol.Call, op api.Call[Q, R], request Q) (R, error) {
	body, err := leader.Call(ctx, newCall(as, string(op), request))
	if err != nil {
		var none R
		return none, err
	}
	return op.Decode(body)
}

// AskInPages is Ask for a reply that may be long. It gives visit each page, as api.Call.EachPage does.
func AskInPages[Q, R any](
	ctx context.Context, leader *Leader, as protocol.Call, op api.Call[Q, R], request Q, visit func(R) error,
) error {
	var visitErr error
	onPage := func(body wire.Raw) bool {
		page, err := op.Decode(body)
		if err == nil {
			err = visit(page)
		}
		visitErr = err
		return err == nil
	}
	call := newCall(as, string(op), request)
	call.Paged = true
	last, err := leader.CallInPages(ctx, call, onPage)
	if err == nil {
		onPage(last)
	}
	return cmp.Or(visitErr, err)
}

func newCall(as protocol.Call, op string, request any) protocol.Call {
	as.Request = api.Request{
		Format: wire.FormatOf(request),
		Op:     op,
		ID:     rand.Text(),
		Body:   wire.Marshal(request),
	}
	return as
}

// attempt is what came of sending a call once.
type attempt struct {
	protocol.Reply
	// heard is when the leader last said that it is at work on the call, or zero. It is set with an error too.
	heard time.Time
}

// repeat sends a call until it is answered. The leader may keep it for pollTime each time before it replies.
func (l *Leader) repeat(
	ctx context.Context, call protocol.Call, pollTime time.Duration, onPage PageFunc,
) (wire.Raw, error) {
	isLongPoll := pollTime > 0
	began := time.Now()
	lastContact := began
	sent := false
	for {
		err := l.awaitLeader(ctx, lastContact.Add(leaderTimeout))
		if ctx.Err() != nil {
			l.withdraw(call)
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, l.noLeaderError(call, sent)
		}

		call.Waited = time.Since(began)
		reply, err := l.send(ctx, call.ForLeader(), pollTime, onPage)
		sent = true
		if reply.heard.After(lastContact) {
			lastContact = reply.heard
		}
		if l.mayBeStaging(call, began) {
			lastContact = time.Now()
		}
		switch {
		case errors.Is(err, bus.ErrTooLarge):
			return nil, err
		case err != nil:
			if isLongPoll && errors.Is(err, bus.ErrDisconnected) {
				lastContact = time.Now() // The leader was there until now.
			}
			wake.After(ctx, retryPause)
		case reply.Large:
			call.Stream = true
			lastContact = time.Now()
		case reply.Again && isLongPoll:
			lastContact = time.Now()
			wake.After(ctx, nextPollPause)
		case reply.Again:
			wake.After(ctx, retryPause)
		case reply.Error != nil:
			return nil, reply.Error
		default:
			return reply.Body, nil
		}
	}
}

// awaitLeader waits for a connection to a leader's hub. Past the deadline it fails even if there is one, since that
// leader has then left the call unanswered for too long.
func (l *Leader) awaitLeader(ctx context.Context, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.member.Client().Wait(ctx)
}

// send sends a call once.
func (l *Leader) send(
	ctx context.Context, call protocol.Call, pollTime time.Duration, onPage PageFunc,
) (attempt, error) {
	if call.Stream {
		return l.sendByStream(ctx, call, onPage)
	}
	travelTime := time.Duration(len(call.Body)) * time.Second / slowestLink
	ctx, cancel := context.WithTimeout(ctx, pollTime+replyTimeout+travelTime)
	defer cancel()
	var result attempt
	data, err := l.request(ctx, wire.Marshal(call))
	if err != nil {
		return result, err
	}
	err = wire.Unmarshal(data, &result.Reply)
	return result, err
}

// withdraw tells the leader that nobody waits for the call any more.
func (l *Leader) withdraw(call protocol.Call) {
	call.Withdrawn = true
	call.Body = nil
	// If this message is lost, the call only lapses later.
	_ = l.member.Client().Publish(protocol.CallSubject, wire.Marshal(call))
}

func (l *Leader) noLeaderError(call protocol.Call, sent bool) error {
	why := cmp.Or(l.member.Status().Waiting, "the leader does not answer; see `skerry status`")
	if sent && call.Op == string(api.Submit) {
		why += ". " + api.MaybeAccepted
	}
	return api.Errorf(api.Unreachable, "%s", why)
}

// The leader takes a large job or step through its log in pieces, in turn with those of other calls, and says nothing
// meanwhile. At 100 Mbit/s, the most that it accepts at once takes under a minute.
const (
	stagedCallBytes = 128 << 10
	maxStagingTime  = 2 * time.Minute
)

// mayBeStaging reports whether a call's silence may be that. The leader's hub is up only while it has a majority.
func (l *Leader) mayBeStaging(call protocol.Call, began time.Time) bool {
	return len(call.Body) > stagedCallBytes && time.Since(began) < maxStagingTime && l.member.Client().Connected()
}
