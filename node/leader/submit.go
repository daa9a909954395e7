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

// submit accepts a new job from sbatch, srun or salloc.
func (c *Core) submit(now time.Time, call *activeCall, submission *api.Submission) {
	if err := checkSubmission(submission, call.by); err != nil {
		call.fail(err)
		return
	}
	j := job.Job{
		User:      call.User,
		Request:   submission.Request,
		Array:     submission.Array,
		State:     job.Pending,
		Submitted: now,
	}
	if !submission.Request.Batch && !submission.Detached {
		j.Owner = &call.Process
	}
	onSuccess := func(answer state.Answer) { c.replySubmitted(now, call, answer.Job, j.Owner != nil) }
	c.decideWithDependency(now, dependentDecision{
		call:       call,
		dependency: &j.Request.Dependency,
		mode:       c.submissionMode,
		onRepeat:   onSuccess,
		decide: func(now time.Time, past state.PastResults) {
			j.ID = c.state.LastJob + 1 // This is only a guess, for explanations. Apply gives the real id.
			if err := c.checkNewJob(now, &j, submission.TestOnly); err != nil {
				call.fail(err)
				return
			}
			if submission.TestOnly {
				c.replyWithEstimate(now, call, &j)
				return
			}
			submitted := &state.Submission{Job: j, Program: submission.Program, Past: past}
			c.proposeFor(now, call, state.Entry{Submitted: submitted}, onSuccess)
		},
	})
}

// checkNewJob admits a job, and refuses it if the cluster has no space for another.
func (c *Core) checkNewJob(now time.Time, j *job.Job, testOnly bool) *api.Error {
	if err := c.admit(now, j, nil); err != nil {
		return err
	}
	if err := c.driver.CheckDiskSpace(); err != nil {
		return invalid("%v", err)
	}
	if !testOnly && c.state.Waiting() >= maxWaiting {
		return invalid("%d jobs are waiting, which is the most that a cluster holds; submit later, or as an array",
			maxWaiting)
	}
	return nil
}

// replySubmitted tells the caller the new job's id.
func (c *Core) replySubmitted(now time.Time, call *activeCall, id job.ID, endsWithCaller bool) {
	reply := api.Submitted{ID: id, Cluster: c.state.Settings.Cluster}
	if !endsWithCaller {
		call.reply(reply) // The job outlives its caller, which must soon know what to cancel.
		return
	}
	// An srun or salloc would ask for the started job next, so waiting for one pass saves it a call.
	c.planner.afterPass(now, func(time.Time) {
		if j := c.state.Job(id); j != nil && j.State == job.Running {
			reply.Started = withoutSteps(j)
		}
		call.reply(reply)
	})
}

// submissionMode is shared unless the submissions that are on their way could together pass a limit on waiting jobs.
func (c *Core) submissionMode() turnMode {
	onTheirWay := int(c.turns.proposed - c.turns.settled)
	if c.state.Cluster().CountsQueued() || c.state.Waiting()+onTheirWay >= maxWaiting {
		return exclusive
	}
	return shared
}

// admit refuses a waiting job that could never run, and otherwise sets its partition and time limit.
// Moved is the jobs that the same call has put into other partitions, where they count towards the limits.
func (c *Core) admit(now time.Time, j *job.Job, moved []*job.Job) *api.Error {
	// What can ever run does not depend on who is silent just now, so the state's view of the nodes will do.
	snapshot := sched.Snapshot{Cluster: c.state.Cluster()}
	if snapshot.Cluster.CountsQueued() {
		snapshot.Running = c.state.Booked()
		snapshot.Pending = append(slices.Clip(c.state.Pending()), moved...)
	}
	partition, limit, err := sched.Admit(now, snapshot, j)
	if err != nil {
		return invalid("%v", err)
	}
	j.Partition = partition
	j.TimeLimit = limit
	return nil
}

// replyWithEstimate answers --test-only with when and where the job would start.
func (c *Core) replyWithEstimate(now time.Time, call *activeCall, j *job.Job) {
	snapshot := c.snapshot()
	cluster := c.state.Settings.Cluster
	redactor := c.newRedactor(call.by)
	call.Respond(func(History) protocol.Reply {
		snapshot.Pending = append(slices.Clip(snapshot.Pending), j)
		estimate := explain(now, snapshot, j.ID, redactor)
		return call.encode(api.Submitted{ID: j.ID, Cluster: cluster, Estimate: estimate})
	})
}
