package leader

import (
	"testing"
	"time"

	"skerry/job"
	"skerry/node/api"
)

func refOf(t *testing.T, text string) job.Ref {
	ref, err := job.ParseRef(text)
	if err != nil {
		t.Fatal(err)
	}
	return ref
}

func (r *rig) submitHeldArray(indexes string) {
	submission := batchJob()
	submission.Request.Hold = true
	submission.Array, _ = job.ParseArray(indexes)
	submission.Program.Env = "KEY=secret"
	r.submit(ann, submission)
}

func (r *rig) cancelAsAnn(text string) {
	start(r, ann, api.Cancel, api.Cancellation{Filter: api.JobFilter{Refs: []job.Ref{refOf(r.t, text)}}}).result()
}

// endedElement is an element of array 7 in history, whose script is its comment.
func endedElement(id job.ID, index int, state job.State, ended time.Time) *job.Job {
	return &job.Job{
		ID:      id,
		User:    ann,
		Request: job.Request{Batch: true, Comment: "#!/bin/old", Reservation: "class"},
		Array:   &job.Array{ID: 7, Index: index, Count: 3, Min: 1, Max: 3},
		State:   state,
		Ended:   ended,
	}
}

func TestAWaitEndsWithTheElementsThatItNames(t *testing.T) {
	r := newRig(t, "n1")
	r.submitHeldArray("1-1000000")
	whole := start(r, bob, api.Progress, api.ProgressOf{Job: refOf(t, "1")})
	part := start(r, bob, api.Progress, api.ProgressOf{Job: refOf(t, "1_[2-1000:2]")})
	r.cancelAsAnn("1_[500-2000]")
	if whole.reply != nil || part.reply != nil {
		t.Fatal("a wait has ended early")
	}
	r.cancelAsAnn("1_[1-499]")
	if got := part.result(); !got.Done() || got.Elements != 500 || got.Failed != 500 || whole.reply != nil {
		t.Errorf("the part has got to %+v, and the whole to %+v", got, whole.reply)
	}

	timed := start(r, bob, api.Progress, api.ProgressOf{Job: refOf(t, "1"), Timeout: time.Second})
	r.tick(time.Second)
	if got := timed.result(); got.Waiting != 998_000 || got.FailedIndexes.String() != "1-2000" {
		t.Errorf("after its timeout it has %+v", got)
	}
	r.cancelAsAnn("1")
	if got := whole.result(); !got.Done() || got.Failed != 1_000_000 {
		t.Errorf("the whole has got to %+v", got)
	}
	start(r, bob, api.Progress, api.ProgressOf{Job: refOf(t, "1_0")}).expectRefusal("1_0")
	start(r, bob, api.Progress, api.ProgressOf{Job: refOf(t, "1.0")}).expectRefusal("is a step")
}

func TestAWaitDoesNotVouchForElementsThatHistoryHasDropped(t *testing.T) {
	r := newRig(t, "n1")
	r.history = testHistory{endedElement(7, 3, job.Completed, r.now)}
	start(r, bob, api.Progress, api.ProgressOf{Job: refOf(t, "7")}).expectRefusal("only 1 of the 3 elements")
	if got := start(r, bob, api.Progress, api.ProgressOf{Job: refOf(t, "7_3")}).result(); !got.Done() {
		t.Errorf("the element has got to %+v", got)
	}
}

func TestTheEstimateOfAnArrayIsThatOfItsFirstElement(t *testing.T) {
	r := newRig(t, "n1")
	for _, indexes := range []string{"1-8%1", "1-1000"} {
		submission := batchJob()
		submission.TestOnly = true
		submission.Array, _ = job.ParseArray(indexes)
		got := start(r, ann, api.Submit, submission).result().Estimate
		if got.Wait.Reason != "" || len(got.Planned) != 1 {
			t.Errorf("%s: got %+v", indexes, got)
		}
	}
}

func TestTheOriginalOfALiveArrayHasNoEnvironment(t *testing.T) {
	r := newRig(t, "n1")
	r.submitHeldArray("1-9:2%3")
	r.cancelAsAnn("1_[3,7]")
	got := start(r, ann, api.Original, refOf(t, "1")).result()
	if got.Program.Env != "" || got.Failed.String() != "3,7" || got.Unfinished != 3 || got.Incomplete {
		t.Errorf("got %+v with %+v", got, got.Program)
	}
	start(r, bob, api.Original, refOf(t, "1")).expectRefusal("denied")
	start(r, root, api.Original, refOf(t, "1")).result()
}

func TestAScriptInHistoryIsGivenOrItIsSaidWhyNot(t *testing.T) {
	const day = 24 * time.Hour
	r := newRig(t, "n1")
	r.history = testHistory{
		endedElement(8, 1, job.Completed, r.now.Add(-40*day)),
		endedElement(9, 2, job.Timeout, r.now.Add(-29*day)),
		endedElement(7, 3, job.Failed, r.now.Add(-31*day)),
		{ID: 20, User: ann, State: job.Failed, Ended: r.now, Request: job.Request{Batch: true}},
		{ID: 21, User: ann, State: job.Failed, Ended: r.now},
	}
	if got := start(r, ann, api.Script, refOf(t, "7")).result(); got != "#!/bin/old" {
		t.Errorf("the script is %q", got)
	}
	original := start(r, ann, api.Original, refOf(t, "7")).result()
	if original.Failed.String() != "2-3" || original.Job.ID != 7 || !original.ReservationIsOver {
		t.Errorf("got %+v", original)
	}
	if got := start(r, bob, api.Progress, api.ProgressOf{Job: refOf(t, "7_2")}).result(); got.Job.State != job.Timeout {
		t.Errorf("the element has got to %+v", got)
	}
	start(r, bob, api.Script, refOf(t, "7")).expectRefusal("denied")
	start(r, bob, api.Original, refOf(t, "7")).expectRefusal("denied")
	start(r, ann, api.Script, refOf(t, "7_1")).expectRefusal("kept for 30 days")
	start(r, ann, api.Original, refOf(t, "20")).expectRefusal("at most 64M of scripts for a user")
	start(r, ann, api.Original, refOf(t, "21")).expectRefusal("not a batch job")
	start(r, ann, api.Original, refOf(t, "22")).expectRefusal("22")

	r.history = r.history[1:]
	if !start(r, ann, api.Original, refOf(t, "7")).result().Incomplete {
		t.Error("an array that has lost an element counts as whole")
	}
}

func TestAnOlderCommandsExportedValuesAreNotStored(t *testing.T) {
	for line, want := range map[job.CommandLine]string{
		job.JoinCommand("sbatch", "--export=ALL,A=1,B=2", "x.sh"):    "sbatch --export=ALL,A=... x.sh",
		job.JoinCommand("srun", "--expo", "A='1,2'", "env"):          "srun --expo A=... env",
		job.JoinCommand("sbatch", "--export=A,B", "--export-file=f"): "sbatch --export=A,B --export-file=f",
		job.JoinCommand("srun", "--container-env=A,B=2"):             "srun --container-env=A,B=...",
		job.JoinCommand("srun", "--container-image", "u:key@r#i"):    "srun --container-image u:...@r#i",
		job.JoinCommand("srun", "--container-image=u@r:5#i:1"):       "srun --container-image=u@r:5#i:1",
		job.JoinCommand("sbatch", "--export"):                        "sbatch --export",
	} {
		request := job.Request{SubmitLine: line}
		if err := checkRequest(&request); err != nil || request.SubmitLine.Plain() != want {
			t.Errorf("%q became %q (%v)", line, request.SubmitLine, err)
		}
	}
}
