package sched

import (
	"testing"

	"skerry/internal/testheap"
)

func TestAPassNeedsLittleMemoryForEachWaitingJob(t *testing.T) {
	const (
		waiting = 10_000
		// These are bytes for each job: what stays between passes, and what each pass allocates anew.
		mostKept    = 300
		mostGarbage = 40
	)
	w := busyCluster(8, waiting)
	s := w.snapshot()
	Pass(w.now, Snapshot{})
	before := testheap.Live()
	Pass(w.now, s)
	kept := (testheap.Live() - before) / waiting
	garbage := testheap.AllocatedBy(func() { Pass(w.now, s) }) / waiting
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
