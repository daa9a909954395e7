package leader

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/launch"
	"skerry/node/state"
	"skerry/sched"
)

// failedForPath reports whether an event is that of a batch script which could not start for a path.
func failedForPath(e launch.Event) bool {
	end := e.StepEnded
	return end != nil && end.Step == job.BatchStep && end.Result.Cause != nil && end.Result.Cause.Path != ""
}

// retries decides which of a report's scripts that failed for a path have another node to try.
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
		if !failedForPath(e) || j == nil || j.Run() != e.Run || j.State != job.Running {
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
		cause := *e.StepEnded.Result.Cause
		cause.Node = r.Node
		retries = append(retries, state.Retry{Run: e.Run, Cause: cause, Avoid: avoid})
	}
	return retries
}
