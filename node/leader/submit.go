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
	sizeOnArrival := c.sizeInQueue(&j, submission.Program)
	onSuccess := func(answer state.Answer) { c.replySubmitted(now, call, answer.Job, j.Owner != nil) }
	c.decideWithDependency(now, dependentDecision{
		call:       call,
		dependency: &j.Request.Dependency,
		mode:       func() turnMode { return c.submissionMode(j.User, sizeOnArrival) },
		onRepeat:   onSuccess,
		decide: func(now time.Time, past state.PastResults) {
			j.ID = c.state.LastJob + 1 // This is only a guess, for explanations. Apply gives the real id.
			if err := c.checkNewJob(now, &j); err != nil {
				call.fail(err)
				return
			}
			if submission.TestOnly {
				c.replyWithEstimate(now, call, &j)
				return
			}
			size := c.sizeInQueue(&j, submission.Program)
			if err := c.checkRoom(j.User, size, forNewJobs); err != nil {
				call.fail(err)
				return
			}
			submitted := &state.Submission{Job: j, Program: submission.Program, Past: past}
			c.proposeFor(now, call, state.Entry{Submitted: submitted}, onSuccess)
			c.queueBounds.noteProposal(c.turns.proposed, j.User.UID, size)
		},
	})
}

// sizeInQueue is what a new job would add to its owner's queue as that is now.
func (c *Core) sizeInQueue(j *job.Job, program *job.Program) state.QueueSize {
	return state.QueueSize{Jobs: 1, Bytes: state.RecordBytes(j) + c.state.ProgramBytes(j.User.UID, program)}
}

// checkNewJob admits a job, and refuses it if the voters' disks have no space for another.
func (c *Core) checkNewJob(now time.Time, j *job.Job) *api.Error {
	if err := admit(now, c.admissionSnapshot(j.User.UID), j); err != nil {
		return err
	}
	if err := c.driver.CheckDiskSpace(); err != nil {
		return invalid("%v", err)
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

// submissionMode is shared unless the submissions that are on their way could together pass a limit on the queue.
func (c *Core) submissionMode(user job.User, size state.QueueSize) turnMode {
	if c.state.Cluster().CountsQueued() || !c.hasRoomDespiteProposals(user, size, forNewJobs) {
		return exclusive
	}
	return shared
}

// admissionSnapshot is what admit needs for the jobs of one user. It never changes.
func (c *Core) admissionSnapshot(uid uint32) sched.Snapshot {
	// What can ever run does not depend on who is silent just now, so the state's view of the nodes will do.
	snapshot := sched.Snapshot{Cluster: c.state.Cluster()}
	if snapshot.Cluster.CountsQueued() {
		snapshot.Pending = c.state.PendingOf(uid) // That limit counts only the user's own waiting jobs.
	}
	return snapshot
}

// admit refuses a waiting job that could never run, and otherwise sets its partition and time limit.
func admit(now time.Time, snapshot sched.Snapshot, j *job.Job) *api.Error {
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
