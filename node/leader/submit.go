package leader

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/sched"
)

// maxWaiting bounds the records of waiting jobs, and so the leader's memory. An array is one record.
const maxWaiting = 500_000

func (l *Core) submit(now time.Time, c *call, s *api.Submission) {
	accepted := func(a state.Answer) {
		reply := api.Submitted{ID: a.Job, Cluster: l.state.Settings.Cluster}
		if s.Request.Batch || s.Detached { // These outlive their caller, which must soon know what to cancel.
			c.reply(reply)
			return
		}
		l.planner.afterPass(now, func(time.Time) { // Its caller would only ask for this next.
			if j := l.state.Job(a.Job); j != nil && j.State == job.Running {
				reply.Started = withoutSteps(j)
			}
			c.reply(reply)
		})
	}
	if err := checkSubmission(s, c.by); err != nil {
		c.fail(err)
		return
	}
	j := job.Job{User: c.User, Request: s.Request, Array: s.Array, State: job.Pending, Submitted: now}
	if !s.Request.Batch && !s.Detached {
		j.Owner = &c.Process
	}
	l.withPasts(now, c, l.submissionAccess, accepted, &j.Request.Dependency, func(now time.Time, pasts state.PastResults) {
		j.ID = l.state.LastJob + 1
		full := l.world.LowOnRoom()
		switch err := l.admit(now, &j); {
		case err != nil:
			c.fail(err)
		case full != nil:
			c.fail(invalid("%v", full))
		case s.TestOnly:
			l.estimate(now, c, &j)
		case l.state.Waiting() >= maxWaiting:
			c.fail(invalid("%d jobs are waiting, which is the most that a cluster holds; submit later, or as an array", maxWaiting))
		default:
			l.carryOut(now, c, state.Entry{Submitted: &state.Submission{Job: j, Program: s.Program, Past: pasts}}, accepted)
		}
	})
}

// submissionAccess is shared unless submissions that are on their way could together pass a limit on waiting jobs.
func (l *Core) submissionAccess() access {
	onTheirWay := int(l.turns.proposed - l.turns.settled)
	if l.state.Cluster().CountsQueued() || l.state.Waiting()+onTheirWay >= maxWaiting {
		return exclusive
	}
	return shared
}

// admit has the scheduler judge a waiting job, and sets its partition and time limit.
// Moved is the jobs that the same call puts into other partitions.
func (l *Core) admit(now time.Time, j *job.Job, moved ...*job.Job) *api.Error {
	// What can ever run does not depend on who is silent just now.
	snapshot := sched.Snapshot{Cluster: l.state.Cluster()}
	if snapshot.Cluster.CountsQueued() {
		snapshot.Running, snapshot.Pending = l.state.Booked(), append(slices.Clip(l.state.Pending()), moved...)
	}
	var err error
	j.Partition, j.TimeLimit, err = sched.Admit(now, snapshot, j)
	if err != nil {
		return invalid("%v", err)
	}
	return nil
}

func (l *Core) estimate(now time.Time, c *call, j *job.Job) {
	snapshot := l.snapshot()
	cluster := l.state.Settings.Cluster
	hideOutput := l.outputHider(c.by.Admin)
	c.Respond(func(Archive) protocol.Reply {
		snapshot.Pending = append(slices.Clip(snapshot.Pending), j)
		explanation := sched.Explain(now, snapshot, j.ID)
		for i, line := range explanation.Lines {
			explanation.Lines[i] = hideOutput.Replace(line)
		}
		return c.listing(api.Submitted{ID: j.ID, Cluster: cluster, Estimate: &explanation}, nil, nil)
	})
}

// withPasts calls decide in its turn, with how the ended targets of a dependency ended. It looks in history
// if need be, between turns, and refuses unknown targets. A repeated call gets its first answer instead.
func (l *Core) withPasts(
	now time.Time, c *call, access func() access, answer func(state.Answer), d *job.Dependency, decide func(time.Time, state.PastResults),
) {
	pasts := state.PastResults{}
	var try func(now time.Time)
	try = func(now time.Time) {
		if l.repeated(now, c, answer) {
			return
		}
		if err := l.checkElements(d); err != nil {
			c.fail(err)
			return
		}
		missing := l.findPasts(d, pasts)
		if len(missing) == 0 {
			decide(now, pasts)
			return
		}
		format := l.state.Format
		c.Continue(func(archive Archive) func(time.Time) {
			for _, id := range missing {
				past, err := readPast(archive, id, format)
				if err != nil {
					return func(time.Time) { c.fail(err) }
				}
				pasts[id] = past
			}
			// Another target may have been forgotten meanwhile.
			return func(now time.Time) { l.inTurn(now, access, try) }
		})
	}
	l.inTurn(now, access, try)
}

// checkElements refuses a dependency on elements that an array does not have, which would be met at once.
func (l *Core) checkElements(d *job.Dependency) *api.Error {
	for _, c := range d.Conditions {
		elements, isArray := l.state.ElementsOf(c.On.ID)
		if isArray && len(c.On.Indexes) > 0 && len(c.On.Indexes.Intersect(elements)) == 0 {
			return invalid("Job dependency problem: there is no job %.60s to depend on; check --dependency", c.On)
		}
	}
	return nil
}

// findPasts adds what the state knows to pasts, and returns the targets that are in neither.
func (l *Core) findPasts(d *job.Dependency, pasts state.PastResults) (missing []job.ID) {
	seen := map[job.ID]bool{}
	for _, condition := range d.Conditions {
		id := condition.On.ID
		if seen[id] || condition.Kind == job.Singleton {
			continue
		}
		seen[id] = true
		past, known := l.state.PastOf(id)
		if past != nil {
			pasts[id] = *past
		}
		if _, found := pasts[id]; !known && !found {
			missing = append(missing, id)
		}
	}
	return missing
}

func readPast(archive Archive, id job.ID, format int) (state.PastResult, *api.Error) {
	found := false
	failed := false
	var failures []job.Indexes
	err := archive.Each(job.Ref{ID: id}, func(j *job.Job) {
		found = true
		if j.State == job.Completed {
			return
		}
		failed = true
		if j.Array != nil && (j.Array.ID == id || j.Array.Shared()) {
			failures = append(failures, state.RefTo(j).Indexes)
		}
	})
	switch {
	case err != nil:
		return state.PastResult{}, invalid("looking up job %d: %v", id, err)
	case !found:
		return state.PastResult{}, invalid("Job dependency problem: there is no job %d to depend on; check --dependency", id)
	}
	return state.NewPastResult(format, failed, job.Union(failures...)), nil
}
