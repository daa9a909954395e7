package agent

import (
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/protocol"
)

// withScript assigns a batch job whose script has the digest "d", and comes with it unless it is empty.
func withScript(id job.ID, script string) protocol.Assignment {
	step := protocol.StepAssignment{
		ID:           job.BatchStep,
		Step:         &job.Step{ID: job.BatchStep},
		Program:      &job.Program{Script: script},
		ScriptDigest: "d",
	}
	steps := []protocol.StepAssignment{step}
	return protocol.Assignment{Run: job.Run{Job: id}, Booked: true, Job: &job.Job{ID: id}, Steps: steps}
}

func TestAScriptIsTakenFromTheCacheAndAMissStartsNothing(t *testing.T) {
	r := newRig(t)
	r.assign(withScript(1, ""))
	r.expectCalls()
	if hello := r.lastReport().Hello; hello == nil || !hello.CachesTexts {
		t.Fatalf("a miss is followed by %+v, and not by a new session", r.lastReport())
	}
	r.assign(withScript(1, "#!/bin/sh"))
	second := withScript(2, "")
	r.assign(second)
	if script := second.Steps[0].Program.Script; script != "#!/bin/sh" || len(r.calls) != 4 {
		t.Errorf("the second job has the script %q, after the calls %q", script, r.calls)
	}
}

func TestRepeatsOfNewsBackOffWhileTheLeaderSaysNothing(t *testing.T) {
	r := newRig(t)
	r.assign(withScript(1, "#!/bin/sh"))
	r.event(contract.Event{Run: job.Run{Job: 1}, StepEnded: &contract.StepEnd{Step: job.BatchStep}})
	var seconds []int
	for second := 1; second <= 26; second++ {
		if second == 26 {
			r.send(protocol.Assignments{})
		}
		r.reports = nil
		r.tick(time.Second)
		if slices.ContainsFunc(r.reports, (*protocol.NodeReport).HasNews) {
			seconds = append(seconds, second)
		}
	}
	if !slices.Equal(seconds, []int{1, 2, 4, 8, 16, 24, 26}) {
		t.Errorf("the end was repeated after %v seconds", seconds)
	}
}

func TestAScriptIsPutTogetherFromItsPieces(t *testing.T) {
	r := newRig(t)
	script := strings.Repeat("#", 2*protocol.TextPieceBytes) + "end"
	for _, index := range []int{0, 1, 1, 2} { // One piece is repeated, as it is when its acknowledgement is lost.
		r.send(protocol.Assignments{Piece: new(protocol.PieceOf("d", script, index))})
	}
	for id := range job.ID(2) {
		assignment := withScript(id+1, "")
		r.assign(assignment)
		if got := assignment.Steps[0].Program.Script; got != script {
			t.Errorf("job %d has a script of %d bytes", id+1, len(got))
		}
	}
}
