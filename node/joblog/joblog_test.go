package joblog

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/node/state"
)

// logged returns the lines that these changes lead to, without their times and levels.
func logged(changes ...state.Change) string {
	var text strings.Builder
	log := New(slog.New(slog.NewTextHandler(&text, nil)))
	for _, change := range changes {
		log.Note(change)
	}
	log.Flush()
	return regexp.MustCompile(`(?m)^time=\S+ level=\S+ msg=`).ReplaceAllString(text.String(), "")
}

// jobIn makes ann's job 7. It has run on two nodes unless it waits.
func jobIn(state job.State) *job.Job {
	j := &job.Job{ID: 7, State: state, User: job.User{Name: "ann"}}
	if state != job.Pending {
		j.Started = time.Unix(1e9, 0)
		j.Allocation = job.Allocation{{Node: "n1"}, {Node: "n2"}}
	}
	return j
}

func TestEachRunHasOneStartAndOneEnd(t *testing.T) {
	requeued := jobIn(job.Pending)
	requeued.Cause = &job.Cause{Kind: job.ByPreemption}
	failed := jobIn(job.Failed)
	failed.Exit.Code = 3
	failed.Cause = &job.Cause{Kind: job.ByTask, Detail: "a private command line"}
	records := []*job.Job{
		nil, jobIn(job.Pending), jobIn(job.Running), jobIn(job.Running), jobIn(job.Suspended), jobIn(job.Running),
		jobIn(job.Completing), requeued, jobIn(job.Running), jobIn(job.Completing), failed, failed, nil,
	}
	var changes []state.Change
	for i := 1; i < len(records); i++ {
		changes = append(changes, state.Change{Old: records[i-1], New: records[i]})
	}
	const want = `"job started" job=7 user=ann nodes=n[1-2]
"job ended" job=7 user=ann nodes=n[1-2] state=REQUEUED exit=0:0 cause=preempted
"job started" job=7 user=ann nodes=n[1-2]
"job ended" job=7 user=ann nodes=n[1-2] state=FAILED exit=3:0 cause=task
`
	if got := logged(changes...); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAUsersNameCannotForgeALine(t *testing.T) {
	j := jobIn(job.Running)
	j.User.Name = "ann\n\x1b[2J\x7f"
	if got := logged(state.Change{New: j}); strings.ContainsAny(strings.TrimSuffix(got, "\n"), "\n\x1b\x7f") {
		t.Errorf("got %q", got)
	}
}

func TestCancellingAHugeArrayWritesOneLine(t *testing.T) {
	cancel := func(before job.State, array *job.Array) state.Change {
		j := jobIn(before)
		j.Array = array
		j.State = job.Cancelled
		j.Cause = &job.Cause{Kind: job.ByCancel}
		return state.Change{Old: jobIn(before), New: j}
	}
	waiting := cancel(job.Pending, &job.Array{ID: 7, Waiting: job.Indexes{{First: 50_000, Last: 99_999, Step: 1}}})
	want := `"job ended" job=7_[50000-99999] elements=50000 user=ann state=CANCELLED exit=0:0 cause=cancelled` + "\n"
	if got := logged(waiting); got != want {
		t.Errorf("got %q", got)
	}

	changes := []state.Change{waiting}
	for index := range 50_000 {
		changes = append(changes, cancel(job.Pending, &job.Array{ID: 7, Index: index}))
	}
	want = `"job ended" job=7_* elements=100000 user=ann state=CANCELLED cause=cancelled` + "\n"
	if got := logged(changes...); got != want {
		t.Errorf("got %.300q", got)
	}

	ran := cancel(job.Completing, &job.Array{ID: 7, Index: 3})
	if got := logged(waiting, ran); !strings.Contains(got, `"job ended" job=7_3 `) {
		t.Errorf("an element that ran has no line of its own in %q", got)
	}
}

func TestTheQueueIsBounded(t *testing.T) {
	changes := make([]state.Change, maxQueued+5)
	for i := range changes {
		changes[i].New = jobIn(job.Running)
	}
	got := logged(changes...)
	if lines := strings.Count(got, "\n"); lines != maxQueued+1 || !strings.HasSuffix(got, "omitted=5\n") {
		t.Errorf("got %d lines, which end with %q", lines, got[len(got)-100:])
	}
}
