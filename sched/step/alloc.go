package step

import (
	"cmp"
	"fmt"

	"skerry/job"
	"skerry/sched/internal/arith"
	"skerry/topology"
)

// gpusFor is the least GPUs that the step needs on a node for some tasks. --gpus may put more there.
func (p *planner) gpusFor(tasks int) int {
	gpus := max(p.GPUsPerNode, tasks*p.GPUsPerTask, min(1, p.GPUs))
	if p.TasksPerGPU > 0 {
		gpus = max(gpus, arith.CeilDiv(tasks, p.TasksPerGPU))
	}
	return gpus
}

// allocOf works out what some tasks and GPUs take of a slot, and reports whether the slot has that.
// The alloc has no ranks yet.
func (p *planner) allocOf(s *slot, tasks, gpus int) (alloc job.StepAlloc, ok bool) {
	alloc = job.StepAlloc{Node: s.alloc.Node, CPUs: s.cpus, GPUs: s.gpus}
	if gpus > len(s.gpus) && (p.takesOwnGPUs() || !p.Overcommit) {
		return alloc, false
	}
	if p.request.NoGPUs {
		alloc.GPUs = nil
	} else if p.takesOwnGPUs() {
		alloc.GPUs = s.gpus[:gpus:gpus]
	}
	cpus := max(tasks*p.cpusPerTask(), len(alloc.GPUs)*p.CPUsPerGPU, p.MinCPUs)
	if p.Overcommit {
		cpus = max(1, min(cpus, len(s.cpus)))
	}
	if cpus > len(s.cpus) || s.partlyTaken && !p.exact {
		return alloc, false
	}
	if p.exact {
		alloc.CPUs = s.cpus[:cpus:cpus]
	}
	alloc.Memory = p.MemPerNode + arith.Times(p.MemPerCPU, cpus) + arith.Times(p.MemPerGPU, len(alloc.GPUs))
	if alloc.Memory > s.memory {
		return alloc, false
	}
	if p.MemPerCPU > 0 { // As for a job, it counts all the CPUs that the step holds, as far as there is memory.
		alloc.Memory = min(s.memory, arith.Times(p.MemPerCPU, len(alloc.CPUs)))
	}
	return alloc, true
}

// mostTasks is how many tasks a slot can hold, or 0 if that is fewer than the step must put there.
func (p *planner) mostTasks(s *slot) int {
	least := 1
	most := min(cmp.Or(p.TasksPerNode, unbounded), cmp.Or(p.Tasks, unbounded))
	switch {
	case s.fixedTasks > 0:
		least = s.fixedTasks
		most = least
	case p.Tasks == 0: // With no count in all, each node gets what the step or the job has for it.
		least = cmp.Or(p.TasksPerNode, s.defaultTasks)
		most = least
	}
	most = min(most, p.tasksAllowedOn(s))
	return arith.Largest(least, most, func(tasks int) bool {
		_, ok := p.allocOf(s, tasks, p.gpusFor(tasks))
		return ok
	})
}

// doesNotFit is the error that sets what the step needs on some count of nodes beside what some slots have.
func (p *planner) doesNotFit(slots []slot, nodes int) error {
	var has job.Amount
	var names []string
	for _, s := range slots {
		has.Tasks += s.alloc.Tasks
		has.CPUs += len(s.cpus)
		has.GPUs += len(s.gpus)
		has.Memory += min(s.memory, s.alloc.Memory)
		names = append(names, s.alloc.Node)
	}
	tasks := cmp.Or(p.Tasks, p.TasksPerNode*nodes, has.Tasks)
	cpus := tasks * p.cpusPerTask()
	needs := []string{fmt.Sprintf("%s of %s each", job.Counted(tasks, "task"), job.Counted(p.cpusPerTask(), "CPU"))}
	flags := []string{"--ntasks", "--cpus-per-task"}
	gpus := max(p.GPUs, p.GPUsPerNode*nodes, p.gpusFor(tasks))
	if gpus > 0 {
		needs = append(needs, job.Counted(gpus, "GPU"))
		flags = append(flags, "--gpus")
	}
	memory := arith.Times(p.MemPerNode, nodes)
	memory += arith.Times(p.MemPerCPU, cpus) + arith.Times(p.MemPerGPU, p.gpusFor(tasks))
	if memory > 0 {
		needs = append(needs, job.Memory.Text(int64(memory)))
		flags = append(flags, "--mem")
	}
	remedy := "lower " + job.JoinWords(flags, "or")
	if cpus > has.CPUs {
		remedy += ", or add --overcommit to share CPUs"
	}
	err := fmt.Errorf("the step needs %s on %s, but job %d has %s on %s; %s",
		job.JoinWords(needs, "and"), job.Counted(nodes, "node"), p.job.ID, has.Text(), topology.Compress(names), remedy)
	switch {
	case gpus > has.GPUs:
		return job.WithPhrase(job.InvalidGres, err)
	case memory > has.Memory:
		return job.WithPhrase(job.UnavailableStepMemory, err)
	}
	return job.WithPhrase(job.TooManyCPUs, err)
}
