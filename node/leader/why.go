package leader

import (
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/report"
	"skerry/node/state"
	"skerry/sched"
)

// why replies with all that `skerry why` and `skerry show` need of a job or an array, live or ended.
func (c *Core) why(now time.Time, call *activeCall, ref *job.Ref) {
	filter := &api.JobFilter{Refs: []job.Ref{*ref}, Steps: true}
	if err := checkFilter(filter); err != nil {
		call.fail(err)
		return
	}
	c.planner.afterPass(now, func(now time.Time) {
		live := c.state.Select(*ref)
		reply := api.Explained{JobList: c.newList(now), Obstacles: c.obstacles(live, call.by)}
		reasons := c.planner.waits
		snapshot := c.snapshot()
		redactor := c.newRedactor(call.by)
		call.Respond(func(history History) protocol.Reply {
			ended, err := readEnded(history, *ref, live)
			if err != nil {
				return failure(err)
			}
			jobs := candidates{live, ended}.pick(filter.Passes)
			if len(jobs) == 0 {
				return protocol.Reply{Error: state.UnknownJob(*ref)}
			}
			if call.needsStream(len(jobs)) {
				return protocol.Reply{Large: true}
			}
			if i := slices.IndexFunc(jobs, func(j *job.Job) bool { return j.State == job.Pending }); i >= 0 {
				reply.Waiting = explain(now, snapshot, jobs[i].ID, redactor)
			}
			reply.Jobs = call.viewsOf(jobs, filter, reasons)
			return call.encode(reply)
		})
	})
}

// readEnded finds the jobs of a reference that have left the state: the job itself, or elements of its array.
func readEnded(history History, ref job.Ref, live []*job.Job) ([]*job.Job, error) {
	if len(live) > 0 && live[0].Array == nil {
		return nil, nil
	}
	isLive := map[job.ID]bool{}
	for _, j := range live {
		isLive[j.ID] = true
	}
	var ended []*job.Job
	err := history.Each(ref, func(j *job.Job) {
		if !isLive[j.ID] {
			ended = append(ended, j)
		}
	})
	return ended, err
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
