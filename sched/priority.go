package sched

import "math"

// The priorities that users see lie in bands of a million. From the bottom, they are for jobs with a positive --nice,
// for the four tiers, and for jobs with a negative --nice. Each higher priority of a partition has all of those again,
// and above them all are the jobs with an admin's priority.
const (
	bandWidth      = 1_000_000
	topOfTiers     = 5 * bandWidth
	topOfNice      = 10 * bandWidth
	lowestWithNice = 10
	// The priority of a preemptible job is divided by this.
	preemptibleDivisor = 100
)

// showPriorities gives each job in the queue the priority that users see.
func (p *pass) showPriorities() {
	lanesBehind := p.rankLanes()
	for lane, positions := range p.queue.lanes {
		for i := range positions {
			at := &positions[i]
			p.plan.Waits.setPriority(p.jobs[at.job].pendingIndex, p.priorityOf(at, lanesBehind[lane]))
		}
	}
}

// priorityOf shows a position as Slurm does, with higher going first. It decides nothing.
// The bands of the tiers are divided among the lanes, in the order that those have at the start of the pass.
func (p *pass) priorityOf(a *position, lanesBehind int) int64 {
	nice := int64(a.overrides.nice)
	var shown int64
	switch {
	case a.overrides.priority > 0:
		shown = topOfNice*int64(p.partitionRanks) + a.overrides.priority
	case a.overrides.priority < 0:
		shown = 1
	case nice > 0:
		shown = max(lowestWithNice, bandWidth-nice)
	case nice < 0:
		shown = min(topOfNice-1, topOfTiers-nice)
	default:
		topOfTier := topOfTiers - int64(a.tier)*bandWidth
		shown = topOfTier - 1 - min(logScale(a.cost), bandWidth-1)
		const allTiers = topOfTiers - bandWidth
		shown = bandWidth + (int64(lanesBehind)*allTiers+shown-bandWidth)/int64(len(p.queue.lanes))
	}
	if a.overrides.priority == 0 {
		shown += topOfNice * int64(a.overrides.partitionRank)
	}
	shown = min(shown, maxPriority-1)
	if a.overrides.preemptible {
		return max(1, shown/preemptibleDivisor)
	}
	return shown
}

// logScale is about 2^14 times the binary logarithm of 1+x. The bits of a float rise with its logarithm, and unlike
// math.Log2 they are the same on every processor.
func logScale(x float64) int64 {
	const droppedBits = 52 - 14 // A float64 has 52 bits below its exponent.
	return int64(math.Float64bits(1+x)-math.Float64bits(1)) >> droppedBits
}
