package notify

import (
	"fmt"
	"testing"
	"time"

	"skerry/job"
)

func TestEachTimeMarkIsToldOnce(t *testing.T) {
	start := time.Unix(1e9, 0)
	running := func(id job.ID, array *job.Array, types ...string) *job.Job {
		return &job.Job{
			ID:        id,
			Array:     array,
			State:     job.Running,
			Started:   start,
			TimeLimit: 100 * time.Minute,
			Request:   job.Request{MailTypes: types},
		}
	}
	jobs := []*job.Job{
		running(1, nil, "TIME_LIMIT_50", "TIME_LIMIT_90"),
		running(2, nil, "END", "TIME_LIMIT"),
		running(3, &job.Array{ID: 3}, "TIME_LIMIT_80"),
		running(4, &job.Array{ID: 3, Index: 1}, "TIME_LIMIT_80"),
		running(5, &job.Array{ID: 5}, "TIME_LIMIT_80", "ARRAY_TASKS"),
		running(6, &job.Array{ID: 5, Index: 1}, "TIME_LIMIT_80", "ARRAY_TASKS"),
	}
	var marks timeMarks
	at := func(minute time.Duration, want string) {
		t.Helper()
		got := ""
		for _, notice := range marks.advance(jobs, start.Add(minute*time.Minute)) {
			got += fmt.Sprintf("%d %.12s;", notice.Run.Job, notice.Event)
		}
		if got != want {
			t.Errorf("at minute %d: got %q, want %q", minute, got, want)
		}
	}
	at(49, "")
	at(50, "1 has used 50%;")
	at(51, "")
	at(80, "3 has used 80%;5 has used 80%;6 has used 80%;")
	marks = timeMarks{} // The daemon restarts.
	at(81, "")
	at(90, "1 has used 90%;")
	jobs[0].TimeLimit *= 2
	at(91, "")
	at(100, "1 has used 50%;")
}
