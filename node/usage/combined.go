package usage

import (
	"cmp"

	"skerry/job"
)

// Combined is what a run or step used on all its nodes. The CPU times are sums over the nodes, and each peak is the
// highest on any one node.
type Combined struct {
	UserCPU     CPUTime
	SystemCPU   CPUTime
	PeakMemory  job.Bytes
	PeakVirtual job.Bytes
	GPU         job.GPUUsage
}

// Add counts what was used on one more node.
func (c *Combined) Add(used job.Usage) {
	c.UserCPU += Times(1, used.UserCPU)
	c.SystemCPU += Times(1, used.SystemCPU)
	c.PeakMemory = max(c.PeakMemory, used.PeakMemory, used.Memory)
	c.PeakVirtual = max(c.PeakVirtual, used.PeakVirtual)
	c.GPU = c.GPU.With(used.GPU)
}

// CPU returns user and system time together.
func (c Combined) CPU() CPUTime {
	return c.UserCPU + c.SystemCPU
}

// Of returns what a run has used on all its nodes.
func Of(j *job.Job) Combined {
	var combined Combined
	for _, used := range usageByNode(j) {
		combined.Add(used)
	}
	return combined
}

// usageByNode returns what a run has used on each node of its allocation. A node reports its figure for the whole run
// only as it releases its alloc. Until then the steps that have ended there stand in for it, if j has its steps.
func usageByNode(j *job.Job) []job.Usage {
	ofEndedSteps := map[string]job.Usage{}
	for _, s := range j.Steps {
		for _, alloc := range s.Allocs {
			if alloc.Result != nil {
				ofEndedSteps[alloc.Node] = ofEndedSteps[alloc.Node].With(alloc.Result.Usage)
			}
		}
	}
	byNode := make([]job.Usage, len(j.Allocation))
	for i := range j.Allocation {
		alloc := &j.Allocation[i]
		byNode[i] = cmp.Or(alloc.Usage, ofEndedSteps[alloc.Node])
	}
	return byNode
}
