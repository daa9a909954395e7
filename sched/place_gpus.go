package sched

// The search finds nodes on which a job fits. This file then looks for nodes that use the cluster's GPUs better:
// those with cards of a lower grade (gpus.go), and those where the job strands the least of them (stranding.go).
// It only chooses among placements that fit, so it has no bearing on whether a job starts.

import (
	"cmp"
	"slices"

	"skerry/job"
)

// improveForGPUs returns a placement on as many nodes as the given one, which must be the latest search's result.
func (t *timeline) improveForGPUs(d *demand, w *window, placement []candidate) []candidate {
	if len(placement) == 0 || len(placement) == len(d.required) {
		return placement
	}
	if len(placement) == 1 && d.Exclusive != job.ExclusiveNode {
		if len(t.nodes[placement[0].node].gpus) == 0 {
			return placement
		}
		if t.hasWorkstations && !placement[0].lastResort {
			return t.bestNodeForGPUs(d, w, withoutLastResorts(t.candidateBuffer))
		}
		return t.bestNodeForGPUs(d, w, t.candidateBuffer)
	}
	if !d.usesGPUs() {
		return placement
	}
	return t.placeOnLowestGrades(d, w, placement)
}

// gpuCost is what a job on one node takes from the GPU jobs that come after it. The fields decide in their order.
type gpuCost struct {
	// spoilsWholeGPU says that a share takes an idle card, or the CPUs that are kept for one.
	spoilsWholeGPU bool
	// grade is the highest among the cards that the job gets.
	grade gpuGrade
	// stranded is how much the job adds to the node's stranded GPUs. It is negative if it puts some of those to use.
	stranded int64
}

func (a gpuCost) compare(b gpuCost) int {
	return cmp.Or(
		falseFirst(a.spoilsWholeGPU, b.spoilsWholeGPU),
		cmp.Compare(a.grade, b.grade),
		cmp.Compare(a.stranded, b.stranded),
	)
}

// bestNodeForGPUs places a job on the candidate with the lowest gpuCost, and leaves ties to the usual order.
// Some candidate must hold the whole job. It changes their costs.
func (t *timeline) bestNodeForGPUs(d *demand, w *window, candidates []candidate) []candidate {
	t.countGPUJobs()
	var lowest gpuCost
	cost := 0 // It falls with each better gpuCost, so that the best candidates end with the lowest.
	for i := range candidates {
		c := &candidates[i]
		if !d.isHeldBy(c) {
			continue
		}
		own := t.gpuCostOn(d, c.node, w)
		order := own.compare(lowest)
		if cost == 0 || order < 0 {
			lowest = own
			order = 0
			cost--
		}
		if order == 0 {
			c.cost = cost
		}
	}
	chosen := d.chooseOneNode(candidates)
	d.deal(chosen)
	return chosen
}

// gpuCostOn works out the cost of the whole job on a node that can hold it.
func (t *timeline) gpuCostOn(d *demand, node int, w *window) (cost gpuCost) {
	t.effort++
	n := &t.nodes[node]
	o, _ := t.offerOf(d, node, w, false)
	units := cmp.Or(d.units, d.mostPerNode)
	wholeGPUs := d.wholeGPUsFor(units, d.gpusInAll)
	cpus := t.cpusFor(d, n, units, wholeGPUs)

	before := roomIn(n, o.free)
	after := before
	after.cpus -= int64(cpus)
	after.mebibytes -= d.memoryFor(n, cpus, cpus, wholeGPUs).MiB()
	after.gpuParts -= int64(wholeGPUs) * cardParts
	if d.usesGPUs() {
		gpu := d.lastGPUTaken(n, o.free, max(1, wholeGPUs))
		cost.grade = d.gradeOf(n, gpu, o.free)
		if d.gpuShare > 0 {
			after.gpuParts -= n.partsOfGPU(gpu, d.gpuShare)
			cost.spoilsWholeGPU = n.isWholeIn(o.free, gpu) || cpus > n.unkeptCPUs(o.free)
		}
	}
	cost.stranded = t.gpuJobs.stranded(n, after) - t.gpuJobs.stranded(n, before)
	return cost
}

// lastGPUTaken returns a card of the highest grade that a job needs in order to have some count of them.
func (d *demand) lastGPUTaken(n *node, free vector, count int) int {
	usable := make([]int, 0, maxGPUs)
	for gpu := range n.gpus {
		if d.canTakeGPU(n, gpu, free) {
			usable = append(usable, gpu)
		}
	}
	slices.SortFunc(usable, func(a, b int) int { return cmp.Compare(d.gradeOf(n, a, free), d.gradeOf(n, b, free)) })
	return usable[count-1]
}

// placeOnLowestGrades searches again with only the cards up to each grade in turn, and takes the first placement that
// is as compact as the given one.
func (t *timeline) placeOnLowestGrades(d *demand, w *window, placement []candidate) []candidate {
	grades := t.gradesOnOffer(d, w, t.candidateBuffer)
	for _, grade := range grades[:len(grades)-1] { // The highest allows every card, as the first search did.
		limited := *d
		limited.maxGPUGrade = &grade
		other := t.search(&limited, w)
		isAsCompact := len(other) == len(placement) && (spansIslands(placement) || !spansIslands(other))
		if isAsCompact && countLastResorts(other) <= countLastResorts(placement) {
			return other
		}
	}
	return placement
}

// gradesOnOffer lists, in rising order, the grades of the cards that a job could take on some candidates.
func (t *timeline) gradesOnOffer(d *demand, w *window, candidates []candidate) (grades []gpuGrade) {
	t.effort += len(candidates)
	for _, c := range candidates {
		n := &t.nodes[c.node]
		o, _ := t.offerOf(d, c.node, w, false)
		for gpu := range n.gpus {
			if grade := d.gradeOf(n, gpu, o.free); d.canTakeGPU(n, gpu, o.free) && !slices.Contains(grades, grade) {
				grades = append(grades, grade)
			}
		}
	}
	slices.Sort(grades)
	return grades
}

// dropGPUsAboveGrade takes the cards that are over the demand's maxGPUGrade out of a vector.
func (d *demand) dropGPUsAboveGrade(n *node, free vector) {
	for gpu := range n.gpus {
		if d.gradeOf(n, gpu, free) > *d.maxGPUGrade {
			free[job.FirstGPUPool+gpu] = 0
		}
	}
}

func spansIslands(placement []candidate) bool {
	return slices.ContainsFunc(placement, func(c candidate) bool { return c.island != placement[0].island })
}
