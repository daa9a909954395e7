package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/schema"
	"skerry/sched"
)

func TestAftercorrSplitsAnArrayByRange(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-1000000")
	r.runToEnd("1_1", 0)
	r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1_[10-500000]"))})
	r.submit("array=1-1000000", "after=aftercorr:1")
	r.requireJobs("1_[2-9,500001-1000000] READY, 1_1 COMPLETED, 1_[10-500000] CANCELLED, " +
		"4_[2-9,500001-1000000] WAITS, 4_1 READY, 4_[10-500000] CANCELLED")
	r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1"))})
	r.requireJobs("1_[2-9,500001-1000000] CANCELLED, 1_1 COMPLETED, 1_[10-500000] CANCELLED, " +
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
	past := PastResults{1: NewPastResult(schema.Format, true, failures)}
	r.applyEntry(Entry{Submitted: &Submission{Job: waiter, Past: past}})
	r.requireJobs("2_[2-1000:2] CANCELLED, 2_[1-999:2] READY")
}

func TestASignalIsKeptUntilEveryNodeHasDeliveredIt(t *testing.T) {
	r := newRig(t)
	r.submit()
	r.startJob("1", "n1", "n2")
	for _, call := range []string{"a", "a", "b"} {
		r.applyEntry(Entry{Call: call, By: owner, Signalled: &schema.Cancellation{Filter: r.filter("1"), Signal: 10}})
	}
	a := r.applyEntry(Entry{By: stranger, Signalled: &schema.Cancellation{Filter: r.filter("1"), Signal: 10}})
	if a.Changed.Count != 0 {
		t.Errorf("a stranger got %+v", a)
	}
	delivers := func(node string, serial int) {
		r.applyEntry(Entry{Reported: &NodeEvents{Node: node, Deliveries: []Delivery{{job.Run{Job: 1}, serial}}}})
	}
	delivers("n1", 2)
	delivers("n2", 1)
	want := []contract.Signal{{Number: 10, Steps: true, Serial: 2}}
	onlyN2Waits := len(r.SignalsFor(1, "n1")) == 0 && slices.Equal(r.SignalsFor(1, "n2"), want)
	if !onlyN2Waits || len(r.signals[1].Waiting) != 1 {
		t.Fatalf("the signals are %+v", r.signals[1])
	}
	var last Answer
	for range maxSignals {
		last = r.applyEntry(Entry{By: owner, Signalled: &schema.Cancellation{Filter: r.filter("1"), Signal: 10}})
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
		{
			"cancelled with all of its owner's jobs",
			func(r *rig) { r.applyEntry(Entry{By: owner, Cancelled: &schema.JobFilter{}}) },
			"1 HELD",
		},
		{"cancelled", func(r *rig) { r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1"))}) }, "1 HELD"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			r.submit("requeue=never")
			r.startJob("1", "n1")
			r.applyEntry(Entry{NodeLost: "n1"})
			r.requireJobs("1 NODE_FAIL")
			c.meanwhile(r)
			r.joinNode("n1", "disk")
			ended := runEnded(job.ByNodeSilence, "n1")
			ended.Run = job.Run{Job: 1}
			report := NodeEvents{Node: "n1", Events: []contract.Event{ended}, NotStarted: []job.Run{ended.Run}}
			r.applyEntry(Entry{Reported: &report})
			r.requireJobs(c.want)
		})
	}
}

func TestOutagesAreRecordedOnce(t *testing.T) {
	r := newRig(t)
	start := r.now
	updateNode := func(verb schema.NodeVerb) {
		r.applyEntry(Entry{NodesChanged: &NodeChange{NodeUpdate: schema.NodeUpdate{Names: []string{"n1"}, Verb: verb}}})
	}
	updateNode(schema.DrainNode)
	updateNode(schema.DownNode)
	updateNode(schema.ResumeNode)
	off := schema.Outage{Start: start.Add(time.Minute), End: start.Add(time.Hour)}
	for range 2 { // A daemon says the same to each new leader.
		joined := r.Node("n1").Joined
		joined.Stopped = off
		r.applyEntry(Entry{NodeJoined: &joined})
	}
	want := []schema.Outage{{Start: start.Add(time.Second), End: start.Add(3 * time.Second)}, off}
	if got := r.Node("n1").OutagesUntil(r.now); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	r.now = off.End
	for range 2 * maxOutages {
		updateNode(schema.DrainNode)
		updateNode(schema.ResumeNode)
	}
	if got := r.Node("n1").Outages; len(got) != maxOutages || !slices.Contains(got, off) {
		t.Errorf("past the limit, %d are kept, and the longest is among them: %v", len(got), slices.Contains(got, off))
	}
}

// reportNeverStarted has n1 come back and report that the run of a job never reached it.
func (r *rig) reportNeverStarted(ref string) {
	ended := runEnded(job.ByNodeSilence, "n1")
	ended.Run = r.Select(r.ref(ref))[0].Run()
	r.joinNode("n1", "disk")
	report := NodeEvents{Node: "n1", Events: []contract.Event{ended}, NotStarted: []job.Run{ended.Run}}
	r.applyEntry(Entry{Reported: &report})
}

func TestAJobThatNeverStartedIsHeldIfItsEndWasActedOn(t *testing.T) {
	r := newRig(t)
	r.submit("array=1-2")
	r.startJob("1_1", "n1")
	r.applyEntry(Entry{NodeLost: "n1"})
	r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1"))})
	r.reportNeverStarted("1_1")
	r.requireJobs("1_[2] CANCELLED, 1_1 HELD")

	r = newRig(t)
	r.submit()
	r.submit("after=afterany:1")
	r.startJob("1", "n1")
	r.applyEntry(Entry{NodeLost: "n1"})
	r.reportNeverStarted("1")
	r.requireJobs("1 HELD, 2 READY")
	if j := r.Job(1); j.Attempt != 1 || j.Restarts() != 0 {
		t.Errorf("it has had %d attempts and %d restarts", j.Attempt, j.Restarts())
	}
}

func TestAnElementWithoutACounterpartWaitsForTheWholeArray(t *testing.T) {
	r := newRig(t)
	r.submit("array=1,3")
	r.submit("array=1-4", "after=aftercorr:1")
	r.applyEntry(Entry{By: owner, Controlled: &schema.JobControl{Filter: r.filter("2_4"), Verb: schema.Unhold}})
	r.runToEnd("1_1", 0)
	r.requireJobs("1_[3] READY, 2_[2-3] WAITS, 2_4 WAITS, 1_1 COMPLETED, 2_1 READY")
	r.runToEnd("1_3", 0)
	r.requireJobs("1_3 COMPLETED, 2_[2] READY, 2_4 READY, 1_1 COMPLETED, 2_1 READY, 2_3 READY")
}

func TestAnArrayThatLagsBehindItsCounterpartKeepsFewRecords(t *testing.T) {
	const ended = 3 * mergeAbove
	r := newRig(t)
	r.submit("array=1-1000000")
	r.submit("array=1-1000000", "after=aftercorr:1")
	for i := range ended {
		r.runToEnd(fmt.Sprint("1_", i+1), 0)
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
		r.startJob(ref, node)
		run := r.Select(r.ref(ref))[0].Run()
		for i := range retries {
			retries[i].Run = run
		}
		end := &contract.StepEnd{Step: job.BatchStep, Result: job.StepResult{Cause: &cause, Exit: job.Exit{Code: 1}}}
		events := []contract.Event{{Run: run, StepEnded: end}, {Run: run, Ended: &contract.RunResult{}}}
		r.applyEntry(Entry{Reported: &NodeEvents{Node: node, Events: events, Retries: retries}})
	}
	for _, ref := range []string{"1_1", "1_2", "1_3"} {
		fails(ref, "n1", Retry{Cause: cause, Avoid: []string{"n1"}, Rerun: true})
	}
	if avoid := r.Job(1).Avoid; !slices.Equal(avoid, []string{"n1"}) || r.Node("n1").PathFault == nil {
		t.Fatalf("the array keeps off %v", avoid)
	}
	fails("1_1", "n2")
	r.requireJobs("1_[4-9] READY, 1_1 FAILED, 1_2 READY, 1_3 READY")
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
		r.startJob(id, "n1")
		killed := job.StepResult{Cause: &job.Cause{Kind: job.ByMemory, NodeFull: true}}
		r.reportEvents(id, scriptEnded(killed), runEnded("", ""))
	}
	if r.Node("n1").Drain == nil {
		t.Error("not drained")
	}
}

func TestJobsWithoutMemoryLimitsThatFillANodeDoNotDrainIt(t *testing.T) {
	r := newRig(t)
	for i := range maxFaults {
		r.submit()
		start := sched.Start{Job: job.ID(i + 1), Allocation: job.Allocation{{Node: "n1", CPUs: []int{i}}}}
		r.applyEntry(Entry{Planned: &Plan{Edits: r.Edits, Starts: []sched.Start{start}}})
		killed := job.StepResult{Cause: &job.Cause{Kind: job.ByMemory, Node: "n1", NodeFull: true}}
		r.reportEvents(fmt.Sprint(start.Job), scriptEnded(killed), runEnded("", ""))
		j := r.Job(start.Job)
		if sentence := killed.Cause.Sentence(j); !strings.Contains(sentence, "had booked none; give --mem") {
			t.Error(sentence)
		}
	}
	if drain := r.Node("n1").Drain; drain != nil {
		t.Errorf("it is drained: %s", drain.Reason)
	}
}
