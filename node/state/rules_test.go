package state

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
)

func TestAftercorrSplitsAnArrayByRange(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-1000000")
	r.runs("1_1", 0)
	r.do(Entry{By: owner, Cancelled: new(r.filter("1_[10-500000]"))})
	r.submit("array=1-1000000", "after=aftercorr:1")
	r.has("1_[2-9,500001-1000000] READY, 1_1 COMPLETED, 1_[10-500000] CANCELLED, " +
		"4_[2-9,500001-1000000] WAITS, 4_1 READY, 4_[10-500000] CANCELLED")
	r.do(Entry{By: owner, Cancelled: new(r.filter("1"))})
	r.has("1_[2-9,500001-1000000] CANCELLED, 1_1 COMPLETED, 1_[10-500000] CANCELLED, " +
		"4_[2-9,500001-1000000] CANCELLED, 4_1 READY, 4_[10-500000] CANCELLED")
	if size := len(snapshotOf(t, r.State)); size > 20<<10 {
		t.Errorf("the state takes %d bytes", size)
	}
}

func TestAftercorrOfAForgottenArrayGoesByItsFailures(t *testing.T) {
	r := newRig(t)
	r.LastJob = 1
	array, _ := job.ParseArray("1-1000")
	dependency, _ := job.ParseDependency("aftercorr:1")
	failures, _ := job.ParseIndexes("2-1000:2")
	waiter := job.Job{Array: array, Request: job.Request{Dependency: dependency}}
	r.do(Entry{Submitted: &Submission{Job: waiter, Past: PastResults{1: NewPastResult(api.Format, true, failures)}}})
	r.has("2_[2-1000:2] CANCELLED, 2_[1-999:2] READY")
}

func TestASignalIsKeptUntilEveryNodeHasDeliveredIt(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.starts("1", "n1", "n2")
	for _, call := range []string{"a", "a", "b"} {
		r.do(Entry{Call: call, By: owner, Signalled: &api.Cancellation{Filter: r.filter("1"), Signal: 10}})
	}
	if a := r.do(Entry{By: stranger, Signalled: &api.Cancellation{Filter: r.filter("1"), Signal: 10}}); a.Changed.Count != 0 {
		t.Errorf("a stranger got %+v", a)
	}
	delivers := func(node string, serial int) {
		r.do(Entry{Reported: &NodeEvents{Node: node, Deliveries: []Delivery{{job.Run{Job: 1}, serial}}}})
	}
	delivers("n1", 2)
	delivers("n2", 1)
	want := []contract.Signal{{Number: 10, Steps: true, Serial: 2}}
	if len(r.SignalsFor(1, "n1")) > 0 || !slices.Equal(r.SignalsFor(1, "n2"), want) || len(r.signals[1].Waiting) != 1 {
		t.Fatalf("the signals are %+v", r.signals[1])
	}
	var last Answer
	for range maxSignals {
		last = r.do(Entry{By: owner, Signalled: &api.Cancellation{Filter: r.filter("1"), Signal: 10}})
	}
	if len(last.Changed.Failures) != 1 || len(r.SignalsFor(1, "n2")) != maxSignals {
		t.Errorf("past the limit, the answer is %+v", last)
	}
}

func TestAJobThatNeverReachedItsNodeWaitsAgain(t *testing.T) {
	for _, c := range []struct {
		name      string
		meanwhile func(*rig)
		want      string
	}{
		{"soon", func(*rig) {}, "1 READY"},
		{"much later", func(r *rig) { r.now = r.now.Add(2 * rerunUnaskedWithin) }, "1 HELD"},
		{"cancelled with all of its owner's jobs", func(r *rig) { r.do(Entry{By: owner, Cancelled: &api.JobFilter{}}) }, "1 HELD"},
		{"cancelled", func(r *rig) { r.do(Entry{By: owner, Cancelled: new(r.filter("1"))}) }, "1 HELD"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.submit("requeue=never")
			r.starts("1", "n1")
			r.do(Entry{NodeLost: "n1"})
			r.has("1 NODE_FAIL")
			c.meanwhile(r)
			r.joins("n1", "disk")
			ended := over(job.ByNodeSilence, "n1")
			ended.Run = job.Run{Job: 1}
			r.do(Entry{Reported: &NodeEvents{Node: "n1", Events: []contract.Event{ended}, NotStarted: []job.Run{ended.Run}}})
			r.has(c.want)
		})
	}
}

func TestOutagesAreRecordedOnce(t *testing.T) {
	r := newRig(t)
	start := r.now
	order := func(verb api.NodeVerb) {
		r.do(Entry{NodesChanged: &NodeChange{NodeUpdate: api.NodeUpdate{Names: []string{"n1"}, Verb: verb}}})
	}
	order(api.DrainNode)
	order(api.DownNode)
	order(api.ResumeNode)
	off := api.Outage{Start: start.Add(time.Minute), End: start.Add(time.Hour)}
	for range 2 { // A daemon says the same to each new leader.
		joined := r.Node("n1").Joined
		joined.Stopped = off
		r.do(Entry{NodeJoined: &joined})
	}
	want := []api.Outage{{Start: start.Add(time.Second), End: start.Add(3 * time.Second)}, off}
	if got := r.Node("n1").OutagesUntil(r.now); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	r.now = off.End
	for range 2 * maxOutages {
		order(api.DrainNode)
		order(api.ResumeNode)
	}
	if got := r.Node("n1").Outages; len(got) != maxOutages || !slices.Contains(got, off) {
		t.Errorf("past the limit, %d are kept, and the longest is among them: %v", len(got), slices.Contains(got, off))
	}
}

func (r *rig) neverGot(ref string) {
	ended := over(job.ByNodeSilence, "n1")
	ended.Run = r.Select(r.ref(ref))[0].Run()
	r.joins("n1", "disk")
	r.do(Entry{Reported: &NodeEvents{Node: "n1", Events: []contract.Event{ended}, NotStarted: []job.Run{ended.Run}}})
}

func TestAJobThatNeverStartedIsHeldIfItsEndWasActedOn(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-2")
	r.starts("1_1", "n1")
	r.do(Entry{NodeLost: "n1"})
	r.do(Entry{By: owner, Cancelled: new(r.filter("1"))})
	r.neverGot("1_1")
	r.has("1_[2] CANCELLED, 1_1 HELD")

	r = newRig(t)
	r.submit()
	r.submit("after=afterany:1")
	r.starts("1", "n1")
	r.do(Entry{NodeLost: "n1"})
	r.neverGot("1")
	r.has("1 HELD, 2 READY")
	if j := r.Job(1); j.Attempt != 1 || j.Restarts() != 0 {
		t.Errorf("it has had %d attempts and %d restarts", j.Attempt, j.Restarts())
	}
}

func TestAnElementWithoutACounterpartWaitsForTheWholeArray(t *testing.T) {
	r := newRig(t)
	r.submit("array=1,3")
	r.submit("array=1-4", "after=aftercorr:1")
	r.do(Entry{By: owner, Controlled: &api.JobControl{Filter: r.filter("2_4"), Verb: api.Unhold}})
	r.runs("1_1", 0)
	r.has("1_[3] READY, 2_[2-3] WAITS, 2_4 WAITS, 1_1 COMPLETED, 2_1 READY")
	r.runs("1_3", 0)
	r.has("1_3 COMPLETED, 2_[2] READY, 2_4 READY, 1_1 COMPLETED, 2_1 READY, 2_3 READY")
}

func TestAnArrayThatLagsBehindItsCounterpartKeepsFewRecords(t *testing.T) {
	const ended = 3 * mergeAbove
	r := newRig(t)
	r.submit("array=1-1000000")
	r.submit("array=1-1000000", "after=aftercorr:1")
	for i := range ended {
		r.runs(fmt.Sprint("1_", i+1), 0)
	}
	ready := 0
	for _, j := range r.Select(r.ref("2")) {
		if j.Request.Dependency.Verdict() == job.Met {
			ready += j.Elements()
		}
	}
	if records := len(r.Select(r.ref("2"))); ready != ended || records > mergeAbove+2 {
		t.Errorf("%d elements are ready, in %d records", ready, records)
	}
}

func TestElementsThatFailEverywhereKeepTheirArrayOffNoNode(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-9")
	cause := job.Cause{Kind: job.ByBadLaunch, Node: "n1", Path: "/missing"}
	fails := func(ref, node string, retries ...Retry) {
		cause := cause
		cause.Node = node
		r.starts(ref, node)
		run := r.Select(r.ref(ref))[0].Run()
		for i := range retries {
			retries[i].Run = run
		}
		end := &contract.StepEnd{Step: job.BatchStep, Result: job.StepResult{Cause: &cause, Exit: job.Exit{Code: 1}}}
		events := []contract.Event{{Run: run, StepEnded: end}, {Run: run, Ended: &contract.RunResult{}}}
		r.do(Entry{Reported: &NodeEvents{Node: node, Events: events, Retries: retries}})
	}
	for _, ref := range []string{"1_1", "1_2", "1_3"} {
		fails(ref, "n1", Retry{Cause: cause, Avoid: []string{"n1"}, Rerun: true})
	}
	if avoid := r.Job(1).Avoid; !slices.Equal(avoid, []string{"n1"}) || r.Node("n1").PathFault == nil {
		t.Fatalf("the array keeps off %v", avoid)
	}
	fails("1_1", "n2")
	r.has("1_[4-9] READY, 1_1 FAILED, 1_2 READY, 1_3 READY")
	if len(r.Job(1).Avoid) > 0 || r.Node("n1").PathFault != nil {
		t.Errorf("the array still keeps off %v", r.Job(1).Avoid)
	}
}

func TestANodeThatKeepsRunningOutOfMemoryIsDrained(t *testing.T) {
	r := newRig(t)
	for i := range maxFaults {
		if r.Node("n1").Drain != nil {
			t.Fatal("drained too soon")
		}
		r.submit()
		id := fmt.Sprint(i + 1)
		r.starts(id, "n1")
		killed := job.StepResult{Cause: &job.Cause{Kind: job.ByMemory, NodeFull: true}}
		r.says(id, contract.Event{StepEnded: &contract.StepEnd{Step: job.BatchStep, Result: killed}}, over("", ""))
	}
	if r.Node("n1").Drain == nil {
		t.Error("not drained")
	}
}
