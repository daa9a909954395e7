package leader

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// jobOfPieces has a script that takes that many pieces.
func jobOfPieces(pieces int) api.Submission {
	submission := batchJob()
	submission.Program.Script += strings.Repeat("#", pieces*pieceBytes-1000)
	return submission
}

// applyNext applies one entry, which must be small, and must be the only piece on its way if it is one.
func (r *rig) applyNext() *state.Entry {
	r.t.Helper()
	next := r.proposals[0]
	r.proposals = r.proposals[1:]
	if size := wire.Size(next.entry); size > pieceBytes+1000 {
		r.t.Fatalf("an entry has %d bytes", size)
	}
	for _, later := range r.proposals {
		if next.entry.Staged != nil && later.entry.Staged != nil {
			r.t.Fatal("two pieces are on their way")
		}
	}
	r.core.Applied(r.now, next.then, new(r.state.Apply(next.entry)))
	return next.entry
}

// applyUntil counts the pieces that it applies.
func (r *rig) applyUntil(done func() bool) (pieces int) {
	r.t.Helper()
	for !done() {
		if r.applyNext().Staged != nil {
			pieces++
		}
	}
	return pieces
}

func (c *testCall[R]) replied() bool { return c.reply != nil }

func (c *testCall[R]) expectNothingStaged() {
	c.rig.t.Helper()
	c.rig.settle()
	key := (&activeCall{Call: &c.message}).key()
	if c.rig.state.HasStaged(key) || c.rig.core.staging.byCall[key] != nil {
		c.rig.t.Error("the call's program is still staged")
	}
}

func TestOthersPassBetweenThePiecesOfALargeScript(t *testing.T) {
	r := newRig(t, "n1")
	submission := jobOfPieces(30)
	large := start(r, ann, api.Submit, submission)
	start(r, ann, api.Submit, submission)
	medium := start(r, bob, api.Submit, jobOfPieces(3))
	small := start(r, bob, api.Submit, batchJob())
	pieces := r.applyUntil(small.replied)
	if pieces != 1 {
		t.Errorf("a small job waited for %d pieces", pieces)
	}
	pieces += r.applyUntil(medium.replied)
	if pieces > 7 {
		t.Errorf("a job of 3 pieces waited for %d", pieces)
	}
	large.send()
	pieces += r.applyUntil(func() bool { return len(r.proposals) == 0 })
	if pieces != 63 {
		t.Errorf("with a repeated call there were %d pieces, want 63", pieces)
	}
	if r.state.Program(large.result().ID, job.BatchStep).Script != submission.Program.Script {
		t.Error("the script has changed")
	}
	large.expectNothingStaged()
}

func TestALargeStepComesInPieces(t *testing.T) {
	r := newRig(t, "n1")
	id := r.submit(ann, batchJob())
	program := job.Program{Argv: []string{"echo", strings.Repeat("x", 3*pieceBytes)}}
	call := start(r, ann, api.CreateStep, api.NewStep{Job: id, Program: program})
	pieces := r.applyUntil(call.replied)
	if pieces != 4 || r.state.Program(id, call.result().Step.ID).Argv[1] != program.Argv[1] {
		t.Errorf("the step took %d pieces, or its arguments have changed", pieces)
	}
	call.expectNothingStaged()
}

func TestLongListsComeInPieces(t *testing.T) {
	const tasks = 200_000
	r := newRig(t, "n1")
	shape := job.Shape{Tasks: tasks, Overcommit: true}
	submission := batchJob()
	submission.Request.SharedShape = new(shape)
	submission.Request.EditShape().Layout = job.Layout{Kind: job.Arbitrary, Hosts: slices.Repeat([]string{"n1"}, tasks)}
	submit := start(r, ann, api.Submit, submission)
	r.applyUntil(submit.replied)
	j := r.state.Job(submit.result().ID)
	if !reflect.DeepEqual(j.Request, submission.Request) {
		t.Error("the request has changed")
	}

	step := api.NewStep{Job: j.ID, Request: job.StepRequest{Shape: shape}, Program: job.Program{Argv: []string{"true"}}}
	create := start(r, ann, api.CreateStep, step)
	r.applyUntil(create.replied)
	if ranks := len(r.state.Job(j.ID).Step(0).Allocs[0].Ranks); ranks != tasks {
		t.Errorf("the step has %d ranks", ranks)
	}

	array := batchJob()
	array.Array = &job.Array{}
	for i := range job.MaxIndexRanges {
		array.Array.Waiting = append(array.Array.Waiting, job.IndexRange{First: 10 * i, Last: 10*i + 3, Step: 1})
	}
	submit = start(r, ann, api.Submit, array)
	r.applyUntil(submit.replied)
	if elements := r.state.Job(submit.result().ID).Elements(); elements != 4*job.MaxIndexRanges {
		t.Errorf("the array has %d elements", elements)
	}
}

func TestPiecesAreDroppedWithTheirCall(t *testing.T) {
	r := newRig(t, "n1")
	call := start(r, ann, api.Submit, jobOfPieces(3))
	r.applyNext()
	r.core.queueBounds.ofUser.Bytes = pieceBytes
	call.expectRefusal("one user may have")
	call.expectNothingStaged()
	call.send()
	if len(r.proposals) > 0 {
		t.Error("a call that is refused at once was staged")
	}

	r.elect()
	call.send()
	r.applyNext()
	r.elect()
	call.expectNothingStaged()

	call.send()
	r.proposals[0].entry = &state.Entry{} // The first piece is lost.
	call.expectNothingStaged()
	if !call.reply.Again || r.state.LastJob != 0 {
		t.Errorf("without its first piece the call got %+v, and the last job is %d", call.reply, r.state.LastJob)
	}
}

func TestAUserPastTheBoundOnStagingIsAskedAgain(t *testing.T) {
	r := newRig(t, "n1")
	submission := jobOfPieces(32)
	for range maxStagedBytesOfUser / (32 * pieceBytes) {
		start(r, ann, api.Submit, submission)
	}
	if call := start(r, ann, api.Submit, submission); !call.replied() || !call.reply.Again {
		t.Errorf("a call past the bound got %+v", call.reply)
	}
	if call := start(r, bob, api.Submit, submission); call.replied() {
		t.Errorf("another user's call got %+v", call.reply)
	}
}

func TestAWithdrawnSubmissionMakesNoJob(t *testing.T) {
	r := newRig(t, "n1")
	call := start(r, ann, api.Submit, jobOfPieces(3))
	r.applyNext()
	withdrawal := call.message
	withdrawal.Withdrawn = true
	r.core.Call(r.now, &withdrawal, call)
	call.expectNothingStaged()
	if r.state.LastJob != 0 {
		t.Errorf("job %d was made", r.state.LastJob)
	}
}
