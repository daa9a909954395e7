package leader

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/launch"
	"skerry/node/state"
	"skerry/sched"
)

// maxFalseStarts keeps a mistyped path from being tried on every node of a large cluster.
const maxFalseStarts = 10

// failedForPath reports whether an event is that of a script or a step which could not start for a path.
func failedForPath(e launch.Event) bool {
	end := e.StepEnded
	return end != nil && end.Result.Cause != nil && end.Result.Cause.Path != ""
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
func (l *Logic) retries(now time.Time, r *state.Report) []state.Retry {
	var outOfService []string
	for _, n := range l.state.Nodes() {
		if n.Unavailable() != "" {
			outOfService = append(outOfService, n.Name)
		}
	}
	var retries []state.Retry
	for _, e := range r.Events {
		j := l.state.Job(e.Run.Job)
		if !failedForPath(e) || j == nil || j.Run() != e.Run || !j.State.Active() {
			continue
		}
		cause := *e.StepEnded.Result.Cause
		cause.Node = r.Node
		rerun := e.StepEnded.Step == job.BatchStep
		if rerun && j.FalseStarts >= maxFalseStarts || !rerun && !worksElsewhere(j, r.Node, cause.Path) {
			continue
		}
		avoid := l.state.NodesToAvoid(j)
		if !slices.Contains(avoid, r.Node) {
			avoid = append(avoid, r.Node)
		}
		trial := *j
		trial.Avoid = slices.Concat(avoid, outOfService)
		if _, _, err := sched.Admit(now, sched.Snapshot{Cluster: l.state.Cluster()}, &trial); err != nil {
			continue
		}
		retries = append(retries, state.Retry{Run: e.Run, Cause: cause, Avoid: avoid, Rerun: rerun})
	}
	return retries
}
