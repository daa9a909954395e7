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
	var folder Folder
	for i := range 30 {
		j := job.Job{
			ID:        job.ID(i + 1),
			State:     job.Pending,
			Submitted: time.Unix(1e9, int64(i)),
			Wait:      job.Wait{Priority: int64(100 - i)},
			Request:   job.Request{Name: fmt.Sprint("sample-", i), SharedShape: &job.Shape{CPUsPerTask: 1 + i%3}},
			TimeLimit: time.Duration(i) * time.Minute,
		}
		if i == 15 {
			j.Hold = job.HeldByUser
		}
		if i == 20 {
			j.State = job.Running
		}
		want = append(want, new(j))
		if !folder.Fold(&j) {
			sent.Jobs = append(sent.Jobs, &j)
		}
	}
	sent.Folded = folder.Folded
	if err := wire.Unmarshal(wire.Marshal(sent), &got); err != nil || len(got.Jobs) != 5 {
		t.Fatalf("%d jobs were sent whole, %v", len(got.Jobs), err)
	}
	got.unfold()
	if !bytes.Equal(wire.Marshal(got.Jobs), wire.Marshal(want)) {
		t.Error("the jobs came back changed")
	}
}

func TestTheShortFormOfTheFirstReleaseIsRead(t *testing.T) {
	first := job.Job{ID: 1, State: job.Pending, TimeLimit: time.Hour, Submitted: time.Unix(1e9, 0)}
	last := job.Job{ID: 3, State: job.Running}
	got, err := Jobs.Decode(wire.Marshal(map[string]any{
		"jobs":  []job.Job{first, last},
		"likes": [][]any{{0, 2, int64(2e18), 7, "second"}},
	}))
	second := first
	second.ID = 2
	second.Submitted = time.Unix(2e9, 0)
	second.Wait.Priority = 7
	second.Request.Name = "second"
	if err != nil || !bytes.Equal(wire.Marshal(got.Jobs), wire.Marshal([]job.Job{first, second, last})) {
		t.Errorf("got %d jobs, %v", len(got.Jobs), err)
	}
}
