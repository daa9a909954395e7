// Package step lays a step out within its job's allocation: which nodes, ranks, CPUs, GPUs and memory it gets.
//
// [Plan] works in three stages. It fills the gaps in srun's request from the job's (request.go). It lists a slot for
// each of the job's nodes that the step may use (slot.go). Then it chooses among the slots and deals the ranks to them
// (layout.go). It does that once as if the job had no other step, to tell a step that can never run from one that must
// wait, and once more with what the running steps leave.
//
// Two steps have no CPU, GPU or named memory in common unless one of them overlaps, but all steps see their job's share
// of a card. A step's GPUs are in the numbers by which its job knows them. Like package sched, this one reads no clock
// and does no I/O.
package step

import (
	"fmt"
	"slices"

	"skerry/job"
	"skerry/topology"
)

// Cluster is what the planner needs to know beyond the job.
type Cluster interface {
	// Hardware returns what a node offers, or nil if it has left the cluster.
	Hardware(node string) *topology.Hardware
	// StepDefaults says whether a step is exact, and whether it overlaps others, unless srun says otherwise.
	StepDefaults() (exact, overlap bool)
	// Accepting returns a test for the nodes that have the features of a --constraint.
	Accepting(constraint string) (accepts func(node string) bool, err error)
}

// Plan lays a step out in its job. It returns one of three things: the step with its Allocs, Layout, Overlap,
// SharedGPUs and counts per task; the steps that it must wait for; or an error if it can never run in this job.
func Plan(c Cluster, j *job.Job, r job.StepRequest) (planned *job.Step, blockedBy []job.StepID, err error) {
	p, err := newPlanner(c, j, &r)
	if err != nil {
		return nil, nil, err
	}
	slots, err := p.listSlots()
	if err != nil {
		return nil, nil, job.WithPhrase(job.UnavailableNodes, err)
	}
	alone, err := p.layOut(slots)
	if err != nil {
		return nil, nil, err
	}
	if err := checkStreamRanks(&r.Options, alone.Tasks()); err != nil {
		return nil, nil, err
	}
	alone.Overlap = overlaps(c, &r)
	if alone.Overlap {
		return alone, nil, nil
	}
	others := blockingSteps(j)
	if len(others) == 0 {
		return alone, nil, nil
	}
	for i := range slots {
		slots[i].subtract(others, p.takesOwnGPUs())
	}
	if beside, err := p.layOut(slots); err == nil {
		return beside, nil, nil
	}
	for _, other := range others {
		runsOn := func(alloc job.StepAlloc) bool { return liveAlloc(other, alloc.Node) != nil }
		if slices.ContainsFunc(alone.Allocs, runsOn) {
			blockedBy = append(blockedBy, other.ID)
		}
	}
	return nil, blockedBy, nil
}

// overlaps reports whether a step neither waits for others nor makes them wait. That always holds for a terminal,
// and for the helpers of an mpirun.
func overlaps(c Cluster, r *job.StepRequest) bool {
	if r.Launcher != nil || r.Options.Terminal != nil {
		return true
	}
	if r.Overlap != nil {
		return *r.Overlap
	}
	_, byDefault := c.StepDefaults()
	return byDefault
}

// checkStreamRanks refuses to keep a stream to a task that does not exist, which would silently lose it.
func checkStreamRanks(o *job.StepOptions, tasks int) error {
	streams := []struct {
		flag string
		rank *int
	}{{"--input", o.InputRank}, {"--output", o.OutputRank}, {"--error", o.ErrorRank}}
	for _, stream := range streams {
		if stream.rank != nil && *stream.rank >= tasks {
			return fmt.Errorf("%s=%d is outside the step's %s, which count from 0; "+
				"for a file of that name, write ./%[2]d", stream.flag, *stream.rank, job.Counted(tasks, "task"))
		}
	}
	return nil
}

// Fits reports whether a planned step still has its CPUs, GPUs and memory to itself.
// The state asks this as it applies an entry, so its answers may change only with a new format.
func Fits(j *job.Job, s *job.Step) bool {
	var others []*job.Step
	if blocksOthers(s) {
		others = slices.DeleteFunc(blockingSteps(j), func(other *job.Step) bool { return other == s })
	}
	for _, wanted := range s.Allocs {
		alloc := j.Allocation.On(wanted.Node)
		if alloc == nil {
			return false
		}
		free := slot{
			alloc:  alloc,
			cpus:   alloc.CPUs,
			gpus:   alloc.GPUs,
			memory: memoryOf(alloc),
		}
		free.subtract(others, !s.SharedGPUs)
		missing := len(without(wanted.CPUs, free.cpus)) + len(without(wanted.GPUs, free.gpus))
		if missing > 0 || wanted.Memory > free.memory {
			return false
		}
	}
	return true
}

// doesOwnWork is false for the batch script, adopted logins, a terminal and the helpers of an mpirun.
// Those mostly wait for other processes.
func doesOwnWork(s *job.Step) bool {
	return s.ID >= 0 && s.Launcher == nil && s.Options.Terminal == nil
}

func blocksOthers(s *job.Step) bool { return doesOwnWork(s) && !s.Overlap }

// blockingSteps lists the running steps that keep others off what they hold.
func blockingSteps(j *job.Job) (steps []*job.Step) {
	for s := range j.OpenSteps() {
		if s.State == job.Running && blocksOthers(s) {
			steps = append(steps, s)
		}
	}
	return steps
}
