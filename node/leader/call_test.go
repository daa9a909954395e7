package leader

import (
	"errors"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
)

func TestASubmissionIsAnsweredAfterItsCommitAndOnlyCountsOnce(t *testing.T) {
	r := newRig(t, "n1")
	call := start(r, ann, api.Submit, batchJob())
	if call.reply != nil {
		t.Fatal("the reply came before the commit")
	}
	id := call.result().ID
	r.elect()
	call.send()
	if again := call.result().ID; again != id || r.state.LastJob != id {
		t.Errorf("the repeat made job %d, after %d", again, id)
	}
	call.message.User = bob
	call.send()
	if other := call.result().ID; other == id {
		t.Error("another user got the first one's answer")
	}
}

func TestACallWaitsUntilTheLeaderKnowsItsOwnNode(t *testing.T) {
	r := newRig(t)
	call := start(r, ann, api.Cluster, api.None{})
	r.settle()
	if call.reply != nil {
		t.Fatalf("a cluster with no node replied %+v", call.reply)
	}
	r.join("n1")
	if nodes := call.result().Nodes; len(nodes) != 1 {
		t.Errorf("the cluster has %d nodes", len(nodes))
	}
}

func TestAFullDiskRefusesJobsAndNotCancels(t *testing.T) {
	r := newRig(t, "n1")
	r.submit(ann, batchJob())
	r.diskErr = errors.New("the disk is full")
	start(r, ann, api.Submit, batchJob()).expectRefusal("the disk is full")
	cancel := api.Cancellation{Filter: api.JobFilter{UIDs: []uint32{ann.UID}}}
	if changed := start(r, ann, api.Cancel, cancel).result(); changed.Count != 1 {
		t.Errorf("the cancel gives %+v", changed)
	}
}

func TestADependencyOnAForgottenJobIsSettledFromHistory(t *testing.T) {
	r := newRig(t, "n1")
	r.state.LastJob = 10
	r.history = testHistory{{ID: 5, State: job.Completed}}
	after := func(text string) api.Submission {
		dependency, err := job.ParseDependency(text)
		if err != nil {
			t.Fatal(err)
		}
		submission := batchJob()
		submission.Request.Dependency = dependency
		return submission
	}
	if got := r.state.Job(r.submit(ann, after("afterok:5"))).State; got != job.Running {
		t.Errorf("the job is %s", got)
	}
	start(r, ann, api.Submit, after("afterok:6")).expectRefusal("there is no job 6")
}

func TestAListingHasReasonsAndHidesOthersCommands(t *testing.T) {
	r := newRig(t, "n1")
	r.submit(ann, batchJob())
	start(r, bob, api.Submit, batchJob())
	next := r.proposals[0]
	r.proposals = nil
	r.core.Applied(r.now, next.then, new(r.state.Apply(next.entry))) // No pass has seen bob's job yet.

	jobs := start(r, bob, api.Jobs, api.JobFilter{}).result().Jobs
	if jobs[0].Request.Command != "" || jobs[1].Request.Command == "" {
		t.Errorf("bob reads the commands %q and %q", jobs[0].Request.Command, jobs[1].Request.Command)
	}
	if jobs[1].Wait.Reason != "Resources" {
		t.Errorf("his job waits for %q", jobs[1].Wait.Reason)
	}
	start(r, bob, api.Script, job.Ref{ID: jobs[0].ID}).expectRefusal("denied")
}

func TestALongListingTakesADirectStream(t *testing.T) {
	r := newRig(t, "n1")
	for range maxHubJobs + 1 {
		start(r, ann, api.Submit, batchJob())
	}
	r.settle()
	call := start(r, ann, api.Jobs, api.JobFilter{Brief: true})
	if !call.reply.Large {
		t.Fatal("the listing went over the hub")
	}
	call.message.Stream = true
	call.send()
	if jobs := call.result().Jobs; len(jobs) != maxHubJobs+1 {
		t.Errorf("the stream has %d jobs", len(jobs))
	}
}

func TestAListingWaitsForTheNextPassOnlyInAShortQueue(t *testing.T) {
	for jobs, waits := range map[int]bool{longQueue: true, longQueue + 1: false} {
		p := planner{stale: true}
		p.waits.jobs = make([]*job.Job, jobs)
		answered := false
		p.afterQuickPass(time.Time{}, func(time.Time) { answered = true })
		if answered == waits {
			t.Errorf("with %d jobs, answered is %v", jobs, answered)
		}
	}
}

func TestALongPollEndsWithTheChangeOrItsTimeout(t *testing.T) {
	r := newRig(t, "n1")
	id := r.submit(ann, batchJob())
	awaited := api.Awaited{Job: id, Until: api.Stopping}
	patient := start(r, ann, api.Await, awaited)
	awaited.Timeout = time.Second
	hasty := start(r, ann, api.Await, awaited)

	r.tick(time.Second)
	if got := hasty.result().Jobs[0].State; got != job.Running || patient.reply != nil {
		t.Fatalf("after the timeout the job is %s, and the other call has %+v", got, patient.reply)
	}
	r.tick(protocol.MaxLongPoll)
	if patient.reply == nil || !patient.reply.Again {
		t.Fatalf("the call without a timeout has %+v", patient.reply)
	}
	patient.send()
	start(r, ann, api.Cancel, api.Cancellation{Filter: api.JobFilter{Refs: []job.Ref{{ID: id}}}})
	if got := patient.result().Jobs[0].State; got != job.Completing {
		t.Errorf("after the cancel the job is %s", got)
	}
}

func TestTwoStepsAtOnceNeverGetTheSameCPUs(t *testing.T) {
	r := newRig(t, "n1")
	id := r.submit(ann, batchJob())
	step := api.NewStep{Job: id, Program: job.Program{Argv: []string{"true"}}, Timeout: time.Second}
	step.Request.Shape.CPUsPerTask = 2
	start(r, bob, api.CreateStep, step).expectRefusal("denied")
	first := start(r, ann, api.CreateStep, step)
	second := start(r, ann, api.CreateStep, step)
	created := first.result().Step
	if second.reply != nil {
		t.Fatalf("the second step did not wait, and got %+v", second.reply)
	}
	r.tick(time.Second)
	if got := second.result(); got.Step != nil || len(got.BlockedBy) != 1 || got.BlockedBy[0] != created.ID {
		t.Errorf("the second step got %+v", got)
	}
}
