package sched

// This file decides which of a node's GPUs a job accepts, and which of those it gets.
// A GPU is named by its index on the node. The vector "free" says how much is left of each of the node's pools, and
// each GPU has a pool of its own, whose size is its memory.

import (
	"cmp"
	"slices"

	"skerry/job"
)

// acceptsGPU reports whether a GPU is of the job's type, and is a card that the job could use if it were free.
func (d *demand) acceptsGPU(n *node, gpu int) bool {
	card := &n.Hardware.GPUs[gpu]
	if d.gpuShare > 0 && (!card.Shareable() || int64(card.Memory) < d.gpuShare) {
		return false
	}
	return d.acceptsTypeOf(n, gpu) && int64(card.Memory) >= d.leastGPUMemory
}

// sharesCards reports whether the job gets only its share of a card. With --exclusive it gets whole ones instead.
func (d *demand) sharesCards() bool { return d.gpuShare > 0 && d.Exclusive != job.ExclusiveNode }

func (d *demand) acceptsTypeOf(n *node, gpu int) bool {
	return d.gpuModels == nil || d.gpuModels[n.gpus[gpu].model]
}

// canTakeGPU reports whether the job accepts a GPU, and a vector has what it takes of one: its share, or else all.
func (d *demand) canTakeGPU(n *node, gpu int, free vector) bool {
	return free[job.FirstGPUPool+gpu] >= d.takenOfGPU(n, gpu) && d.acceptsGPU(n, gpu)
}

// takenOfGPU is what the job books of a card that it gets.
func (d *demand) takenOfGPU(n *node, gpu int) int64 {
	if d.gpuShare > 0 {
		return d.gpuShare
	}
	return n.full[job.FirstGPUPool+gpu]
}

// usableGPUs counts the GPUs that the job accepts and that are wholly free.
func (d *demand) usableGPUs(n *node, free vector) (count int) {
	for gpu := range n.gpus {
		if n.isWholeIn(free, gpu) && d.acceptsGPU(n, gpu) {
			count++
		}
	}
	return count
}

// largestGPUShare is the most memory that is free on any one GPU which offers shares and is of the job's type.
// It does not depend on the size of the job's own share, so it holds for a whole backfill class.
func (d *demand) largestGPUShare(n *node, free vector) (largest int64) {
	for gpu := range n.gpus {
		card := &n.Hardware.GPUs[gpu]
		if card.Shareable() && d.acceptsTypeOf(n, gpu) && int64(card.Memory) >= d.leastGPUMemory {
			largest = max(largest, free[job.FirstGPUPool+gpu])
		}
	}
	return largest
}

// dropUnavailableGPUs takes out of a vector what the job cannot have of a node's cards just now, whatever is booked.
func (d *demand) dropUnavailableGPUs(n *node, free vector) {
	n.dropGPUsOutOfService(free)
	if !d.sharesCards() {
		return
	}
	for gpu, card := range n.gpus {
		pool := job.FirstGPUPool + gpu
		free[pool] -= int64(card.OutsideMemory)
		if card.Unread {
			free[pool] = 0
		}
	}
}

// gpuGrade says how readily a job takes a card. It takes those of a lower grade first.
type gpuGrade int

// lastResort is added to a card's rank to put it behind the cards of every size.
const lastResort gpuGrade = 1 << 20

// gradeOf puts smaller cards first. Before that, a share prefers a card that is in use already, so that whole cards
// stay whole, and a job for whole cards avoids those that processes outside jobs use.
func (d *demand) gradeOf(n *node, gpu int, free vector) gpuGrade {
	grade := gpuGrade(n.gpus[gpu].rank)
	isLastResort := n.gpus[gpu].OutsideMemory > 0
	if d.sharesCards() {
		isLastResort = n.isWholeIn(free, gpu)
	}
	if isLastResort {
		grade += lastResort
	}
	return grade
}

// gpuPreference tells which of a node's GPUs to take before others, whatever their grades.
type gpuPreference func(gpu int) bool

// pickGPUs returns the sorted indexes of the GPUs that a job gets: count whole ones, or the one that it shares.
// The caller has checked that they are free.
func (d *demand) pickGPUs(n *node, free vector, count int, preferred gpuPreference) []int {
	if d.gpuShare == 0 && count == 0 {
		return nil
	}
	var usable []int
	for gpu := range n.gpus {
		if d.canTakeGPU(n, gpu, free) {
			usable = append(usable, gpu)
		}
	}
	byPreference := func(a, b int) int {
		return cmp.Or(trueFirst(preferred(a), preferred(b)), cmp.Compare(d.gradeOf(n, a, free), d.gradeOf(n, b, free)))
	}
	if d.gpuShare == 0 {
		return n.pickFromFewestDomains(usable, count, byPreference)
	}
	fullest := slices.MinFunc(usable, func(a, b int) int {
		return cmp.Or(byPreference(a, b), cmp.Compare(free[job.FirstGPUPool+a], free[job.FirstGPUPool+b]))
	})
	return []int{fullest}
}

// pickFromFewestDomains takes the first count of some GPUs in an order. Among those that the order does not tell apart,
// it keeps to as few NUMA domains as it can.
func (n *node) pickFromFewestDomains(usable []int, count int, order func(a, b int) int) []int {
	slices.SortStableFunc(usable, order)
	lastNeeded := usable[count-1]
	inDomain := map[int]int{}
	for _, gpu := range usable {
		if order(gpu, lastNeeded) <= 0 {
			inDomain[n.Hardware.GPUs[gpu].NUMA]++
		}
	}
	slices.SortStableFunc(usable, func(a, b int) int {
		domainA := n.Hardware.GPUs[a].NUMA
		domainB := n.Hardware.GPUs[b].NUMA
		return cmp.Or(
			order(a, b),
			bestFitFirst(inDomain[domainA], inDomain[domainB], count),
			cmp.Compare(domainA, domainB),
		)
	})
	picked := usable[:count]
	slices.Sort(picked)
	return picked
}

// bestFitFirst compares two amounts for a sort: the smallest that is enough comes first, and failing that the largest.
func bestFitFirst(a, b, wanted int) int {
	if a >= wanted && b >= wanted {
		return cmp.Compare(a, b)
	}
	return cmp.Compare(b, a)
}
