package sched

// This file finds the earliest moment at which a waiting job is sure to fit. That becomes its planned start,
// and later jobs may start only if they leave it alone.

import (
	"cmp"
	"slices"
	"time"
)

// exactTries is how many likely moments earliestStart tries one by one. After that it skips ahead, by strides that
// reach the end in as many tries again.
const exactTries = 64

// earliestStart finds the first moment, from notBefore on, at which the job is sure to fit. It returns nil if that
// depends on jobs without time limits, or never comes.
//
// It steps through the moments at which something is released. A full search at each would be too slow, so it keeps
// the sums of what the nodes can hold, and searches only when those are enough.
func (t *timeline) earliestStart(d *demand, notBefore time.Duration, wantCPUIDs bool) *grant {
	w := &window{from: max(soon, notBefore)}
	// Planning on the nodes that are busiest now leaves the most for backfill.
	w.cost = func(node int) int { return t.free.of(node).cpus() }
	t.assumeGone(w, goneByStartOf(d, w))
	t.place(d, emptyCluster()) // This settles d.keepsCPUsForGPUs before any sums depend on it.

	sums := t.newIslandSums(d)
	releases := t.releases(d, w)
	failures := 0
	skipTo := 0
	for next := 0; next < len(releases); {
		first := next
		w.from = releases[first].at
		for ; next < len(releases) && releases[next].at == w.from; next++ {
			if r := releases[next]; r.node != everyNode {
				w.free.of(r.node).add(r.use)
			}
		}
		var mayStart bool
		w.to, mayStart = t.runsUntil(d, w.from, d.limit)
		sums.updateFor(releases[first:next], w)
		isSkipped := next < min(skipTo, len(releases))
		if !mayStart || isSkipped || !sums.mayHoldJob() || !t.clusterPoolsSuffice(d, w) {
			continue
		}
		if g := t.placeAndGrant(d, w, wantCPUIDs); g != nil {
			return g
		}
		failures++
		if failures > exactTries {
			skipTo = next + len(releases)/exactTries
		}
	}
	return nil
}

// goneByStartOf tells which running bookings are out of a job's way by the start of a window, even as that start moves.
func goneByStartOf(d *demand, w *window) func(*booking) bool {
	return func(b *booking) bool { return b.end <= w.from || b.preemptible && !d.partition.Preemptible }
}

// everyNode stands for them all in a release.
const everyNode = -1

// release is a moment from which a node may hold more of a job than before.
type release struct {
	at   time.Duration
	node int
	use  vector // It is what a running booking gives back then, and otherwise nil.
}

// releases lists, in order, a window's start and the moments after it at which a job's chances improve.
func (t *timeline) releases(d *demand, w *window) []release {
	list := make([]release, 0, 1+len(t.running)+len(t.planned))
	list = append(list, release{at: w.from, node: everyNode})
	for _, i := range t.sortRunningByEnd() {
		if b := &t.running[i]; b.end < never && !w.gone(b) {
			list = append(list, release{at: b.end, node: b.node, use: b.use})
		}
	}
	inOrder := len(list)
	add := func(at time.Duration, node int) {
		if at > w.from && at < never {
			list = append(list, release{at: at, node: node})
		}
	}
	for _, b := range t.planned {
		add(b.end, b.node)
	}
	for i := range t.reservations {
		add(timeUntilEnd(&t.reservations[i], t.now), everyNode)
	}
	if d.reservation != nil {
		add(d.reservation.Start.Sub(t.now), everyNode)
	}
	if len(list) > inOrder {
		slices.SortFunc(list, func(a, b release) int { return cmp.Compare(a.at, b.at) })
	}
	t.effort += len(list)
	return list
}

// sortRunningByEnd returns the indexes of the running bookings, the first to end first.
func (t *timeline) sortRunningByEnd() []int {
	if len(t.runningByEnd) == len(t.running) {
		return t.runningByEnd
	}
	for i := len(t.runningByEnd); i < len(t.running); i++ {
		t.runningByEnd = append(t.runningByEnd, i)
	}
	slices.SortFunc(t.runningByEnd, func(a, b int) int { return cmp.Compare(t.running[a].end, t.running[b].end) })
	return t.runningByEnd
}

// islandSums keeps what each island can hold of one job while a window moves on. A node is looked at again only when
// it has a release, so the sums may be too high, but they are never too low.
type islandSums struct {
	timeline   *timeline
	demand     *demand
	isEligible []bool
	byNode     []candidate
	// byIsland has all the nodes in its first element if the job may span islands.
	byIsland []totals
}

func (t *timeline) newIslandSums(d *demand) *islandSums {
	return &islandSums{
		timeline:   t,
		demand:     d,
		isEligible: t.eligibleSet(d),
		byNode:     make([]candidate, len(t.nodes)),
		byIsland:   make([]totals, len(t.islands)),
	}
}

// updateFor looks again at the nodes of one moment's releases. Many reservations may end at that moment.
func (s *islandSums) updateFor(releases []release, w *window) {
	if slices.ContainsFunc(releases, func(r release) bool { return r.node == everyNode }) {
		for _, node := range s.demand.eligible {
			s.update(node, w)
		}
		return
	}
	for _, r := range releases {
		s.update(r.node, w)
	}
}

// update looks again at one node.
func (s *islandSums) update(node int, w *window) {
	if !s.isEligible[node] {
		return
	}
	sum := &s.byIsland[0]
	if !s.demand.SpanIslands {
		sum = &s.byIsland[s.timeline.nodes[node].island]
	}
	sum.remove(&s.byNode[node])
	s.byNode[node] = s.timeline.candidateOn(s.demand, node, w)
	sum.add(&s.byNode[node])
}

func (s *islandSums) mayHoldJob() bool { return slices.ContainsFunc(s.byIsland, s.demand.isCoveredBy) }
