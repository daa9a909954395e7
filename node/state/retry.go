package state

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/schema"
)

// A batch script that cannot start for a path has not run, and the path may work on another node. The leader
// finds whether there is one. If so the job waits again, and keeps off the nodes on which it has failed.

const (
	// maxPathFailures is how many elements in a row may fail on a node before the rest of their array keeps off it.
	maxPathFailures = 3
	// pathFaultKept is how long a node's note of a bad path is safe from being replaced by another job's.
	pathFaultKept = time.Hour
)

// Retry is the leader's decision that a path failed for a node's own reasons. It goes with the event of the failure.
type Retry struct {
	Run   job.Run   `json:"run"`
	Cause job.Cause `json:"cause"` // This is empty for a script that ran, and lacked a program.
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

// retry has a job whose script could not start wait for another node, and counts the failure against this one.
func (s *State) retry(node string, r Retry) {
	j := s.findRun(r.Run)
	if j == nil || !j.State.Active() || s.nodes[node] == nil {
		return
	}
	if r.Rerun && j.State != job.Running {
		return // A run that is already ending has been counted, or was stopped meanwhile.
	}
	if r.Rerun && j.Allocation[0].Node == node {
		j = copyJob(j)
		j.Avoid = r.Avoid
		s.beginToEnd(j, &r.Cause)
		s.put(j)
	}
	old := s.nodes[node].PathFault
	replaceable := old == nil || s.now.Sub(old.At) > pathFaultKept
	if r.Cause.Path != "" && replaceable {
		s.setPathFault(node, &schema.PathFault{Path: r.Cause.Path, Job: submissionID(j), At: s.now})
	}
	if j.Array != nil {
		s.setPathFailures(j.Array.ID, node, s.arrays[j.Array.ID].pathFailures[node]+1)
	}
}

// learnFromScript takes back what retries had concluded, when the end of a script shows otherwise.
// Retried says that the script's own failure has been put down to its node just now.
func (s *State) learnFromScript(j *job.Job, node string, result job.StepResult, retried bool) {
	if result.Cause != nil {
		failedEverywhere := result.Cause.Path != "" && !slices.Contains(j.Avoid, node)
		if failedEverywhere {
			s.clearTriedNodes(j, result.Cause.Path)
		}
		return // With any other cause, it may have been stopped before it began.
	}
	s.dropPathFault(node, func(fault *schema.PathFault) bool { return fault.Path == j.Request.WorkDir })
	if j.Array != nil && !retried {
		s.learnFromElement(j.Array.ID, node, result.Exit)
	}
}

// clearTriedNodes is for a path that has failed on every node, so that the nodes are not to blame.
func (s *State) clearTriedNodes(j *job.Job, path string) {
	for _, tried := range j.Avoid {
		s.dropPathFault(tried, func(fault *schema.PathFault) bool { return fault.Job == submissionID(j) })
		// A working directory is the same for every element, so the rest would only fail as slowly.
		if j.Array != nil && path != j.Request.WorkDir {
			s.setPathFailures(j.Array.ID, tried, 0)
		}
	}
}

// learnFromElement is for an element whose script has run on a node.
func (s *State) learnFromElement(array job.ID, node string, exit job.Exit) {
	s.setPathFailures(array, node, 0)
	failures := s.arrays[array].pathFailures
	for _, other := range slices.Sorted(maps.Keys(failures)) {
		n := s.nodes[other]
		switch {
		case exit.LacksProgram(): // No node was left to turn to, so the fault is the script's.
			s.setPathFailures(array, other, 0)
		case failures[other] >= maxPathFailures && n != nil && n.PathFault == nil:
			// Only now is it known that the program exists somewhere, and is not mistyped.
			s.setPathFault(other, &schema.PathFault{Path: "a program", Job: array, At: s.now})
		}
	}
}

func (s *State) setPathFault(node string, fault *schema.PathFault) {
	n := *s.nodes[node]
	n.PathFault = fault
	s.nodes[node] = &n
}

func (s *State) dropPathFault(node string, disproved func(*schema.PathFault) bool) {
	if n := s.nodes[node]; n != nil && n.PathFault != nil && disproved(n.PathFault) {
		s.setPathFault(node, nil)
	}
}

// setPathFailures sets an array's count for a node, and has its waiting elements keep off the node, or no longer.
func (s *State) setPathFailures(id job.ID, node string, failures int) {
	array := s.arrays[id]
	before := array.pathFailures[node]
	if failures == before {
		return
	}
	counts := map[string]int{}
	maps.Copy(counts, array.pathFailures)
	counts[node] = failures
	if failures == 0 {
		delete(counts, node)
	}
	array.pathFailures = counts
	avoid := failures >= maxPathFailures
	avoidedBefore := before >= maxPathFailures
	if avoid == avoidedBefore {
		return
	}
	for _, record := range array.shared.sorted() {
		s.setAvoided(s.jobs[record], node, avoid)
	}
}

func (s *State) setAvoided(j *job.Job, node string, avoid bool) {
	if j.State != job.Pending || slices.Contains(j.Avoid, node) == avoid {
		return
	}
	j = copyJob(j)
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
