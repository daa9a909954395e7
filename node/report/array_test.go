package report

import (
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
)

func waitingArray(t *testing.T, indexes string) *job.Job {
	array, err := job.ParseArray(indexes)
	if err != nil {
		t.Fatal(err)
	}
	array.ID = 7
	return &job.Job{ID: 7, State: job.Pending, Array: array}
}

func TestAReportDoesNotGrowWithTheWaitingElements(t *testing.T) {
	a := subjectOf([]*job.Job{waitingArray(t, "1-1000000:2,2")}).Array()
	if a.Elements != 500_001 || a.States[0].Indexes != "1-3,5-999999:2" {
		t.Errorf("it has %d elements: %.60s", a.Elements, a.States[0].Indexes)
	}
	if label := labelOf(waitingArray(t, "1-60000:3,2-60000:3")); label != "7_*" {
		t.Errorf("the label is %.60s", label)
	}
}

func TestFailedElementsAreGroupedByExitAndCause(t *testing.T) {
	var jobs []*job.Job
	add := func(state job.State, exit job.Exit, cause *job.Cause, indexes ...int) {
		for _, index := range indexes {
			jobs = append(jobs, &job.Job{
				ID:      job.ID(7 + index),
				Request: job.Request{Batch: true},
				Array:   &job.Array{ID: 7, Index: index, Count: 8},
				State:   state,
				Exit:    exit,
				Cause:   cause,
			})
		}
	}
	add(job.Completed, job.Exit{}, nil, 0)
	add(job.Failed, job.Exit{Code: 3}, nil, 1)
	add(job.Failed, job.Exit{Code: 2}, nil, 2, 3, 6)
	add(job.Failed, job.Exit{Code: 2}, &job.Cause{Kind: job.ByBadLaunch}, 7)
	add(job.Timeout, job.Exit{Signal: 15}, &job.Cause{Kind: job.ByTimeLimit, Time: time.Minute}, 4, 5)
	const want = `5 FAILED: 1-3,6-7
  3 with exit status 2: 2-3,6
    The batch script of job 7_2 exited with status 2.
  1 with exit status 2, cause launch: 7
    Job 7_7 could not start.
  1 with exit status 3: 1
    The batch script of job 7_1 exited with status 3.
2 TIMEOUT: 4-5
  2 with signal 15, cause time_limit: 4-5
    Job 7_4 reached its time limit of 1:00; raise --time.
1 COMPLETED: 0
`
	if got := subjectOf(jobs).Array().Text(false); !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%s", got)
	}
}

func TestTheSummaryOfManyWaitsIsShort(t *testing.T) {
	waits := Waits{{Ref: job.Ref{ID: 1}, JobProgress: api.JobProgress{Elements: 80}}}
	for id := range job.ID(20) {
		failed := &job.Job{ID: 2 + id, State: job.Failed, Exit: job.Exit{Code: 4}}
		waits = append(waits, &Wait{JobProgress: api.JobProgress{Elements: 1, Failed: 1, Job: failed}})
	}
	const want = "Job 11 ended as FAILED. Job 11 exited with status 4.\nSo did 10 more, which sacct lists.\n" +
		"In all, 80 completed and 20 failed.\n"
	if got := waits.Summary(); !strings.HasSuffix(got, want) {
		t.Errorf("got:\n%s", got)
	}
}
