package daemon

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
)

func at(second int64) time.Time { return time.Unix(1000+second, 0) }

// describe lists each run with its state and its nodes, and the states of its steps.
func describe(jobs []*job.Job) string {
	var words []string
	for _, j := range jobs {
		words = append(words, fmt.Sprintf("%d:%s%v", j.Attempt, j.State, j.Allocation.Nodes()))
		for _, s := range j.Steps {
			words = append(words, string(s.State))
		}
		if j.Exit.Code != 0 {
			words = append(words, "exited")
		}
	}
	return strings.Join(words, " ")
}

func TestHistoryShowsARequeuedJobAsItWas(t *testing.T) {
	first := &job.Job{
		ID:         7,
		State:      job.Preempted,
		Submitted:  at(10),
		Started:    at(20),
		Ended:      at(30),
		Allocation: job.Allocation{{Node: "n1"}},
		Steps: []*job.Step{
			{ID: job.BatchStep, State: job.Cancelled, Started: at(20), Ended: at(30)},
			{State: job.Completed, Started: at(22), Ended: at(24)},
		},
	}
	second := &job.Job{
		ID:         7,
		Attempt:    1,
		State:      job.Failed,
		Submitted:  at(10),
		Started:    at(40),
		Ended:      at(50),
		Allocation: job.Allocation{{Node: "n2"}},
		Exit:       job.Exit{Code: 3},
	}
	const firstEnded = "0:PREEMPTED[n1] CANCELLED COMPLETED "
	for _, c := range []struct {
		second  int64
		earlier string // It is what --duplicates adds.
		latest  string
	}{
		{9, "", ""},
		{10, "", "0:PENDING[]"},
		{21, "", "0:RUNNING[n1] RUNNING"},
		{23, "", "0:RUNNING[n1] RUNNING RUNNING"},
		{29, "", "0:RUNNING[n1] RUNNING COMPLETED"},
		{30, firstEnded, "1:PENDING[]"},
		{49, firstEnded, "1:RUNNING[n2]"},
		{50, firstEnded, "1:FAILED[n2] exited"},
	} {
		both := []*job.Job{first, second}
		view := &pastView{then: at(c.second), readRuns: func([]job.Ref) ([]*job.Job, error) { return both, nil }}
		list := &api.JobList{Jobs: both[1:]}
		if err := view.rewind(list); err != nil || describe(list.Jobs) != c.latest || !list.Now.Equal(view.then) {
			t.Errorf("at %d: got %q, %v, want %q", c.second, describe(list.Jobs), err, c.latest)
		}
		view.filter.Duplicates = true
		list = &api.JobList{Jobs: both}
		if err := view.rewind(list); err != nil || describe(list.Jobs) != c.earlier+c.latest {
			t.Errorf("at %d, with duplicates: got %q, %v", c.second, describe(list.Jobs), err)
		}
	}
}

func TestADelayKeepsALaterBegin(t *testing.T) {
	for asked, want := range map[time.Time]time.Time{{}: at(5), at(1): at(5), at(9): at(9)} {
		var got api.Submission
		body := wire.Marshal(api.Submission{Request: job.Request{Begin: asked}})
		if err := wire.Unmarshal(withDelay(body, at(5)), &got); err != nil || !got.Request.Begin.Equal(want) {
			t.Errorf("a job that asks for %v begins at %v: %v", asked, got.Request.Begin, err)
		}
	}
}
