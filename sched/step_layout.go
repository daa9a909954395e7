package sched

import (
	"cmp"
	"fmt"
	"slices"

	"skerry/job"
	"skerry/topology"
)

// gpusFor is the GPUs that a step takes on a node for some tasks, apart from those of --gpus.
func (p *stepPlanner) gpusFor(tasks int) int {
	gpus := max(p.GPUsPerNode, tasks*p.GPUsPerTask, min(1, p.GPUs))
	if p.TasksPerGPU > 0 {
		gpus = max(gpus, ceilDiv(tasks, p.TasksPerGPU))
	}
	return gpus
}

// take works out a step's part of a slot, and reports whether the slot has it.
func (p *stepPlanner) take(s *slot, tasks, gpus int) (share job.StepAlloc, ok bool) {
	share = job.StepAlloc{Node: s.share.Node, CPUs: s.cpus, GPUs: s.gpus}
	if gpus > len(s.gpus) && (p.namesGPUs() || !p.Overcommit) {
		return share, false
	}
	if p.request.NoGPUs {
		share.GPUs = nil
	} else if p.namesGPUs() {
		share.GPUs = s.gpus[:gpus:gpus]
	}
	cpus := max(tasks*p.taskCPUs, len(share.GPUs)*p.CPUsPerGPU, p.MinCPUs)
	if p.Overcommit {
		cpus = max(1, min(cpus, len(s.cpus)))
	}
	if cpus > len(s.cpus) || s.shared && !p.exact {
		return share, false
	}
	if p.exact {
		share.CPUs = s.cpus[:cpus:cpus]
	}
	// Memory per CPU counts the CPUs that the step holds, as it does for the job.
	share.Memory = p.MemPerNode + times(p.MemPerCPU, cpus) + times(p.MemPerGPU, len(share.GPUs))
	if p.MemPerCPU > 0 && share.Memory <= s.memory {
		share.Memory = min(s.memory, times(p.MemPerCPU, len(share.CPUs)))
	}
	return share, share.Memory <= s.memory
}

// capacity is how many tasks a slot can hold, or 0 if fewer than the step puts on each node.
func (p *stepPlanner) capacity(s *slot) int {
	least := 1
	most := min(cmp.Or(p.TasksPerNode, many), cmp.Or(p.Tasks, many))
	if fixed := cmp.Or(s.fixed, flag(p.Tasks == 0)*cmp.Or(p.TasksPerNode, s.share.Tasks, 1)); fixed > 0 {
		least = fixed
		most = fixed
	}
	most = min(most, s.holds(p.TasksPerCore, func(c topology.CPU) int { return c.Core }),
		s.holds(p.TasksPerSock, func(c topology.CPU) int { return c.Socket }))
	return largest(least, most, func(tasks int) bool {
		_, ok := p.take(s, tasks, p.gpusFor(tasks))
		return ok
	})
}

// layOut chooses among the slots and deals the ranks to them.
func (p *stepPlanner) layOut(slots []slot) (*job.Step, error) {
	var able []spot
	for i := range slots {
		s := spot{node: i, units: p.capacity(&slots[i]), pooled: len(slots[i].gpus), required: slots[i].required}
		if p.request.Relative == nil { // With --relative, the order of the nodes is the point.
			s.cost = slots[i].tasks
		}
		if s.units > 0 {
			able = append(able, s)
		} else if s.required {
			return nil, p.misfit(slots[i:i+1], 1)
		}
	}
	chosen := p.choose(able)
	if chosen == nil {
		return nil, p.misfit(slots, p.least)
	}
	counts := make([]int, len(chosen))
	gpus := make([]int, len(chosen))
	asJob := make([]int, len(chosen))
	total := 0
	jobTotal := 0
	jobFits := true
	for i, s := range chosen {
		counts[i] = s.units
		gpus[i] = s.pooled
		asJob[i] = slots[s.node].share.Tasks
		total = total + s.units
		jobTotal = jobTotal + asJob[i]
		jobFits = jobFits && asJob[i] > 0 && asJob[i] <= s.units
	}
	total = cmp.Or(p.Tasks, total)
	switch {
	case p.Tasks == 0 || p.Layout.Kind == job.Arbitrary:
	case p.Layout.Kind == job.Plane && total >= (len(chosen)-1)*p.Layout.Plane+1: // Dealing decides the counts.
	case total == jobTotal && jobFits:
		counts = asJob
	default:
		counts = spread(total, counts)
	}
	step := &job.Step{CPUsPerTask: p.CPUsPerTask, GPUsPerTask: p.GPUsPerTask, Layout: p.Layout}
	gpus = spread(p.GPUs, gpus)
	names := make([]string, len(chosen))
	for i, s := range chosen {
		names[i] = slots[s.node].share.Node
	}
	for i, ranks := range dealRanks(p.Layout, names, counts, total) {
		s := &slots[chosen[i].node]
		if p.GPUsPerTask+p.TasksPerGPU > 0 {
			gpus[i] = 0
		}
		share, ok := p.take(s, len(ranks), max(gpus[i], p.gpusFor(len(ranks))))
		if !ok {
			return nil, p.misfit([]slot{*s}, 1)
		}
		share.Ranks = ranks
		step.Allocs = append(step.Allocs, share)
		step.SharedGPUs = step.SharedGPUs || len(share.GPUs) > 0 && !p.namesGPUs()
	}
	return step, nil
}

// choose takes the least used nodes if they will do, and otherwise the roomiest. Without --nodes it may take more.
func (p *stepPlanner) choose(able []spot) []spot {
	if len(able) < p.least {
		return nil
	}
	most := min(len(able), p.most)
	limit := most
	if p.MinNodes == 0 && p.request.Relative == nil {
		limit = min(len(able), cmp.Or(p.Tasks, many))
	}
	for n := most; n <= limit; n++ {
		for _, key := range []func(spot) int{
			func(s spot) int { return s.cost }, func(s spot) int { return -s.units }, func(s spot) int { return -s.pooled },
		} {
			slices.SortFunc(able, func(a, b spot) int { return cmp.Or(flag(b.required)-flag(a.required), key(a)-key(b), a.node-b.node) })
			if have := tallyOf(able[:n]); n > 0 && have.units >= p.Tasks && have.pooled >= p.GPUs {
				slices.SortFunc(able[:n], func(a, b spot) int { return a.node - b.node })
				return able[:n]
			}
		}
	}
	return nil
}

// dealRanks gives each node its ranks, and at most its count of them.
func dealRanks(layout job.Layout, nodes []string, counts []int, total int) [][]int {
	ranks := make([][]int, len(nodes))
	if layout.Kind == job.Arbitrary {
		for rank, host := range layout.Hosts {
			at := slices.Index(nodes, host)
			ranks[at] = append(ranks[at], rank)
		}
		return ranks
	}
	hand := total
	if layout.Kind == job.Cyclic || layout.Kind == job.Plane {
		hand = max(1, layout.Plane*flag(layout.Kind == job.Plane))
	}
	for rank := 0; rank < total; {
		for i := range ranks {
			for range min(hand, counts[i]-len(ranks[i]), total-rank) {
				ranks[i] = append(ranks[i], rank)
				rank = rank + 1
			}
		}
	}
	return ranks
}

// misfit sets what a step asks for beside what its job has.
func (p *stepPlanner) misfit(slots []slot, nodes int) error {
	var has job.Amount
	var names []string
	for _, s := range slots {
		has = has.Plus(job.Amount{Tasks: s.share.Tasks, CPUs: len(s.cpus), GPUs: len(s.gpus), Memory: s.memory})
		names = append(names, s.share.Node)
	}
	tasks := cmp.Or(p.Tasks, p.TasksPerNode*nodes, has.Tasks)
	asks := []string{fmt.Sprintf("%s of %s each", job.Counted(tasks, "task"), job.Counted(p.taskCPUs, "CPU"))}
	flags := []string{"--ntasks", "--cpus-per-task"}
	if gpus := max(p.GPUs, p.GPUsPerNode*nodes, p.gpusFor(tasks)); gpus > 0 {
		asks = append(asks, job.Counted(gpus, "GPU"))
		flags = append(flags, "--gpus")
	}
	if memory := times(p.MemPerNode, nodes) + times(p.MemPerCPU, tasks*p.taskCPUs) + times(p.MemPerGPU, p.gpusFor(tasks)); memory > 0 {
		asks = append(asks, memory.String()+" of memory")
		flags = append(flags, "--mem")
	}
	remedy := "lower " + joinWords(flags, "or")
	if tasks*p.taskCPUs > has.CPUs {
		remedy += ", or add --overcommit to share CPUs"
	}
	return fmt.Errorf("the step needs %s on %s, but job %d has %s on %s; %s",
		joinWords(asks, "and"), job.Counted(nodes, "node"), p.job.ID, amountText(has), topology.Compress(names), remedy)
}
