// Package forward sends a daemon's calls to whichever node leads.
//
// A call goes over the leader's hub, and is repeated until it is answered or no leader has been heard from for
// leaderTimeout. So it outlasts an election. Repeating is safe because the call keeps its id, and the cluster
// remembers the ids of the calls that changed something. A reply that is too large for the hub is asked for again
// over a direct stream.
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
	return l.repeat(ctx, call, 0)
}

// LongPoll is Call for a call that waits for something, such as the end of a job. It lasts as long as that takes.
func (l *Leader) LongPoll(ctx context.Context, call protocol.Call) (wire.Raw, error) {
	return l.repeat(ctx, call, protocol.MaxLongPoll)
}

// Ask makes a new call with the identity and the rights of the caller of another, and decodes the reply.
func Ask[Q, R any](ctx context.Context, leader *Leader, as protocol.Call, op api.Call[Q, R], request Q) (R, error) {
	call := as
	call.Request = api.Request{
		Format: wire.FormatOf(request),
		Op:     string(op),
		ID:     rand.Text(),
		Body:   wire.Marshal(request),
	}
	body, err := leader.Call(ctx, call)
	if err != nil {
		var none R
		return none, err
	}
	return op.Decode(body)
}

// repeat sends a call until it is answered. The leader may keep it for pollTime each time before it replies.
func (l *Leader) repeat(ctx context.Context, call protocol.Call, pollTime time.Duration) (wire.Raw, error) {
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
		reply, err := l.send(ctx, call.ForLeader(), pollTime)
		sent = true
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
func (l *Leader) send(ctx context.Context, call protocol.Call, pollTime time.Duration) (protocol.Reply, error) {
	if call.Stream {
		return l.sendByStream(ctx, call)
	}
	ctx, cancel := context.WithTimeout(ctx, pollTime+replyTimeout)
	defer cancel()
	var reply protocol.Reply
	data, err := l.member.Client().Request(ctx, protocol.CallSubject, wire.Marshal(call))
	if err != nil {
		return reply, err
	}
	err = wire.Unmarshal(data, &reply)
	return reply, err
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
