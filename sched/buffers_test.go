package sched

import (
	"reflect"
	"testing"

	"skerry/internal/testheap"
	"skerry/job"
)

func TestAPassNeedsLittleMemoryForEachWaitingJob(t *testing.T) {
	const (
		waiting = 10_000
		// These are bytes for each job: what stays between passes, and what each pass allocates anew.
		mostKept    = 210
		mostGarbage = 20
	)
	w := busyCluster(8, waiting)
	for i, j := range w.pending { // They are three sweeps that were submitted at once.
		j.Request.SharedShape = w.pending[i%3].Request.SharedShape
	}
	s := w.snapshot()
	Pass(w.now, Snapshot{})
	before := testheap.Live()
	Pass(w.now, s)
	kept := (testheap.Live() - before) / waiting
	// The turns are left out, since their number is bounded.
	garbage := testheap.AllocatedBy(func() { newPass(w.now, s).releaseBuffers() }) / waiting
	t.Logf("for each job, a pass keeps %d bytes and allocates %d", kept, garbage)
	if kept > mostKept || garbage > mostGarbage {
		t.Errorf("that is over %d or %d", mostKept, mostGarbage)
	}

	s.Pending = s.Pending[:10]
	Pass(w.now, s)
	if room := cap(spareBuffers.Load().jobs); room > 100 {
		t.Errorf("room for %d jobs is kept after the queue has shrunk to 10", room)
	}
}

func TestOnlyJobsWithEqualNeedsShareThem(t *testing.T) {
	w := busyCluster(8, 2000)
	for i, j := range w.pending { // Neighbours differ in one thing at most.
		j.Request.SharedShape = &job.Shape{}
		s := j.Request.EditShape()
		switch i % 8 {
		case 1:
			s.Exclusive = job.ExclusiveNode
		case 2:
			s.MemPerNode = 1
		case 3:
			s.GPUs = 1
		case 4:
			s.Resources = listOf(1, 5, 3)
		case 5:
			s.Tasks = 2
		case 6:
			s.CPUsPerTask = 2
		}
	}
	p := newPass(w.now, w.snapshot())
	for _, q := range p.jobs {
		exclusive := q.job.Request.Shape().Exclusive == job.ExclusiveNode
		if !reflect.DeepEqual(q.need, Need(q.job)) || q.exclusive != exclusive || q.weight != p.weightOfNeed(&q.need) {
			t.Fatalf("%+v needs %+v", *q.job.Request.Shape(), *q.needs)
		}
	}
	if len(p.jobs) != len(w.pending) || len(p.needs) != 7 {
		t.Errorf("%d jobs have %d needs", len(p.jobs), len(p.needs))
	}
}
