package leader

// This file sums up the queue for the web's front page.

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/report"
	"skerry/sched"
)

// maxEstimatedQueue is the longest queue for which a web page gets passes of its own, to estimate starts or to explain
// a job. With a longer one, it gets what the last pass said.
const maxEstimatedQueue = 5000

func (c *Core) summarizeQueue(now time.Time, call *activeCall, _ *api.None) {
	c.planner.afterQuickPass(now, func(now time.Time) {
		snapshot := c.snapshot()
		reasons := c.planner.waits
		call.Respond(func(History) protocol.Reply {
			if len(snapshot.Pending) > 0 && len(snapshot.Pending) <= maxEstimatedQueue {
				reasons = waits{snapshot.Pending, sched.Estimates(now, snapshot)}
			}
			summary := newQueueSummary(snapshot, reasons)
			summary.Jobs = call.briefViews(summary.Jobs, reasons)
			return call.encode(summary)
		})
	})
}

func newQueueSummary(snapshot sched.Snapshot, reasons waits) api.QueueSummary {
	var summary api.QueueSummary
	var problems report.QueueSum
	var running []*job.Job
	for _, j := range slices.Backward(snapshot.Running) {
		if !j.State.Ended() {
			running = append(running, j)
			problems.NoteProblems(j, "")
		}
	}
	waitOf := reasons.reader()
	for _, j := range snapshot.Pending {
		summary.Waiting += j.Elements()
		problems.NoteProblems(j, waitOf(j.ID).Reason)
	}
	summary.Running = len(running)
	summary.Problems = problems.Problems()
	owner := func(j *job.Job) uint32 { return j.User.UID }
	summary.Jobs = slices.Concat(
		keepRoundRobin(running, api.MaxSummarized, owner),
		keepRoundRobin(inQueueOrder(snapshot.Pending, reasons), api.MaxSummarized, owner),
	)
	return summary
}
