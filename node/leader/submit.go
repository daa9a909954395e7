package leader

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/job/wire"
	"skerry/node/api"
	"skerry/node/state"
	"skerry/sched"
)

// maxWaiting bounds the records of waiting jobs, and so the leader's memory. An array is one record.
const maxWaiting = 500_000

func (l *Logic) submit(now time.Time, c *call, s *api.Submission) {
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
	if l.repeated(now, c, accepted) {
		return
	}
	if err := checkSubmission(s, c.by); err != nil {
		c.fail(err)
		return
	}
	j := job.Job{ID: l.state.LastJob + 1, User: c.User, Request: s.Request, Array: s.Array, State: job.Pending, Submitted: now}
	if !s.Request.Batch && !s.Detached {
		j.Owner = &c.Process
	}
	l.withPasts(now, c, &j.Request.Dependency, func(now time.Time, pasts state.Pasts) {
		switch err := l.admit(now, &j); {
		case err != nil:
			c.fail(err)
		case s.TestOnly:
			l.estimate(now, c, &j)
		case l.state.Waiting() >= maxWaiting:
			c.fail(invalid("%d jobs are waiting, which is the most that a cluster holds; submit later, or as an array", maxWaiting))
		default:
			l.carryOut(now, c, state.Entry{Submitted: &state.Submission{Job: j, Program: s.Program, Past: pasts}}, accepted)
		}
	})
}

// admit has the scheduler judge a waiting job, and sets its partition and time limit.
func (l *Logic) admit(now time.Time, j *job.Job) *api.Error {
	// What can ever run does not depend on who is silent just now.
	snapshot := sched.Snapshot{Cluster: l.state.Cluster()}
	if snapshot.Cluster.CountsQueued() {
		snapshot.Running, snapshot.Pending = l.state.Booked(), l.state.Pending()
	}
	var err error
	if j.Partition, j.TimeLimit, err = sched.Admit(now, snapshot, j); err != nil {
		return invalid("%v", err)
	}
	if d := j.Request.Deadline; !d.IsZero() && now.Add(leastTime(j)).After(d) {
		return invalid("the job cannot end by its deadline; move --deadline, or lower --time or --time-min")
	}
	return nil
}

func (l *Logic) estimate(now time.Time, c *call, j *job.Job) {
	snapshot, cluster := l.snapshot(), l.state.Settings.Cluster
	j.ID = l.state.LastJob + 1
	c.Respond(func(Archive) Reply {
		snapshot.Pending = append(slices.Clip(snapshot.Pending), j)
		return Reply{Body: wire.Marshal(api.Submitted{ID: j.ID, Cluster: cluster, Estimate: new(sched.Explain(now, snapshot, j.ID))})}
	})
}

// withPasts finds how the ended targets of a dependency ended, in history if need be, and refuses unknown ones.
func (l *Logic) withPasts(now time.Time, c *call, d *job.Dependency, then func(time.Time, state.Pasts)) {
	pasts := state.Pasts{}
	var resume func(now time.Time)
	resume = func(now time.Time) {
		var missing []job.ID
		for _, condition := range d.Conditions {
			id := condition.On.ID
			if past, known := l.state.PastOf(id); past != nil {
				pasts[id] = *past
			} else if _, found := pasts[id]; !known && !found && condition.Kind != job.Singleton {
				missing = append(missing, id)
			}
		}
		if len(missing) == 0 {
			then(now, pasts)
			return
		}
		c.Continue(func(archive Archive) func(time.Time) {
			for _, id := range missing {
				past, err := readPast(archive, id)
				if err != nil {
					return func(time.Time) { c.fail(err) }
				}
				pasts[id] = past
			}
			return resume // Another target may have been forgotten meanwhile.
		})
	}
	resume(now)
}

func readPast(archive Archive, id job.ID) (past state.Past, _ *api.Error) {
	found := false
	err := archive.Each(job.Ref{ID: id}, func(j *job.Job) {
		if found = true; j.State == job.Completed {
			return
		}
		if past.Failed = true; j.Array.Shared() {
			past.Indexes = slices.AppendSeq(past.Indexes, j.Array.Waiting.All())
		} else if j.Array != nil && j.Array.ID == id {
			past.Indexes = append(past.Indexes, j.Array.Index)
		}
	})
	slices.Sort(past.Indexes)
	switch {
	case err != nil:
		return past, invalid("looking up job %d: %v", id, err)
	case !found:
		return past, invalid("Job dependency problem: there is no job %d to depend on; check --dependency", id)
	}
	return past, nil
}
