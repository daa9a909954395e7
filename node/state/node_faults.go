package state

// A broken node would fail one job after another, so it is drained after a few.

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/schema"
)

// maxFaults is how many runs in a row may fail for a node's own reasons before it is drained.
const maxFaults = 3

// countNodeFault takes the end of a run on a node. It drains the node if that asks for it, or keeps failing.
func (s *State) countNodeFault(name string, j *job.Job, result *contract.RunResult) {
	old := s.nodes[name]
	fault := faultOf(name, j, result)
	if old == nil || fault == "" && old.Faults == 0 && result.Drain == "" {
		return
	}
	n := *old
	n.Faults++
	if fault == "" {
		n.Faults = 0
	}
	reason := result.Drain
	if n.Faults >= maxFaults {
		reason = cmp.Or(reason, fault)
	}
	if reason != "" && n.Drain == nil {
		n.Drain = &schema.Notice{Reason: reason, At: s.now}
		s.audit(schema.AuditRecord{Kind: schema.AuditNode, Action: string(schema.DrainNode), Reason: reason}, name)
	}
	s.putNode(n)
}

// faultOf is the reason for draining a node whose runs keep ending like this one. It is empty if the node is blameless.
func faultOf(node string, j *job.Job, result *contract.RunResult) string {
	if cause := result.Cause; cause != nil && cause.Kind == job.ByNodeFault && cause.Node == node {
		return "launches keep failing: " + cause.Detail
	}
	if killedByFullNode(j, node) {
		return "it keeps running out of memory before its jobs reach their limits; " +
			"free some, or lower its memory in the config file"
	}
	return ""
}

// killedByFullNode reports whether the kernel killed in a job that was within its limit. One that has
// the node to itself, or has no limit, may have filled it alone.
func killedByFullNode(j *job.Job, node string) bool {
	if j.Request.Shape().Exclusive == job.ExclusiveNode || j.Allocation.IsUncappedOn(node) {
		return false
	}
	return slices.ContainsFunc(j.Steps, func(step *job.Step) bool {
		alloc := step.On(node)
		return alloc != nil && alloc.Result != nil && alloc.Result.Cause != nil && alloc.Result.Cause.NodeFull
	})
}
