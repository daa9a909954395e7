package web

import (
	"slices"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

func TestASweepDoesNotHideOtherUsers(t *testing.T) {
	o := api.Overview{View: &api.ClusterView{}}
	now := time.Unix(1000, 0)
	for i := range 3 * maxRows {
		j := &job.Job{ID: job.ID(i + 1), User: job.User{UID: 1, Name: "ann"}, State: job.Running, Started: now}
		if i >= 3*maxRows-2 {
			j.User = job.User{UID: 2, Name: "bob"}
		}
		if i%2 == 1 {
			j.State = job.Pending
			j.Started = time.Time{}
			j.Wait.Start = now
		}
		o.Jobs = append(o.Jobs, j)
	}
	p := newClusterPage(o)
	var drawn []report.Job
	for _, b := range p.Timeline.Bars {
		drawn = append(drawn, b.Job)
	}
	for size, jobs := range map[int][]report.Job{2 * maxRows: p.Jobs, 2 * maxBars: drawn} {
		bobs := slices.DeleteFunc(slices.Clone(jobs), func(j report.Job) bool { return j.User != "bob" })
		if len(jobs) != size || len(bobs) != 2 {
			t.Errorf("%d jobs are shown, %d of them bob's; want %d and 2", len(jobs), len(bobs), size)
		}
	}
	if !p.Timeline.Partial {
		t.Error("the timeline does not say that it leaves jobs out")
	}
}
