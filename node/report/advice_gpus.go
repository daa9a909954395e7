package report

// This file works out what `skerry show` advises about a job's GPUs.

import (
	"cmp"
	"fmt"
	"time"

	"skerry/job"
	"skerry/node/usage"
	"skerry/topology"
)

const (
	// shareableLoad is the mean load below which a job leaves enough of a card's time to be worth sharing it.
	shareableLoad = 0.5
	// leastWatched is how long a card must have been read before a job is said not to use it.
	leastWatched = 10 * time.Second
)

// gpuAdvisor is what advice on GPUs needs of any number of runs, which all asked for the same.
type gpuAdvisor struct {
	// isGrounded says that some run has completed, or has gone over its share.
	isGrounded bool
	isShare    bool
	// manyCards says that some run had more than one card on a node, which no share can replace.
	manyCards bool
	cardSize  job.Bytes
	used      job.GPUUsage
	// needed is the share to try after a run went over its own.
	needed job.Bytes
}

func (a *gpuAdvisor) add(j *job.Job) {
	if j.Ended.IsZero() || len(j.Allocation) == 0 {
		return
	}
	a.used = a.used.With(usage.Of(j).GPU)
	a.cardSize = max(a.cardSize, smallestGPU(j))
	a.isGrounded = a.isGrounded || ranToCompletion(j)
	for i := range j.Allocation {
		a.isShare = a.isShare || j.Allocation[i].GPUShare() != nil
		a.manyCards = a.manyCards || len(j.Allocation[i].GPUs) > 1
	}
	if j.Cause != nil && j.Cause.Kind == job.ByGPUMemory {
		a.isGrounded = true
		a.needed = max(a.needed, exceededFactor*j.Cause.Limit)
	}
}

// advice returns the share to ask for, or else a sentence. Both are empty if the runs show nothing.
func (a *gpuAdvisor) advice() (share job.Bytes, sentence string) {
	load, isWatched := a.used.Load()
	if !a.isGrounded || !isWatched && a.used.PeakMemory == 0 {
		return 0, ""
	}
	if a.used.PeakMemory == 0 {
		if load == 0 && a.used.Watched >= leastWatched {
			return 0, "No process was seen on its GPUs. If it needs none, it starts sooner without them."
		}
		return 0, ""
	}
	withHeadroom := job.Bytes(float64(a.used.PeakMemory) * headroomFactor)
	share = roundUp(max(withHeadroom, a.needed), topology.GiB)
	switch {
	case a.isShare && share < a.cardSize:
		return share, ""
	case a.isShare:
		return 0, "It needs most of a card, so ask for --gpus-per-node=1 in place of a share."
	case !a.manyCards && isWatched && load < shareableLoad && share <= a.cardSize/2:
		return 0, fmt.Sprintf("It would fit in a share, which starts sooner: ask for --gpu-mem=%s in place of a "+
			"whole card.", formatMemoryOption(share))
	}
	return 0, ""
}

// smallestGPU is the memory of the smallest of a job's cards whose size is known, or zero.
func smallestGPU(j *job.Job) (smallest job.Bytes) {
	for i := range j.Allocation {
		for _, pool := range j.Allocation[i].Pools {
			if size := job.Bytes(pool.Size); pool.Resource == job.GPU && size > 1 {
				smallest = min(size, cmp.Or(smallest, size))
			}
		}
	}
	return smallest
}
