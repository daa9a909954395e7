package sched

// A free GPU is stranded if its node lacks the CPUs or the memory that a job would need beside it. What a job needs is
// taken from the GPU jobs that run now: if they hold 10 CPUs for each GPU, then a node with 4 free GPUs and 25 free
// CPUs has 1.5 GPUs stranded. The arithmetic is in whole numbers, so that equal nodes compare as equal.

import "skerry/job"

// cardParts is one whole card in a room.
const cardParts = 1 << 30

// room is a vector's CPUs, memory and GPUs, with each card counted as one whatever its size.
type room struct{ cpus, mebibytes, gpuParts int64 }

func roomIn(n *node, v vector) room {
	r := room{cpus: v[job.CPUPool], mebibytes: v.memory().MiB()}
	for gpu := range n.gpus {
		r.gpuParts += n.partsOfGPU(gpu, v[job.FirstGPUPool+gpu])
	}
	return r
}

// partsOfGPU turns an amount of a card's pool into cardParts.
func (n *node) partsOfGPU(gpu int, amount int64) int64 {
	switch size := n.full[job.FirstGPUPool+gpu]; {
	case amount <= 0:
		return 0
	case amount < size:
		return int64(float64(amount) / float64(size) * cardParts)
	}
	return cardParts
}

// gpuJobs is what the running jobs with GPUs hold.
type gpuJobs struct {
	held room
	// counted is how many of timeline.running have been looked at.
	counted int
	// These are the GPU parts that go with one CPU and with one MiB. They are zero if no such job runs.
	partsPerCPU, partsPerMebibyte int64
}

// countGPUJobs brings t.gpuJobs up to date.
func (t *timeline) countGPUJobs() {
	g := &t.gpuJobs
	for ; g.counted < len(t.running); g.counted++ {
		b := &t.running[g.counted]
		if held := roomIn(&t.nodes[b.node], b.use); held.gpuParts > 0 {
			g.held.cpus += held.cpus
			g.held.mebibytes += held.mebibytes
			g.held.gpuParts += held.gpuParts
		}
	}
	// The bound keeps the products with a node's sizes from overflowing.
	g.partsPerCPU = min(cardParts, g.held.gpuParts/max(1, g.held.cpus))
	g.partsPerMebibyte = min(cardParts, g.held.gpuParts/max(1, g.held.mebibytes))
}

// stranded is the GPU parts in a node's free room that jobs like the running ones could not use.
// Whatever those hold, a card needs the CPUs that are kept for it.
func (g *gpuJobs) stranded(n *node, free room) int64 {
	usable := min(free.gpuParts, free.cpus*(cardParts/int64(max(1, n.cpusKeptPerGPU))))
	if g.partsPerCPU > 0 {
		usable = min(usable, free.cpus*g.partsPerCPU)
	}
	if g.partsPerMebibyte > 0 {
		usable = min(usable, free.mebibytes*g.partsPerMebibyte)
	}
	return free.gpuParts - usable
}
