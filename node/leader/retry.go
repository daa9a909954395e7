package leader

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/state"
	"skerry/sched"
)

// maxFalseStarts keeps a mistyped path from being tried on every node of a large cluster.
const maxFalseStarts = 10

// pathFailure drafts a retry for an event that may show a path missing on a node. For any other it returns nil.
// Such an event is that of a script or a step which could not start, or of an element that lacked a program.
func (l *Core) pathFailure(node string, e contract.Event) *state.Retry {
	end := e.StepEnded
	j := l.state.Job(e.Run.Job)
	if end == nil || j == nil || j.Run() != e.Run || !j.State.Active() {
		return nil
	}
	isScript := end.Step == job.BatchStep
	if end.Result.Cause == nil {
		if !isScript || j.Array == nil || !end.Result.Exit.LacksProgram() {
			return nil
		}
		return &state.Retry{Run: e.Run}
	}
	cause := *end.Result.Cause
	cause.Node = node
	if cause.Path == "" || isScript && j.FalseStarts >= maxFalseStarts || !isScript && !worksElsewhere(j, node, cause.Path) {
		return nil
	}
	return &state.Retry{Run: e.Run, Cause: cause, Rerun: isScript}
}

// worksElsewhere reports whether a path that failed for a step on a node is known to work on another:
// it is the job's working directory, which its script or its srun is in.
func worksElsewhere(j *job.Job, node, path string) bool {
	if path != j.Request.WorkDir {
		return false
	}
	if j.Request.Batch {
		return node != j.Allocation[0].Node
	}
	return path == j.Request.SubmitDir && j.Owner != nil && node != j.Owner.Node
}

// retries decides which of a report's failures for a path are the node's, and leave the job another node to try.
func (l *Core) retries(now time.Time, r *state.NodeEvents) []state.Retry {
	var outOfService []string
	for _, n := range l.state.Nodes() {
		if n.Unavailable() != "" {
			outOfService = append(outOfService, n.Name)
		}
	}
	var retries []state.Retry
	for _, e := range r.Events {
		retry := l.pathFailure(r.Node, e)
		if retry == nil {
			continue
		}
		j := l.state.Job(e.Run.Job)
		avoid := l.state.NodesToAvoid(j)
		if !slices.Contains(avoid, r.Node) {
			avoid = append(avoid, r.Node)
		}
		trial := *j
		trial.Avoid = slices.Concat(avoid, outOfService)
		if _, _, err := sched.Admit(now, sched.Snapshot{Cluster: l.state.Cluster()}, &trial); err != nil {
			continue
		}
		retry.Avoid = avoid
		retries = append(retries, *retry)
	}
	return retries
}
