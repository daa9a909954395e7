package sched

// What is free only shrinks during a pass, so what did not fit once will not fit later. The prefilter uses that to
// rule out most of a long queue without looking at any node. It knows two things: which jobs have failed, and an upper
// bound on what each backfill class can still get.

import (
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// isRuledOut reports whether a job is sure to get neither a start nor a planned start. If so, the job has its reason.
func (p *pass) isRuledOut(q *queuedJob) bool {
	switch {
	case q.pendingIndex == p.stopAt || p.isDueRoom(q):
		return false
	case p.isAtLimit(q):
		return true
	case p.withoutPrefilter:
		return false
	}
	return p.exceedsUpperBound(q) || p.repeatsFailure(q)
}

// failure records that a job did not fit. It holds for the jobs with the same equivalenceKey whose times are no
// shorter. A start needs only the shortest time, while preemption and a planned start need the whole limit.
type failure struct {
	timeRange
	reason         job.Reason
	wantsWholeGPUs bool
}

func (p *pass) rememberFailure(q *queuedJob, reason job.Reason) {
	if reason == Resources { // The jobs like it wait behind it.
		reason = Priority
	}
	if p.failures == nil {
		p.failures = map[string]failure{}
	}
	p.failures[string(p.equivalenceKey(q))] = failure{
		timeRange:      q.timeRange,
		reason:         reason,
		wantsWholeGPUs: q.need.GPUs > 0,
	}
}

// repeatsFailure reports whether a job just like this one has failed. If so, it gives this one the same reason.
func (p *pass) repeatsFailure(q *queuedJob) bool {
	if len(p.failures) == 0 {
		return false
	}
	f, found := p.failures[string(p.equivalenceKey(q))]
	if !found || q.shortest < f.shortest || q.limit < f.limit {
		return false
	}
	p.setReason(q, f.reason)
	return true
}

// forgetFailuresForCPUs gives the jobs without GPUs of their own another chance. Taking a GPU frees the CPUs that were
// kept for it, which is the one way in which what a job can get grows during a pass.
func (p *pass) forgetFailuresForCPUs() {
	maps.DeleteFunc(p.failures, func(_ string, f failure) bool { return !f.wantsWholeGPUs })
}

// upperBound is the most that a job of one backfill class can get now, if it runs for longer than some time.
// It counts the CPUs that are kept for idle GPUs, since a job may take those if it could never run without them.
type upperBound struct {
	longerThan time.Duration
	total      job.Amount
	idleNodes  int
	// memoryBeside[n] is the most memory that any one node has beside n or more CPUs.
	memoryBeside []job.Bytes
	// cpusWithDefaultMemory is the most CPUs that any one node has together with their fraction of its memory.
	cpusWithDefaultMemory int
}

// exceedsUpperBound reports whether a job needs more than its class can get, and has nothing else to gain from a turn.
func (p *pass) exceedsUpperBound(q *queuedJob) bool {
	if p.isDuePlannedStart(q) || p.givesExactReasons() {
		return false
	}
	if stopping := p.preemptions.stopping; len(stopping) > 0 && stopping[q.job.ID] > 0 {
		return false
	}
	bounds := p.classes[q.class].upperBounds
	for i := range bounds {
		if q.leastTime() > bounds[i].longerThan && bounds[i].excludes(q) {
			return true
		}
	}
	return false
}

func (b *upperBound) excludes(q *queuedJob) bool {
	if q.exclusive {
		return q.need.Nodes > b.idleNodes
	}
	switch {
	case q.need.Nodes > b.total.Nodes:
		return true
	case q.nodeCPUs >= len(b.memoryBeside) || q.nodeMemory > b.memoryBeside[q.nodeCPUs]:
		return true
	case q.need.Memory == 0 && q.nodeCPUs > b.cpusWithDefaultMemory:
		return true
	}
	for resource, needed := range q.need.All() {
		if needed > b.total.Of(resource) {
			return true
		}
	}
	return false
}

// measureUpperBound works out the upper bound of a class afresh, for jobs about as long as one that has just failed.
func (p *pass) measureUpperBound(q *queuedJob, failed *demand) {
	// With other terms or required nodes, the demand's nodes are not those of its whole class.
	if p.queue.length == 0 || q.hasOtherTerms || len(failed.required) > 0 {
		return
	}
	var b upperBound
	for _, start := range p.futureStarts() {
		if start < q.leastTime() {
			b.longerThan = start
		}
	}
	w := p.bestCaseWindow(failed, b.longerThan)
	for _, node := range failed.eligible {
		n := &p.nodes[node]
		if w.free.of(node).cpus() > 0 && n.Unavailable == "" && p.reservationInWay(failed, n, w) == nil {
			free, _ := p.freeThroughout(failed, node, w)
			b.addNode(failed, n, free)
		}
	}
	for cpus := len(b.memoryBeside) - 2; cpus >= 0; cpus-- {
		b.memoryBeside[cpus] = max(b.memoryBeside[cpus], b.memoryBeside[cpus+1])
	}
	if failed.clusterUse != nil {
		free, _ := p.freeThroughout(failed, p.clusterNode, w)
		b.total.Others = b.total.Others.Plus(p.clusterQuantities(failed, free)...)
	}
	p.effort += len(failed.eligible) / 2

	class := &p.classes[q.class]
	class.upperBounds = slices.DeleteFunc(class.upperBounds, func(old upperBound) bool {
		return old.longerThan == b.longerThan
	})
	class.upperBounds = append(class.upperBounds, b)
}

// bestCaseWindow is the shortest window that reaches past a moment. If the job may preempt, every victim is gone in it.
func (p *pass) bestCaseWindow(d *demand, past time.Duration) *window {
	if !p.preemptions.possible || d.partition.Preemptible {
		return p.fromNow(past + 1)
	}
	w := &window{from: soon, to: max(past, soon) + 1}
	p.assumeGone(w, func(b *booking) bool { return b.preemptible || b.end <= soon })
	return w
}

// addNode counts what a node has free, as far as the jobs of a demand's class can use it. It changes the vector.
func (b *upperBound) addNode(d *demand, n *node, free vector) {
	if free.cpus() == n.full.cpus() {
		b.idleNodes++
	}
	n.dropGPUsOutOfService(free)
	usable := d.usableAmount(n, free)
	if usable.CPUs == 0 || free.memory() < 0 || usable.GPUs == 0 && d.wantsWholeGPUs() {
		return
	}
	if slices.ContainsFunc(usable.Others, func(q job.Quantity) bool { return q.Amount == 0 }) {
		return
	}
	usable.Nodes = 1
	b.total = b.total.Plus(usable)
	if missing := usable.CPUs + 1 - len(b.memoryBeside); missing > 0 {
		b.memoryBeside = append(b.memoryBeside, make([]job.Bytes, missing)...)
	}
	b.memoryBeside[usable.CPUs] = max(b.memoryBeside[usable.CPUs], usable.Memory)
	hasDefaultMemory := func(cpus int) bool { return d.partition.defaultMemory(n, cpus) <= usable.Memory }
	more := arith.Largest(b.cpusWithDefaultMemory+1, usable.CPUs, hasDefaultMemory)
	b.cpusWithDefaultMemory = max(b.cpusWithDefaultMemory, more)
}

// clusterQuantities lists what a vector of the cluster's own pools has of those that a job asks for.
func (c *Cluster) clusterQuantities(d *demand, free vector) (quantities job.Quantities) {
	for i, pool := range c.nodes[c.clusterNode].pools {
		if d.clusterUse[i] > 0 {
			quantities = append(quantities, job.Quantity{Resource: pool.Resource, Amount: max(0, free[i])})
		}
	}
	return quantities
}

// isWorthPruning reports whether so many jobs have been ruled out one by one that it is cheaper to go through them all.
func (p *pass) isWorthPruning(skipped int) bool { return skipped > 32+p.queue.length/128 }

// prune drops every job that is ruled out from the queue, or moves it to its next partition.
func (p *pass) prune() {
	p.effort += p.queue.length/4 + len(p.jobs)/64
	stays := make([]bool, len(p.jobs))
	for at := range p.queue.all() {
		stays[at.job] = true
	}
	var moved []int
	for i := range stays { // In this order the jobs come from memory far faster than in the heap's.
		if q := &p.jobs[i]; stays[i] && p.isRuledOut(q) {
			stays[i] = false
			if p.moveToLowerPartition(q) {
				moved = append(moved, i)
			}
		}
	}
	p.queue.drop(func(at position) bool { return !stays[at.job] })
	for _, i := range moved {
		p.queue.add(p.laneOf(&p.jobs[i]), p.promotedPositionOf(i))
	}
	p.queue.sort()
}
