package leader

import (
	"fmt"
	"strings"
	"testing"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// newBoundedRig lets a user have 10 jobs and 1 MiB, and the cluster twice that.
func newBoundedRig(t *testing.T) *rig {
	r := newRig(t, "n1")
	r.core.queueBounds.ofUser = state.QueueSize{Jobs: 10, Bytes: 1 << 20}
	r.core.queueBounds.ofCluster = state.QueueSize{Jobs: 20, Bytes: 2 << 20}
	return r
}

// jobWithScript has a script of about this size, which only jobs with the same label share.
func jobWithScript(bytes int, label any) api.Submission {
	submission := batchJob()
	submission.Program.Script += fmt.Sprintln("#", label) + strings.Repeat("#", bytes)
	return submission
}

func heldJob(bytes int, label any) api.Submission {
	submission := jobWithScript(bytes, label)
	submission.Request.Hold = true
	return submission
}

func (r *rig) cancel(user job.User, id job.ID) {
	r.t.Helper()
	start(r, user, api.Cancel, api.Cancellation{Filter: api.JobFilter{Refs: []job.Ref{{ID: id}}}}).result()
}

func TestSubmissionsOnTheirWayCannotTogetherPassAUsersBound(t *testing.T) {
	r := newBoundedRig(t)
	var calls []*testCall[api.Submitted]
	for i := range 6 {
		calls = append(calls, start(r, ann, api.Submit, heldJob(300<<10, i)))
	}
	for _, call := range calls[3:] {
		call.expectRefusal("more, and one user may have 1M; wait for some to end")
	}
	r.submit(bob, heldJob(300<<10, 0))
	r.cancel(ann, calls[0].result().ID)
	r.submit(ann, heldJob(300<<10, "after a cancel"))
	if len(r.core.queueBounds.proposedBy) > 0 {
		t.Errorf("%v is still taken to be on its way", r.core.queueBounds.proposedBy)
	}
}

func TestJobsThatShareAScriptAreBoundedOnlyByTheirNumber(t *testing.T) {
	r := newBoundedRig(t)
	var calls []*testCall[api.Submitted]
	for range 11 {
		calls = append(calls, start(r, ann, api.Submit, heldJob(600<<10, "same")))
	}
	calls[9].result()
	calls[10].expectRefusal("ann has 10 unfinished jobs, and one user may have 10")
}

func TestTheEndOfTheQueueIsKeptForThoseWhoHaveLittle(t *testing.T) {
	r := newBoundedRig(t)
	r.submit(ann, heldJob(1000<<10, 0))
	r.submit(bob, heldJob(840<<10, 0))
	start(r, bob, api.Submit, heldJob(20<<10, 1)).expectRefusal("the cluster takes yours only up to 1.8M in all")
	r.core.queueBounds.ofUser.Jobs = 100 // A hundredth of that is one job.
	r.submit(root, heldJob(8<<10, 0))
}

func TestStepsAndUpdatesGoOnPastTheBoundButNotForEver(t *testing.T) {
	r := newBoundedRig(t)
	running := r.submit(ann, jobWithScript(1000<<10, 0))
	waiting := r.submit(ann, heldJob(0, 0))
	step := func(variable string) *testCall[api.CreatedStep] {
		program := job.Program{Argv: []string{"true"}, Env: job.Environ(strings.Repeat(variable, 200<<10))}
		request := job.StepRequest{Overlap: new(true)}
		return start(r, ann, api.CreateStep, api.NewStep{Job: running, Request: request, Program: program})
	}
	step("a").result()
	step("b").expectRefusal("one user may have 1.2M")

	filter := api.JobFilter{Refs: []job.Ref{{ID: waiting}}}
	onRunning := job.Condition{Kind: job.AfterOK, On: job.Ref{ID: running}}
	dependency := &job.Dependency{}
	for range 2000 {
		dependency.Conditions = append(dependency.Conditions, onRunning)
	}
	start(r, ann, api.Update, api.JobUpdate{Filter: filter, Dependency: dependency}).expectRefusal("one user may have")
	changed := start(r, ann, api.Update, api.JobUpdate{Filter: filter, Comment: new("x")}).result()
	if changed.Count != 1 {
		t.Errorf("a small update gives %+v", changed)
	}
}

func TestEndedJobsWithBulkyScriptsLeaveEarly(t *testing.T) {
	r := newRig(t, "n1")
	bystander := r.submit(bob, heldJob(0, 0))
	r.cancel(bob, bystander)
	var last job.ID
	for i := range 18 {
		last = r.submit(ann, heldJob(3900<<10, i))
		r.cancel(ann, last)
	}
	r.tick(TickEvery)
	if bytes := r.state.EndedBytes()[ann.UID]; bytes > maxEndedBytesOfUser {
		t.Errorf("ended jobs hold %d bytes", bytes)
	}
	if r.state.Job(last) == nil || r.state.Job(bystander) == nil {
		t.Error("the latest job has left, or another user's")
	}
}

func TestAnArrayCannotBeSplitIntoAnyNumberOfRecords(t *testing.T) {
	r := newBoundedRig(t)
	array := heldJob(0, 0)
	array.Array, _ = job.ParseArray("1-100")
	id := r.submit(ann, array)
	release := func(indexes ...int) *testCall[api.Changed] {
		filter := api.JobFilter{Refs: []job.Ref{{ID: id, Indexes: job.IndexesOf(indexes)}}}
		return start(r, ann, api.Control, api.JobControl{Verb: api.Unhold, Filter: filter})
	}
	for i := 1; i < 12; i++ {
		release(i).result()
	}
	release(12).expectRefusal("ann has 12 unfinished jobs")
	release().result()
}
