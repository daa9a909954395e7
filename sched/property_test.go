package sched

import (
	"cmp"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/sched/internal/arith"
	"skerry/topology"
)

func TestAJobIsAdmittedAndStartedExactlyWhenItFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(false)
		d.fill(w, "main")
		if d.rarely(1) > 0 {
			w.nodes[0].Unavailable = "down"
		}
		j := d.job(w)
		var reserved []string
		if in := time.Duration(d.rarely(4)) * time.Hour; in > 0 {
			w.reserve(w.nodes[len(w.nodes)-1].Name, in, in)
			if j.Request.TimeLimit > in { // A job without a limit is cut short instead.
				reserved = w.reservations[0].Nodes
			}
		}
		s := *j.Request.Shape()
		id, err := w.submit(j)
		ever := w.bruteForce(nil, s, anyNode)
		if ever != (err == nil) {
			t.Fatalf("%+v: it can run: %v, but Admit says %v", s, ever, err)
		}
		if !ever {
			return
		}
		d.disturbGPUs(w)
		isUsable := func(n Node) bool { return n.Unavailable == "" && !slices.Contains(reserved, n.Name) }
		fits := w.bruteForce(w.running, s, isUsable)
		plan := Pass(w.now, w.snapshot())
		if fits != (len(plan.Starts) == 1) || fits != (plan.Waits.At(0).Reason == "") {
			t.Fatalf("%+v: it fits: %v, but the plan is %+v", s, fits, plan)
		}
		if x := Explain(w.now, w.snapshot(), id); x.Wait.Reason != plan.Waits.At(0).Reason || len(x.Lines) < 2 {
			t.Fatalf("the pass says %+v, and Explain %+v", plan.Waits.At(0), x)
		}
		for _, started := range w.commit(plan) {
			w.checkGrant(t, started)
			w.checkCards(t, started)
		}
		w.checkNothingBookedTwice(t)
	})
}

// A job for one card gets one that no process outside jobs uses if it can, and then the smallest.
func TestAJobGetsTheBestCardThatWillDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(false)
		d.fill(w, "main")
		d.disturbGPUs(w)
		floor := oneOf[job.Bytes](d, 0, 0, 4, 12) * topology.GiB
		s := job.Shape{CPUsPerTask: 1, GPUsPerNode: 1, Resources: listOf(0, floor, 0)}
		badness := func(n Node, gpu int) job.Bytes {
			return n.GPUStates[gpu].OutsideMemory*100 + n.Hardware.GPUs[gpu].Memory
		}
		var possible []job.Bytes
		for _, n := range w.nodes {
			left := leftOn(n, w.running)
			for gpu, card := range n.Hardware.GPUs {
				if left.holds(s, 1) && left.gpuJobs[gpu] == 0 && card.Memory >= floor {
					possible = append(possible, badness(n, gpu))
				}
			}
		}
		if len(possible) == 0 {
			return
		}
		must(w.submit(job.Job{Request: job.Request{SharedShape: &s}}))
		alloc := Pass(w.now, w.snapshot()).Starts[0].Allocation[0]
		if got := badness(w.node(alloc.Node), alloc.GPUs[0]); got != slices.Min(possible) {
			t.Fatalf("it got GPU %d of %s, among %+v", alloc.GPUs[0], alloc.Node, w.nodes)
		}
	})
}

// runToNextEnd lets time pass until a job reaches its limit or a plan's Wake. It reports false if nothing will happen.
func (w *world) runToNextEnd(plan Plan) bool {
	next := never
	if !plan.Wake.IsZero() {
		next = plan.Wake.Sub(w.now)
	}
	for _, j := range w.running {
		next = min(next, expectedEnd(w.now, j))
	}
	if next == never {
		return false
	}
	before := w.now
	w.now = w.now.Add(next)
	for _, j := range w.running {
		if expectedEnd(before, j) == next {
			w.end(j.ID)
		}
	}
	return true
}

// Every job runs to its limit, and the first in the queue must start by the time that it was first given.
func TestBackfillNeverDelaysTheFirstJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(true)
		w.policy.CPUsKeptPerGPU = new(d.upTo(1))
		d.fill(w, "main")
		if in := time.Duration(d.rarely(6)) * time.Hour; in > 0 {
			w.reserve("n0", in, time.Hour)
		} else {
			w.policy.Limits.CPUs = new(cmp.Or(2*d.rarely(5), NoLimit))
		}
		for range 2 + d.upTo(10) {
			j := d.job(w)
			if s := j.Request.Shape(); d.upTo(1) == 0 && len(w.pending) > 0 {
				*s = job.Shape{CPUsPerTask: 1, GPUsPerNode: d.rarely(1), Resources: d.resources(w)}
			} else {
				s.ThreadsPerCore = d.rarely(1)
				s.Exclusive = cmp.Or(s.Exclusive, rarelyOneOf(d, job.ExclusiveNUMA, job.ExclusiveUser))
			}
			if len(w.pending) == 0 {
				j.Priority = 1
			}
			_, _ = w.submit(j) // Those that can never run are of no interest here.
		}
		if len(w.pending) == 0 {
			return
		}
		first := w.pending[0].ID
		promised := time.Time{}
		for going := true; going && len(w.pending) > 0; {
			snapshot := w.snapshot()
			stored := wire.Marshal([][]*job.Job{w.running, w.pending})
			plan := Pass(w.now, snapshot)
			isRepeatable := reflect.DeepEqual(plan, Pass(w.now, snapshot))
			if !isRepeatable || !slices.Equal(stored, wire.Marshal([][]*job.Job{w.running, w.pending})) {
				t.Fatal("a pass is not a pure function")
			}
			if wait := plan.Waits.At(0); w.pending[0].ID == first {
				if !promised.IsZero() && (wait.Start.IsZero() || wait.Start.After(promised)) {
					t.Fatalf("job %d was to start at %v, but at %v it has %+v", first, promised, w.now, wait)
				}
				promised = wait.Start
			}
			for _, j := range w.commit(plan) {
				w.checkGrant(t, j)
			}
			w.checkNothingBookedTwice(t)
			going = w.runToNextEnd(plan)
		}
		if len(w.pending) > 0 && len(w.running) == 0 {
			t.Fatalf("job %d is left waiting on an idle cluster", w.pending[0].ID)
		}
	})
}

func TestPreemptionStopsTheFewestJobsThatMakeRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(false)
		d.fill(w, "idle", "idle", "main")
		d.disturbGPUs(w)
		j := d.job(w)
		id, err := w.submit(j)
		if err != nil {
			return
		}
		fewest := -1
		for size := len(w.running); size >= 0; size-- {
			for set := range arith.Subsets(len(w.running), size, many) {
				rest := w.running
				allowed := true
				for _, i := range set {
					rest, _ = remove(rest, w.running[i].ID)
					allowed = allowed && w.running[i].Partition == "idle"
				}
				if allowed && w.bruteForce(rest, *j.Request.Shape(), anyNode) {
					fewest = size
				}
			}
		}
		plan := Pass(w.now, w.snapshot())
		if len(plan.Preempt) != max(0, fewest) {
			t.Fatalf("%d jobs make room for %+v, but the plan is %+v", fewest, *j.Request.Shape(), plan)
		}
		// While the victims leave one by one, others would like their room.
		w.commit(plan)
		for _, p := range plan.Preempt {
			rival := d.job(w)
			rival.Priority = int64(d.upTo(1))
			rival.Request.Partitions = []string{oneOf(d, "main", "idle")}
			_, _ = w.submit(rival) // One that can never run is no rival.
			next := Pass(w.now, w.snapshot())
			if slices.ContainsFunc(next.Preempt, func(more Preemption) bool { return more.For == id }) {
				t.Fatalf("more jobs are stopped for job %d: %+v", id, next.Preempt)
			}
			w.commit(Plan{Starts: next.Starts})
			w.end(p.Victim.Job)
		}
		w.commit(Pass(w.now, w.snapshot()))
		w.checkNothingBookedTwice(t)
		if fewest >= 0 && findJob(w.running, id) < 0 {
			t.Fatalf("job %d did not get the room that was made for it", id)
		}
	})
}

// The prefilter only saves time: where no planned start is in the way, no job that fits is passed over.
func TestALongQueueHidesNoJobThatFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(false)
		d.disturbGPUs(w)
		for range 2 + d.upTo(20) {
			j := d.job(w)
			j.Request.TimeLimit = time.Hour // So every job ends before any planned start.
			_, _ = w.submit(j)              // Those that can never run are of no interest here.
		}
		w.commit(Pass(w.now, w.snapshot()))
		for _, j := range w.pending {
			if w.bruteForce(w.running, *j.Request.Shape(), anyNode) {
				t.Fatalf("job %d fits, but waits: %+v", j.ID, *j.Request.Shape())
			}
		}
	})
}

func TestRulingJobsOutChangesNoDecision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := drawer{t}
		w := d.world(d.upTo(1) == 0)
		w.policy.CPUsKeptPerGPU = new(d.rarely(2))
		w.policy.Limits.CPUs = new(cmp.Or(2*d.rarely(5), NoLimit))
		w.policy.Limits.GPUs = new(cmp.Or(d.rarely(2), NoLimit))
		w.policy.Limits.Resources = listOf(d.rarely(2), 0, d.rarely(2))
		if d.rarely(1) > 0 {
			w.policy.Limits = Limits{}
		}
		d.disturbGPUs(w)
		d.addTerms(w)
		plain := job.Shape{CPUsPerTask: 1 + d.rarely(2), Nodes: []string{"n0"}[:d.upTo(1)]}
		ownNode := plain
		ownNode.Exclusive = job.ExclusiveUser
		shapes := []job.Shape{plain, plain, ownNode, d.shape(w), d.shape(w)}
		for range 4 {
			for range d.upTo(8) {
				_, _ = w.submit(d.busyJob(w, shapes)) // Those that can never run are of no interest here.
			}
			if d.rarely(2) == 1 {
				w.policy.Partitions[0].Groups = []string{"staff"}
			}
			if len(w.pending) == 0 {
				continue
			}
			plan := Pass(w.now, w.snapshot())
			full := newPass(w.now, w.snapshot())
			full.withoutPrefilter = true
			full.run()
			sameStarts := reflect.DeepEqual(plan.Starts, full.plan.Starts)
			if !sameStarts || !reflect.DeepEqual(plan.Preempt, full.plan.Preempt) {
				t.Fatalf("the pass gives\n%+v\nand with every job considered\n%+v", plan, full.plan)
			}
			for _, j := range w.commit(plan) {
				deadline := j.Request.Deadline
				if !deadline.IsZero() && orNever(j.TimeLimit) > deadline.Sub(w.now) {
					t.Fatalf("job %d has the limit %v, and a deadline in %v", j.ID, j.TimeLimit, deadline.Sub(w.now))
				}
			}
			w.checkLimits(t)
			w.checkTerms(t)
		}
	})
}
