package leader

import (
	"testing"

	"skerry/job"
	"skerry/node/api"
)

func TestStatisticsCountElementsAndStartAgainWithATerm(t *testing.T) {
	r := newRig(t, "n1")
	sweep := batchJob()
	sweep.Array, _ = job.ParseArray("1-10")
	r.submit(ann, sweep)
	r.cancel(ann, r.submit(ann, batchJob()))
	r.cancelAsAnn("1_[8-10]")

	got := start(r, bob, api.Statistics, api.None{}).result()
	counts := [...]int{got.Submitted, got.Started, got.Cancelled, got.Completed, got.Pending, got.Running}
	if want := [...]int{11, 1, 4, 0, 6, 1}; counts != want || got.Passes == 0 || got.LastDepth != 1 {
		t.Errorf("the counts are %v, want %v; all is %+v", counts, want, got)
	}

	r.elect()
	r.join("n1")
	got = start(r, bob, api.Statistics, api.None{}).result()
	if got.Submitted != 0 || got.Cancelled != 0 || got.Pending != 6 {
		t.Errorf("a new leader says %+v", got)
	}
}
