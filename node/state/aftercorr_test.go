package state

import (
	"testing"

	"skerry/job"
)

func TestCounterpartsWithAStrideDoNotScatterARecordPastTheLimit(t *testing.T) {
	const elements = 9 * job.MaxIndexRanges
	for _, waiterComesFirst := range []bool{true, false} {
		r := newRig(t)
		r.submit("array=1-270001:3")
		submitWaiter := func() { r.submit("array=1-270000", "after=aftercorr:1") }
		if waiterComesFirst {
			submitWaiter()
		}
		r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1_[1-270000:3]"))})
		if !waiterComesFirst {
			submitWaiter()
		}
		waiting := 0
		for _, j := range r.Pending() {
			if ranges := len(j.Array.Waiting); ranges > job.MaxIndexRanges {
				t.Errorf("job %d has %d ranges", j.ID, ranges)
			}
			if j.Array.ID != 1 {
				waiting += j.Elements()
			}
		}
		if waiting != elements*2/3 {
			t.Errorf("%d elements wait for the whole array", waiting)
		}

		r.applyEntry(Entry{By: owner, Cancelled: new(r.filter("1"))})
		if left := len(r.Pending()); left != 0 {
			t.Errorf("%d records still wait for an array that has failed", left)
		}
	}
}
