package api

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
)

func TestLikeJobsAreSentShortAndComeBackWhole(t *testing.T) {
	var want []*job.Job
	var sent, got JobList
	for i := range 30 {
		j := job.Job{
			ID:        job.ID(i + 1),
			State:     job.Pending,
			Submitted: time.Unix(1e9, int64(i)),
			Wait:      job.Wait{Priority: int64(100 - i)},
			Request:   job.Request{Name: fmt.Sprint("sample-", i), Shape: job.Shape{CPUsPerTask: 1 + i/10}},
		}
		if i == 15 {
			j.Hold = job.HeldByUser
		}
		want = append(want, new(j))
		sent.AddFolded(&j)
	}
	if err := wire.Unmarshal(wire.Marshal(sent), &got); err != nil || len(got.Jobs) != 5 {
		t.Fatalf("%d jobs were sent whole, %v", len(got.Jobs), err)
	}
	got.unfold()
	if !bytes.Equal(wire.Marshal(got.Jobs), wire.Marshal(want)) {
		t.Error("the jobs came back changed")
	}
}
