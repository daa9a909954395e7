package leader

import (
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/protocol"
)

func TestNothingIsAssignedBeforeTheHelloIsCommitted(t *testing.T) {
	r := newRig(t, "n1")
	id := r.submit(ann, batchJob())
	r.elect()
	r.sayHello(helloOf("n1"))
	r.core.Flush(r.now)
	if len(r.sent) > 0 {
		t.Fatalf("%v was sent", r.sent)
	}
	r.settle()
	jobs := r.take("n1").Jobs
	if len(jobs) != 1 || jobs[0].Job.ID != id || jobs[0].Steps[0].Program == nil {
		t.Errorf("the new leader assigns %+v", jobs)
	}
}

func TestAReportOfAnUnknownSessionIsAskedForAHello(t *testing.T) {
	r := newRig(t, "n1")
	r.core.Report(r.now, &protocol.NodeReport{Node: "n1", Session: "of the last leader"})
	if !r.take("n1").Greet {
		t.Error("no hello was asked for")
	}
}

func TestAnotherMachineTakesANameOnlyFromASilentNode(t *testing.T) {
	r := newRig(t, "n1", "n2")
	other := helloOf("n2")
	other.Journal = "another disk"
	other.Address = "elsewhere:1"
	r.sayHello(other)
	if refusal := r.take("n2").Refused; !strings.Contains(refusal, "already called n2") {
		t.Errorf("it is told %q", refusal)
	}
	r.sayHello(helloOf("N2"))
	if refusal := r.take("N2").Refused; !strings.Contains(refusal, "names match in any case") {
		t.Errorf("N2 is told %q", refusal)
	}
	r.tick(silentAfter)
	r.sayHello(other)
	r.settle()
	if journal := r.state.Node("n2").Journal; journal != other.Journal {
		t.Errorf("n2 has the journal %q", journal)
	}
}

func TestAnAssignmentIsRepeatedUntilItIsAcknowledged(t *testing.T) {
	r := newRig(t, "n1")
	id := r.submit(ann, batchJob())
	lost := r.take("n1")
	r.tick(protocol.ResendAfter)
	repeat := r.receive("n1")
	if repeat.Seq <= lost.Seq || repeat.Jobs[0].Job == nil || repeat.Jobs[0].Elapsed != protocol.ResendAfter {
		t.Fatalf("the repeat is %+v", repeat)
	}
	r.tick(protocol.ResendAfter)
	if len(r.sent) > 0 {
		t.Fatalf("%v was sent after the acknowledgement", r.sent)
	}

	start(r, ann, api.Cancel, api.Cancellation{Filter: api.JobFilter{Refs: []job.Ref{{ID: id}}}}).result()
	stop := r.receive("n1").Jobs[0]
	if stop.Control.Stop == nil || stop.Job != nil || stop.Steps[0].Program != nil {
		t.Errorf("the cancel should bring a stop and nothing bulky, and brings %+v", stop)
	}
}

func TestARepeatedEndIsAcknowledgedAgain(t *testing.T) {
	r := newRig(t, "n1")
	run := job.Run{Job: r.submit(ann, batchJob())}
	r.receive("n1")
	events := []contract.Event{
		{Run: run, StepEnded: &contract.StepEnd{Step: job.BatchStep}},
		{Run: run, Ended: &contract.RunResult{}},
	}
	for range 2 {
		r.report("n1", protocol.NodeReport{Events: events})
		if jobs := r.receive("n1").Jobs; len(jobs) != 1 || jobs[0].Booked {
			t.Fatalf("the end is answered with %+v", jobs)
		}
	}
	if got := r.state.Job(run.Job).State; got != job.Completed {
		t.Errorf("the job is %s", got)
	}
}

func TestASilentNodeGetsNoWorkAndKeepsItsJobs(t *testing.T) {
	r := newRig(t, "n1")
	submission := batchJob()
	submission.Request.EditShape().CPUsPerTask = 1
	running := r.submit(ann, submission)
	r.receive("n1")
	r.tick(silentAfter)
	waiting := r.submit(ann, submission)
	if r.state.Job(running).State != job.Running || r.state.Job(waiting).State != job.Pending {
		t.Fatalf("the jobs are %s and %s", r.state.Job(running).State, r.state.Job(waiting).State)
	}
	r.report("n1", protocol.NodeReport{})
	if got := r.state.Job(waiting).State; got != job.Running {
		t.Errorf("once the node is back, the second job is %s", got)
	}
	r.tick(r.state.Settings.NodeTimeout)
	if r.state.Node("n1").Lost == nil {
		t.Error("the node was not given up")
	}
}

func TestALeaseIsGrantedOnlyAfterACommit(t *testing.T) {
	r := newRig(t, "n1")
	ask := &protocol.NodeReport{Node: "n1", Session: r.sessions["n1"], Lease: time.Minute}
	r.core.Report(r.now, ask)
	r.core.Applied(r.now, r.proposals[0].then, nil)
	r.proposals = nil
	r.settle()
	if len(r.sent) > 0 {
		t.Fatalf("a leader without its majority sent %v", r.sent)
	}
	r.report("n1", *ask)
	if lease := r.take("n1").Lease; lease != time.Minute {
		t.Errorf("the grant is for %v", lease)
	}
}
