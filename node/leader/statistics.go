package leader

// This file counts what the leader has done in its term, for sdiag.

import (
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
)

// countChange counts the change of a job that is still in the state.
func countChange(counters *api.Counters, change state.Change) {
	j := change.New
	before := job.Pending // An element that leaves its array's shared record is a new job, and has waited there.
	if change.Old != nil {
		before = change.Old.State
	} else if j.Array == nil || j.Array.ID == j.ID {
		counters.Submitted += j.Elements()
	}
	if before == job.Pending && j.State.Active() {
		counters.Started++
	}
	if before.Ended() || !j.State.Ended() {
		return
	}
	couldNotLaunch := j.Cause != nil && (j.Cause.Kind == job.ByBadLaunch || j.Cause.Kind == job.ByNodeFault)
	switch {
	case j.State == job.Cancelled:
		counters.Cancelled += j.Elements()
	case j.State == job.NodeFail || j.State == job.Deadline || couldNotLaunch:
		counters.Failed += j.Elements()
	default:
		counters.Completed += j.Elements()
	}
}

func countPass(counters *api.Counters, took time.Duration, depth int) {
	counters.Passes++
	counters.LastPass = took
	counters.LongestPass = max(counters.LongestPass, took)
	counters.AllPasses += took
	counters.LastDepth = depth
	counters.AllDepths += depth
}

func (c *Core) statistics(now time.Time, call *activeCall, _ *api.None) {
	reply := api.LeaderStatistics{Counters: c.counters, Now: now, Cluster: c.state.Settings.Cluster}
	pending := c.state.Pending()
	booked := c.state.Booked()
	call.Respond(func(History) protocol.Reply {
		counted := reply
		for _, j := range pending {
			counted.Pending += j.Elements()
		}
		for _, j := range booked {
			if j.State == job.Running {
				counted.Running++
			}
		}
		return call.encode(counted)
	})
}
