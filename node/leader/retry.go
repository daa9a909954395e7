package leader

// A node that lacks a mount would fail every job that it gets, and get the next one at once. This file spots failures
// that a missing path explains, and has the job, or the rest of its array, keep off that node.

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

// pathFailure drafts a retry for an event that may show a path missing on a node, and otherwise returns nil.
// Such an event is that of a script or a step which could not start, or of an element that lacked a program.
func (c *Core) pathFailure(node string, event contract.Event) *state.Retry {
	end := event.StepEnded
	j := c.state.Job(event.Run.Job)
	if end == nil || j == nil || j.Run() != event.Run || !j.State.Active() {
		return nil
	}
	isScript := end.Step == job.BatchStep
	if end.Result.Cause == nil {
		// The script has run, so it must not run again. The array's other elements can still avoid the node.
		if isScript && j.Array != nil && end.Result.Exit.LacksProgram() {
			return &state.Retry{Run: event.Run}
		}
		return nil
	}
	cause := *end.Result.Cause
	cause.Node = node
	switch {
	case cause.Path == "":
		return nil
	case isScript && j.FalseStarts >= maxFalseStarts:
		return nil
	case !isScript && !worksElsewhere(j, node, cause.Path):
		return nil
	}
	return &state.Retry{Run: event.Run, Cause: cause, Rerun: isScript}
}

// worksElsewhere reports whether a path that failed for a step on a node is known to work on another node.
// That is so of the job's working directory, which its script or its srun is in.
func worksElsewhere(j *job.Job, node, path string) bool {
	if path != j.Request.WorkDir {
		return false
	}
	if j.Request.Batch {
		return node != j.Allocation[0].Node
	}
	return path == j.Request.SubmitDir && j.Owner != nil && node != j.Owner.Node
}

// decideRetries keeps those of a node's failures for a path that leave the job another node to try.
func (c *Core) decideRetries(now time.Time, news *state.NodeEvents) []state.Retry {
	var outOfService []string
	for _, n := range c.state.Nodes() {
		if n.Unavailable() != "" {
			outOfService = append(outOfService, n.Name)
		}
	}
	var retries []state.Retry
	for _, event := range news.Events {
		retry := c.pathFailure(news.Node, event)
		if retry == nil {
			continue
		}
		j := c.state.Job(event.Run.Job)
		retry.Avoid = c.state.NodesToAvoid(j)
		if !slices.Contains(retry.Avoid, news.Node) {
			retry.Avoid = append(retry.Avoid, news.Node)
		}
		if c.fitsWithout(now, j, slices.Concat(retry.Avoid, outOfService)) {
			retries = append(retries, *retry)
		}
	}
	return retries
}

// fitsWithout reports whether a job could ever run if it kept off some nodes.
func (c *Core) fitsWithout(now time.Time, j *job.Job, nodes []string) bool {
	trial := *j
	trial.Avoid = nodes
	_, _, err := sched.Admit(now, sched.Snapshot{Cluster: c.state.Cluster()}, &trial)
	return err == nil
}
