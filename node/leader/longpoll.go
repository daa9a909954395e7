package leader

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/protocol"
)

// longPolls is the calls that wait for a job to change, such as an srun whose job has not started.
type longPolls struct {
	byJob map[job.ID][]*longPoll // Each list is in the order of arrival.
	// jobOf says which job each call waits for, by the call's key.
	jobOf map[string]job.ID
}

// longPoll is one waiting call.
type longPoll struct {
	call     *activeCall
	try      pollFunc
	deadline time.Time
	// renewable says that the deadline is only the leader's, and the caller wants to wait longer.
	renewable bool
}

// pollFunc replies to a waiting call if it can, and reports whether it did. When timedOut is set, it should.
type pollFunc func(now time.Time, timedOut bool) (replied bool)

func newLongPolls() longPolls {
	return longPolls{byJob: map[job.ID][]*longPoll{}, jobOf: map[string]job.ID{}}
}

// add calls try now and after each change to the job, until it replies. A timeout of zero is none.
func (p *longPolls) add(now time.Time, call *activeCall, id job.ID, timeout time.Duration, try pollFunc) {
	p.withdraw(call.key()) // A repeat replaces the call that its sender gave up on.
	if try(now, false) {
		return
	}
	poll := &longPoll{call: call, try: try, deadline: now.Add(protocol.MaxLongPoll), renewable: true}
	if left := timeout - call.Waited; timeout > 0 && left < protocol.MaxLongPoll {
		poll.deadline = now.Add(left)
		poll.renewable = false
	}
	p.byJob[id] = append(p.byJob[id], poll)
	p.jobOf[call.key()] = id
}

// retry tries the calls that wait for a job again.
func (p *longPolls) retry(now time.Time, id job.ID) {
	if len(p.byJob[id]) > 0 {
		p.removeIf(id, func(poll *longPoll) bool { return poll.try(now, false) })
	}
}

func (p *longPolls) retryAll(now time.Time) {
	for _, id := range slices.Sorted(maps.Keys(p.byJob)) {
		p.retry(now, id)
	}
}

// withdraw drops a call without a reply.
func (p *longPolls) withdraw(key string) {
	if id, found := p.jobOf[key]; found {
		p.removeIf(id, func(poll *longPoll) bool { return poll.call.key() == key })
	}
}

// expire replies to the calls whose deadlines have passed.
func (p *longPolls) expire(now time.Time) {
	for _, id := range slices.Sorted(maps.Keys(p.byJob)) {
		p.removeIf(id, func(poll *longPoll) bool {
			switch {
			case now.Before(poll.deadline):
				return false
			case poll.renewable:
				poll.call.askAgain()
				return true
			}
			return poll.try(now, true)
		})
	}
}

// removeIf calls done for each of a job's waiting calls, in order, and drops those for which it reports true.
func (p *longPolls) removeIf(id job.ID, done func(*longPoll) bool) {
	p.byJob[id] = slices.DeleteFunc(p.byJob[id], func(poll *longPoll) bool {
		if !done(poll) {
			return false
		}
		delete(p.jobOf, poll.call.key())
		return true
	})
	if len(p.byJob[id]) == 0 {
		delete(p.byJob, id)
	}
}
