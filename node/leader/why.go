package leader

import (
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/state"
	"skerry/sched"
)

// why replies with all that `skerry why` and `skerry show` need of a job or an array, live or ended.
func (c *Core) why(now time.Time, call *activeCall, ref *job.Ref) {
	const inFull = true
	c.describeJob(now, call, ref, inFull)
}

// quickWhy gives a job in a long queue only what the last pass said of it.
func (c *Core) quickWhy(now time.Time, call *activeCall, ref *job.Ref) {
	inFull := len(c.planner.waits.jobs) <= maxEstimatedQueue
	c.describeJob(now, call, ref, inFull)
}

func (c *Core) describeJob(now time.Time, call *activeCall, ref *job.Ref, inFull bool) {
	filter := &api.JobFilter{Refs: []job.Ref{*ref}, Steps: true}
	if err := checkFilter(filter); err != nil {
		call.fail(err)
		return
	}
	awaitPass := c.planner.afterQuickPass
	if inFull {
		awaitPass = c.planner.afterPass
	}
	awaitPass(now, func(now time.Time) {
		live := c.state.Select(*ref)
		l := c.newListing(now, call, filter)
		l.head.Obstacles = c.obstacles(live, call.by)
		l.ifEmpty = state.UnknownJob(*ref)
		if len(live) == 0 || live[0].Array != nil {
			// The job itself, or elements of its array, may have left the state.
			l.rows = &api.HistoryFilter{JobFilter: api.JobFilter{Refs: filter.Refs}}
		}
		snapshot := c.snapshot()
		redactor := c.newRedactor(call.by)
		outbox := c.state.Outbox().Copy()
		l.respond(func() {
			l.head.Undelivered = undelivered(outbox, *ref)
			l.jobs = candidates{live}.pick(filter.Passes)
			l.liveElements = map[job.ID]bool{}
			for _, j := range live {
				l.liveElements[j.ID] = true
			}
			i := slices.IndexFunc(l.jobs, func(j *job.Job) bool { return j.State == job.Pending })
			switch {
			case i < 0 || call.needsStream(len(l.jobs)):
			case inFull:
				l.head.Waiting = explain(now, snapshot, l.jobs[i].ID, redactor)
			default:
				l.head.Waiting = &sched.Explanation{Wait: l.reasons.of(l.jobs[i].ID)}
			}
		})
	})
}

// explain asks the scheduler why a job waits. It runs a pass, so it must be called without the lock.
func explain(now time.Time, snapshot sched.Snapshot, id job.ID, redactor *strings.Replacer) *sched.Explanation {
	explanation := sched.Explain(now, snapshot, id)
	for i, line := range explanation.Lines {
		explanation.Lines[i] = redactor.Replace(line)
	}
	return &explanation
}

// obstacles says, by node, what is wrong with the nodes that some jobs still have an alloc on.
func (c *Core) obstacles(jobs []*job.Job, by state.Caller) map[string]string {
	byNode := map[string]string{}
	for _, j := range jobs {
		for _, alloc := range j.Allocation {
			if alloc.Released {
				continue
			}
			if obstacle := obstacleOn(c.sessions[alloc.Node], j, by); obstacle != "" {
				byNode[alloc.Node] = obstacle
			}
		}
	}
	return byNode
}

// obstacleOn says what on a node holds up a job, or nothing. The session may be nil.
func obstacleOn(s *session, j *job.Job, by state.Caller) string {
	switch {
	case !s.responding():
		return "it is not responding"
	case s.heartbeat.Sick != "" && by.Admin:
		return s.heartbeat.Sick
	case s.heartbeat.Sick != "":
		return report.PublicReason(s.heartbeat.Sick)
	case len(s.heartbeat.Stuck) > 0 && j.State == job.Completing:
		return "a process will not die"
	}
	for _, problem := range slices.Backward(s.heartbeat.Problems) {
		if problem.Job == j.ID {
			return problem.What
		}
	}
	return ""
}

// newRedactor returns what takes the output of admins' hooks and health commands out of the scheduler's explanations,
// which quote why each node is out of service. For an admin it changes nothing.
func (c *Core) newRedactor(by state.Caller) *strings.Replacer {
	if by.Admin {
		return strings.NewReplacer()
	}
	var texts []string
	for _, n := range c.state.Nodes() {
		if n.Drain != nil && n.Drain.By == "" {
			texts = append(texts, n.Drain.Reason)
		}
		if s := c.sessions[n.Name]; s != nil && s.heartbeat.Sick != "" {
			texts = append(texts, s.heartbeat.Sick)
		}
	}
	// The longest goes first, since one text may be the start of another.
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, text := range texts {
		if public := report.PublicReason(text); public != text {
			pairs = append(pairs, text, public)
		}
	}
	return strings.NewReplacer(pairs...)
}
