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

// submitCall is a call for a new job, from its arrival until its entry is proposed.
type submitCall struct {
	*activeCall
	submission *api.Submission
	// job has not been admitted. Each check admits a copy.
	job       job.Job
	mode      func() turnMode
	onSuccess func(state.Answer)
}

// submit accepts a new job from sbatch, srun or salloc.
func (c *Core) submit(now time.Time, active *activeCall, submission *api.Submission) {
	if c.staging.takeOver(active) {
		return
	}
	if err := checkSubmission(submission, active.by); err != nil {
		active.fail(err)
		return
	}
	call := &submitCall{activeCall: active, submission: submission}
	call.job = job.Job{
		User:      call.User,
		Request:   submission.Request,
		Array:     submission.Array,
		State:     job.Pending,
		Submitted: now,
	}
	if !submission.Request.Batch && !submission.Detached {
		call.job.Owner = &call.Process
	}
	sizeOnArrival := c.sizeInQueue(&call.job, submission.Program)
	call.mode = func() turnMode { return c.submissionMode(call.User, sizeOnArrival) }
	call.onSuccess = func(answer state.Answer) { c.replySubmitted(now, active, answer.Job, call.job.Owner != nil) }
	c.decideWithDependency(now, dependentDecision{
		call:       active,
		dependency: &call.job.Request.Dependency,
		mode:       call.mode,
		onRepeat:   call.onSuccess,
		decide:     func(now time.Time, past state.PastResults) { c.decideSubmission(now, call, past) },
	})
}

// decideSubmission runs in the call's turn. For a large job it gives the turn up, and takes another later.
func (c *Core) decideSubmission(now time.Time, call *submitCall, past state.PastResults) {
	j, size, err := c.checkSubmitCall(now, call)
	entry := call.entryFor(j, past)
	switch {
	case err != nil:
		c.refuseUnlessNewsIsDue(call.activeCall, err)
	case call.submission.TestOnly:
		c.replyWithEstimate(now, call.activeCall, j)
	case c.needsStaging(len(call.Body)):
		c.stage(now, call.activeCall, entry, func(now time.Time) {
			c.inTurn(now, call.mode, func(now time.Time) { c.decideStagedSubmission(now, call, past) })
		})
	default:
		c.proposeFor(now, call.activeCall, entry, call.onSuccess)
		c.queueBounds.noteProposal(c.turns.proposed, j.User.UID, size)
	}
}

func (call *submitCall) entryFor(admitted *job.Job, past state.PastResults) state.Entry {
	return state.Entry{Submitted: &state.Submission{Job: *admitted, Program: call.submission.Program, Past: past}}
}

// decideStagedSubmission checks a call again, since the state has moved on while its bulk was being staged.
func (c *Core) decideStagedSubmission(now time.Time, call *submitCall, past state.PastResults) {
	if c.staging.byCall[call.key()].withdrawn {
		c.unstage(now, call.activeCall)
		return
	}
	if missing := c.addPastFromState(&call.job.Request.Dependency, past); len(missing) > 0 {
		c.unstage(now, call.activeCall)
		call.askAgain() // A job that it depends on has left the state. The repeat finds that in history.
		return
	}
	j, size, err := c.checkSubmitCall(now, call)
	if err != nil {
		c.unstage(now, call.activeCall)
		call.fail(err)
		return
	}
	c.proposeStaged(now, call.activeCall, call.entryFor(j, past), func(_ time.Time, effects *state.Effects) {
		if effects == nil || effects.Answer.Error != nil {
			call.askAgain() // The term has ended, or pieces were missing.
			return
		}
		call.onSuccess(effects.Answer)
	})
	c.queueBounds.noteProposal(c.turns.proposed, j.User.UID, size)
}

// checkSubmitCall returns the admitted job, and what it adds to the queue. A test needs no room there.
func (c *Core) checkSubmitCall(now time.Time, call *submitCall) (*job.Job, state.QueueSize, *api.Error) {
	j := new(call.job)
	j.ID = c.state.NextJob() // This is only a guess, for explanations. Apply gives the real id.
	if err := c.checkNewJob(now, j); err != nil || call.submission.TestOnly {
		return j, state.QueueSize{}, err
	}
	size := c.sizeInQueue(j, call.submission.Program)
	return j, size, c.checkRoom(j.User, size, forNewJobs)
}

// sizeInQueue is what a new job would add to its owner's queue as that is now.
func (c *Core) sizeInQueue(j *job.Job, program *job.Program) state.QueueSize {
	return state.QueueSize{Jobs: 1, Bytes: state.RecordBytes(j) + c.state.ProgramBytes(j.User.UID, program)}
}

// checkNewJob admits a job, and refuses it if the voters' disks have no space for another.
func (c *Core) checkNewJob(now time.Time, j *job.Job) *api.Error {
	if err := c.checkAddress(j.Request.MailUser); err != nil {
		return err
	}
	snapshot := c.admissionSnapshot(j.User.UID)
	if err := chooseTerms(snapshot.Cluster, j); err != nil {
		return invalid("%v", err)
	}
	if err := admit(now, snapshot, j); err != nil {
		return err
	}
	if err := c.driver.CheckDiskSpace(); err != nil {
		return invalid("%v", err)
	}
	return nil
}

// chooseTerms gives a new job its account, and keeps it out of closed partitions.
func chooseTerms(cluster *sched.Cluster, j *job.Job) (err error) {
	j.Request.Account, err = cluster.ChooseAccount(&j.User, j.Request.Account)
	if err != nil {
		return err
	}
	j.Request.Partitions, err = cluster.OpenPartitions(j.Request.Partitions)
	return err
}

// replySubmitted tells the caller the new job's id.
func (c *Core) replySubmitted(now time.Time, call *activeCall, id job.ID, endsWithCaller bool) {
	reply := api.Submitted{ID: id, Cluster: c.state.Settings.Cluster}
	if j := c.state.Job(id); j != nil && j.State == job.Pending {
		reply.Notice = sched.Notice(now, c.state.Cluster(), j)
	}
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
	if snapshot.Cluster.CountsQueuedOfAccounts() {
		snapshot.Pending = c.state.Pending()
	} else if snapshot.Cluster.CountsQueued() {
		snapshot.Pending = c.state.PendingOf(uid) // That limit counts only the user's own waiting jobs.
	}
	return snapshot
}

// admit refuses a waiting job that could never run, and otherwise sets its partition and time limit.
func admit(now time.Time, snapshot sched.Snapshot, j *job.Job) *api.Error {
	partition, limit, err := sched.Admit(now, snapshot, j)
	if err != nil {
		return invalid("%s", job.PhrasedText(err))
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
		snapshot.Pending = append(slices.Clip(snapshot.Pending), firstElementOf(j))
		estimate := explain(now, snapshot, j.ID, redactor)
		return call.encode(api.Submitted{ID: j.ID, Cluster: cluster, Estimate: estimate})
	})
}

// firstElementOf cuts a new array down to the element that would start first. An explanation of the whole would be
// about those that are left waiting. Any other job is returned as it is.
func firstElementOf(j *job.Job) *job.Job {
	if !j.Array.Shared() {
		return j
	}
	first := *j
	first.Array = new(*j.Array)
	first.Array.Waiting = job.IndexesOf([]int{j.Array.Waiting.First()})
	return &first
}
