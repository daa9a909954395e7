package sched

import (
	"slices"
	"time"
)

// horizon is the longest job that may run in room which is claimed for a job with no known start.
// It bounds how long that job can be kept waiting once the jobs without limits have ended.
const horizon = 24 * time.Hour

// claim keeps room for a job whose start hangs on jobs without time limits, and reports whether it could.
//
// Nobody knows which of those will end first, so every node that could help keeps
// what the job would need of it. That is limited to the island that is closest
// to ready, unless the job has waited too long. The rest of each node stays in use.
func (t *timeline) claim(d *demand, everyIsland bool) bool {
	v := &view{from: horizon, to: never}
	v.gone = goneBy(d, &v.from)
	v.base = t.without(v.gone)
	empty := &view{}
	empty.to, _ = t.window(d, 0, d.limit)
	spots := t.claimRequired(d, v, empty.to)
	if spots == nil {
		spots = t.claimIslands(d, v, empty, everyIsland || d.SpanIslands || d.maxNodes == 1)
	}
	for _, at := range spots {
		left := t.left(d, at.node, v)
		share, use, ok := t.shareOf(d, at, t.offer(d, at.node, empty, false), left.gpus, false)
		if ok {
			t.book(booking{
				job: d.job, node: at.node, start: horizon, end: never, use: use, cpus: share.CPUs,
				preemptible: d.partition.Preemptible, spare: left.minus(use), keeps: d.keeps, claim: true,
			})
		}
	}
	return spots != nil
}

// claimRequired places a job that waits only for the nodes that it names.
func (t *timeline) claimRequired(d *demand, v *view, limit time.Duration) []spot {
	if len(d.required) == 0 {
		return nil
	}
	cleared := &view{to: limit, gone: func(b *booking) bool { return v.gone(b) || d.requires(b.node) }}
	cleared.base = t.without(cleared.gone)
	return t.place(d, cleared)
}

func (t *timeline) claimIslands(d *demand, v, empty *view, all bool) (claimed []spot) {
	candidates := slices.Clone(t.candidates(d, empty))
	if d.SpanIslands {
		return candidates
	}
	readiest := -1
	for island := range runs(candidates, islandOf) {
		if t.chooseIsland(d, slices.Clone(island)) == nil {
			continue
		}
		ready := 0
		for _, s := range island {
			ready += t.spot(d, s.node, v).units
		}
		if all {
			claimed = append(claimed, island...)
		} else if ready > readiest {
			claimed = island
			readiest = ready
		}
	}
	return claimed
}
