package state

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// A batch script that cannot start for a path has not run, and the path may work on another node. The leader
// finds whether there is one. If so the job waits again, and keeps off the nodes on which it has failed.

const (
	// maxPathFailures is how many elements in a row may fail on a node before the rest of their array keeps off it.
	maxPathFailures = 3
	// pathFaultKept is how long a node's note of a bad path is safe from being replaced by another job's.
	pathFaultKept = time.Hour
)

// Retry is the leader's decision that a path failed for a node's own reasons. It stands in the report of the failure.
type Retry struct {
	Run   job.Run   `json:"run"`
	Cause job.Cause `json:"cause"` // Empty for a script that ran, and lacked a program.
	Avoid []string  `json:"avoid"` // With these left out, the job can still run.
	// Rerun is set if nothing of the job has run. Otherwise only the rest of its array keeps off the node.
	Rerun bool `json:"rerun,omitzero"`
}

// NodesToAvoid lists the nodes that a job and the rest of its array keep off.
func (s *State) NodesToAvoid(j *job.Job) []string {
	nodes := slices.Clone(j.Avoid)
	if j.Array != nil {
		for node, failures := range s.arrays[j.Array.ID].pathFailures {
			if failures >= maxPathFailures {
				nodes = append(nodes, node)
			}
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

func (s *State) retry(node string, r Retry) {
	j := s.current(r.Run)
	if j == nil || !j.State.Active() || s.nodes[node] == nil || r.Rerun && j.State != job.Running {
		return // A run that is already ending has been counted, or was stopped meanwhile.
	}
	if r.Rerun && j.Allocation[0].Node == node {
		j = edit(j)
		j.Avoid = r.Avoid
		s.beginToEnd(j, &r.Cause)
		s.put(j)
	}
	if old := s.nodes[node].PathFault; r.Cause.Path != "" && (old == nil || s.now.Sub(old.At) > pathFaultKept) {
		s.setPathFault(node, &api.PathFault{Path: r.Cause.Path, Job: origin(j), At: s.now})
	}
	if j.Array != nil {
		s.setPathFailures(j.Array.ID, node, s.arrays[j.Array.ID].pathFailures[node]+1)
	}
}

// learnFromScript takes back what retries had concluded, when the end of a script shows otherwise.
// The script's own failure may have been put down to its node just now, which excused says.
func (s *State) learnFromScript(j *job.Job, node string, result job.StepResult, excused bool) {
	if c := result.Cause; c != nil && c.Path != "" {
		if !slices.Contains(j.Avoid, node) { // It has failed everywhere, so its nodes are not to blame.
			for _, tried := range j.Avoid {
				s.dropPathFault(tried, func(f *api.PathFault) bool { return f.Job == origin(j) })
				// A working directory is the same for every element, so the rest would only fail as slowly.
				if j.Array != nil && c.Path != j.Request.WorkDir {
					s.setPathFailures(j.Array.ID, tried, 0)
				}
			}
		}
		return
	}
	if result.Cause != nil {
		return // It may have been stopped before it began.
	}
	s.dropPathFault(node, func(f *api.PathFault) bool { return f.Path == j.Request.WorkDir })
	if j.Array == nil || excused {
		return
	}
	s.setPathFailures(j.Array.ID, node, 0)
	failures := s.arrays[j.Array.ID].pathFailures
	for _, other := range slices.Sorted(maps.Keys(failures)) {
		switch n := s.nodes[other]; {
		case result.Exit.LacksProgram(): // No node was left to turn to, so the fault is the script's.
			s.setPathFailures(j.Array.ID, other, 0)
		case failures[other] >= maxPathFailures && n != nil && n.PathFault == nil:
			// Only now is it known that the program exists somewhere, and is not mistyped.
			s.setPathFault(other, &api.PathFault{Path: "a program", Job: origin(j), At: s.now})
		}
	}
}

func (s *State) setPathFault(node string, fault *api.PathFault) {
	n := *s.nodes[node]
	n.PathFault = fault
	s.nodes[node] = &n
}

func (s *State) dropPathFault(node string, disproved func(*api.PathFault) bool) {
	if n := s.nodes[node]; n != nil && n.PathFault != nil && disproved(n.PathFault) {
		s.setPathFault(node, nil)
	}
}

// setPathFailures also has the array's waiting elements keep off the node, or no longer.
func (s *State) setPathFailures(array job.ID, node string, count int) {
	t := s.arrays[array]
	before := t.pathFailures[node]
	if count == before {
		return
	}
	counts := map[string]int{}
	maps.Copy(counts, t.pathFailures)
	counts[node] = count
	if count == 0 {
		delete(counts, node)
	}
	t.pathFailures = counts
	if avoid := count >= maxPathFailures; avoid != (before >= maxPathFailures) {
		for _, id := range t.shared.sorted() {
			s.setAvoided(s.jobs[id], node, avoid)
		}
	}
}

func (s *State) setAvoided(j *job.Job, node string, avoid bool) {
	if j.State != job.Pending || slices.Contains(j.Avoid, node) == avoid {
		return
	}
	j = edit(j)
	if avoid {
		j.Avoid = append(slices.Clip(j.Avoid), node)
	} else {
		j.Avoid = slices.DeleteFunc(slices.Clone(j.Avoid), func(other string) bool { return other == node })
	}
	if len(j.Avoid) == 0 {
		j.Avoid = nil
	}
	s.put(j)
}

// stopAvoiding lets every waiting job try a node again, once an admin has resumed it.
func (s *State) stopAvoiding(node string) {
	for _, array := range slices.Sorted(maps.Keys(s.arrays)) {
		s.setPathFailures(array, node, 0)
	}
	for _, j := range s.Pending() {
		s.setAvoided(j, node, false)
	}
}
