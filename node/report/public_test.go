package report

import (
	"encoding/json"
	"strings"
	"testing"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
)

func TestVisitorsGetNoPathsOrOutput(t *testing.T) {
	cause := &job.Cause{Kind: job.ByBadLaunch, Detail: "private", Path: "/private"}
	step := &job.Step{Stop: cause, Cause: cause, Allocs: []job.StepAlloc{{Result: &job.StepResult{Cause: cause}}}}
	j := &job.Job{Cause: cause, Steps: []*job.Step{step}}
	view := api.ClusterView{Nodes: []api.Node{{
		Drain:     &api.Notice{Reason: "launches keep failing: the prolog /private exited with 1: private"},
		Sick:      &api.Notice{Reason: "private, says the health command"},
		PathFault: &api.PathFault{Path: "/private"},
		Problems:  []contract.Problem{{What: "a directory remains: unlinkat /tmp/a private: busy"}},
	}, {
		Drain: &api.Notice{Reason: "the prolog in /etc is being mended", By: "root"},
	}}}
	text, err := json.Marshal([]any{j.Public(), ViewForVisitors(view)})
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(text), "private") || !strings.Contains(string(text), "/etc is being mended") {
		t.Errorf("got %s", text)
	}
	if step.Allocs[0].Result.Cause.Detail != "private" || !strings.Contains(view.Nodes[0].Problems[0].What, "private") {
		t.Error("the originals were changed")
	}
}
