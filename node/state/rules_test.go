package state

import (
	"slices"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch"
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
	r.do(Entry{Submitted: &Submission{Job: waiter, Past: Pasts{1: NewPast(api.Format, true, failures)}}})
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
		r.do(Entry{Reported: &Report{Node: node, Deliveries: []Delivery{{job.Run{Job: 1}, serial}}}})
	}
	delivers("n1", 2)
	delivers("n2", 1)
	want := []launch.Signal{{Number: 10, Steps: true, Serial: 2}}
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
			r.do(Entry{Reported: &Report{Node: "n1", Events: []launch.Event{ended}, NotStarted: []job.Run{ended.Run}}})
			r.has(c.want)
		})
	}
}

func TestOutagesAreRecordedOnce(t *testing.T) {
	r := newRig(t)
	start := r.now
	order := func(verb api.NodeVerb) {
		r.do(Entry{NodesOrdered: &NodeOrder{NodeUpdate: api.NodeUpdate{Names: []string{"n1"}, Verb: verb}}})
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
