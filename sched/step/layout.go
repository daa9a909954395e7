package step

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// candidate is a slot that can hold some of the step's tasks.
type candidate struct {
	*slot
	index     int // It is the slot's place in its list, which is in the order of the nodes' names.
	mostTasks int
}

// layOut chooses among the slots and deals the ranks to them. It fails if they cannot hold the step.
func (p *planner) layOut(slots []slot) (*job.Step, error) {
	var candidates []candidate
	for i := range slots {
		c := candidate{slot: &slots[i], index: i, mostTasks: p.mostTasks(&slots[i])}
		if c.mostTasks > 0 {
			candidates = append(candidates, c)
		} else if c.required {
			return nil, p.doesNotFit(slots[i:i+1], 1)
		}
	}
	chosen := p.choose(candidates)
	if chosen == nil {
		return nil, p.doesNotFit(slots, p.leastNodes)
	}
	planned := &job.Step{CPUsPerTask: p.CPUsPerTask, GPUsPerTask: p.GPUsPerTask, Layout: p.Layout}
	gpus := p.spreadGPUs(chosen)
	for i, ranks := range p.dealRanks(chosen) {
		alloc, ok := p.allocOf(chosen[i].slot, len(ranks), max(gpus[i], p.gpusFor(len(ranks))))
		if !ok {
			return nil, p.doesNotFit([]slot{*chosen[i].slot}, 1)
		}
		alloc.Ranks = ranks
		planned.Allocs = append(planned.Allocs, alloc)
		if len(alloc.GPUs) > 0 && !p.takesOwnGPUs() {
			planned.SharedGPUs = true
		}
	}
	return planned, nil
}

// choose takes the least used nodes if they will do, or else those that hold the most tasks, or else those with the
// most GPUs. Without --nodes it takes more nodes if it must. It returns them in the order of their names, or nil.
func (p *planner) choose(candidates []candidate) []candidate {
	if len(candidates) < p.leastNodes {
		return nil
	}
	fewest := min(len(candidates), p.preferredNodes)
	most := fewest
	if p.MinNodes == 0 && p.request.Relative == nil {
		most = min(len(candidates), cmp.Or(p.Tasks, unbounded))
	}
	preferences := []func(a, b candidate) int{p.leastUsedFirst, mostTasksFirst, mostGPUsFirst}
	for count := max(1, fewest); count <= most; count++ {
		for _, preference := range preferences {
			slices.SortFunc(candidates, func(a, b candidate) int {
				return cmp.Or(requiredFirst(a, b), preference(a, b), byName(a, b))
			})
			if chosen := candidates[:count]; p.isHeldBy(chosen) {
				slices.SortFunc(chosen, byName)
				return chosen
			}
		}
	}
	return nil
}

func (p *planner) isHeldBy(chosen []candidate) bool {
	tasks := 0
	gpus := 0
	for _, c := range chosen {
		tasks += c.mostTasks
		gpus += len(c.gpus)
	}
	return tasks >= p.Tasks && gpus >= p.GPUs
}

func requiredFirst(a, b candidate) int {
	switch {
	case a.required == b.required:
		return 0
	case a.required:
		return -1
	}
	return 1
}

func (p *planner) leastUsedFirst(a, b candidate) int {
	if p.request.Relative != nil { // With --relative, the order of the nodes is the point.
		return 0
	}
	return cmp.Compare(a.runningTasks, b.runningTasks)
}

func mostTasksFirst(a, b candidate) int { return cmp.Compare(b.mostTasks, a.mostTasks) }

func mostGPUsFirst(a, b candidate) int { return cmp.Compare(len(b.gpus), len(a.gpus)) }

func byName(a, b candidate) int { return cmp.Compare(a.index, b.index) }

// spreadGPUs divides --gpus among the nodes. It gives them none if the GPUs go with the tasks.
func (p *planner) spreadGPUs(chosen []candidate) []int {
	available := make([]int, len(chosen))
	if p.GPUsPerTask+p.TasksPerGPU > 0 {
		return available
	}
	for i, c := range chosen {
		available[i] = len(c.gpus)
	}
	return arith.Spread(p.GPUs, available)
}

// dealRanks gives each of the chosen nodes its ranks.
func (p *planner) dealRanks(chosen []candidate) [][]int {
	ranks := make([][]int, len(chosen))
	if p.Layout.Kind == job.Arbitrary {
		for rank, host := range p.Layout.Hosts {
			at := slices.IndexFunc(chosen, func(c candidate) bool { return c.alloc.Node == host })
			ranks[at] = append(ranks[at], rank)
		}
		return ranks
	}
	mostOnNode, total := p.countTasks(chosen)
	perRound := total // In a block layout, each node gets all its ranks at once.
	switch p.Layout.Kind {
	case job.Cyclic:
		perRound = 1
	case job.Plane:
		perRound = max(1, p.Layout.Plane)
	}
	for rank := 0; rank < total; {
		for i := range ranks {
			for range min(perRound, mostOnNode[i]-len(ranks[i]), total-rank) {
				ranks[i] = append(ranks[i], rank)
				rank++
			}
		}
	}
	return ranks
}

// countTasks is the most tasks that each of the chosen nodes is to get, and how many there are in all.
func (p *planner) countTasks(chosen []candidate) (mostOnNode []int, total int) {
	var asInJob []int
	totalInJob := 0
	jobCountsFit := true
	for _, c := range chosen {
		mostOnNode = append(mostOnNode, c.mostTasks)
		total += c.mostTasks
		asInJob = append(asInJob, c.alloc.Tasks)
		totalInJob += c.alloc.Tasks
		if c.alloc.Tasks <= 0 || c.alloc.Tasks > c.mostTasks {
			jobCountsFit = false
		}
	}
	planesReachEveryNode := p.Layout.Kind == job.Plane && p.Tasks > (len(chosen)-1)*p.Layout.Plane
	switch {
	case p.Tasks == 0:
		return mostOnNode, total
	case planesReachEveryNode: // Dealing the planes decides the counts.
		return mostOnNode, p.Tasks
	case p.Layout.Packs():
		return packTasks(p.Tasks, mostOnNode), p.Tasks
	case p.Tasks == totalInJob && jobCountsFit:
		return asInJob, p.Tasks
	}
	return arith.Spread(p.Tasks, mostOnNode), p.Tasks
}

// packTasks fills each node in turn, but leaves a task for each of those after it.
func packTasks(tasks int, mostOnNode []int) []int {
	counts := make([]int, len(mostOnNode))
	for i, most := range mostOnNode {
		nodesAfter := len(mostOnNode) - 1 - i
		counts[i] = min(most, tasks-nodesAfter)
		tasks -= counts[i]
	}
	return counts
}
