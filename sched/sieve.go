package sched

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"skerry/job"
)

// Room only shrinks during a pass, so what did not fit once will not fit later.
// That lets a pass rule most of a long queue out without looking at any node.

// failure is the times for which a kind of job did not fit. A start needs only the
// shortest that the job accepts, while preemption and a reserved start need its whole limit.
type failure struct {
	shortest, limit time.Duration
	reason          job.Reason
	wantsGPUs       bool
}

// ceiling is the most that a job of some line can get if it is longer than some time.
type ceiling struct {
	longer    time.Duration
	free      job.Amount
	idleNodes int
	// memory[n] is the most memory beside n CPUs on any one node.
	memory []job.Bytes
	// plainCPUs is the most CPUs that any one node has together with their fraction of its memory.
	plainCPUs int
}

// carefulJobs is how many jobs get an exact reason, instead of Priority, when nodes are down or reserved.
const carefulJobs = 100

func (p *pass) careful() bool {
	return (p.degraded || len(p.reservations) > 0) && p.considered < carefulJobs
}

// ruledOut reports whether a job is sure to neither start nor get a reserved start, and gives it its reason.
func (p *pass) ruledOut(e *entry) bool {
	if e.index == p.stopAt {
		return false
	}
	if p.barred(e) {
		return true
	}
	if p.exhaustive {
		return false
	}
	if !p.open(e) && !p.careful() && (len(p.leaving) == 0 || p.leaving[p.snapshot.Pending[e.index].ID] == 0) {
		for i := range p.lines[e.line].ceilings {
			if c := &p.lines[e.line].ceilings[i]; e.shortest > c.longer && c.excludes(e) {
				return true
			}
		}
	}
	if len(p.failures) == 0 {
		return false
	}
	f, failed := p.failures[string(p.kindKey(e))]
	failed = failed && e.shortest >= f.shortest && e.limit >= f.limit
	if failed {
		p.setReason(e, f.reason)
	}
	return failed
}

func (c *ceiling) excludes(e *entry) bool {
	if e.exclusive {
		return e.need.Nodes > c.idleNodes
	}
	return e.need.Nodes > c.free.Nodes || e.need.CPUs > c.free.CPUs || e.need.GPUs > c.free.GPUs || e.need.Memory > c.free.Memory ||
		e.nodeCPUs >= len(c.memory) || e.nodeMemory > c.memory[e.nodeCPUs] || e.need.Memory == 0 && e.nodeCPUs > c.plainCPUs
}

// remember notes that a kind of job did not fit.
func (p *pass) remember(e *entry, reason job.Reason) {
	if reason == Resources {
		reason = Priority
	}
	if p.failures == nil {
		p.failures = map[string]failure{}
	}
	p.failures[string(p.kindKey(e))] = failure{e.shortest, e.limit, reason, e.need.GPUs > 0}
}

// bookGrant makes a grant's bookings. Taking a GPU frees the CPUs that were kept for it, which is the one way
// in which room grows during a pass, so what did not fit before must be tried again.
func (p *pass) bookGrant(g *grant) {
	p.bookAll(g)
	if slices.ContainsFunc(g.bookings, func(b booking) bool { return b.use.gpus != 0 && p.nodes[b.node].keptPerGPU > 0 }) {
		maps.DeleteFunc(p.failures, func(_ string, f failure) bool { return !f.wantsGPUs })
	}
}

// measure takes the ceiling afresh for jobs as long as one that did not fit.
func (p *pass) measure(e *entry, failed *demand) {
	if len(p.queue) == 0 || e.unusual || len(failed.required) > 0 {
		return
	}
	var c ceiling
	for _, moment := range p.obstacles() {
		if moment < e.shortest {
			c.longer = moment
		}
	}
	v := p.starting(c.longer + 1)
	if p.possible && !failed.partition.Preemptible {
		v = &view{from: soon, to: max(c.longer, soon) + 1, gone: func(b *booking) bool { return b.preemptible || b.end <= soon }}
		v.base = p.without(v.gone)
	}
	for _, index := range failed.eligible {
		if n := &p.nodes[index]; v.base[index].cpus > 0 && n.Unavailable == "" && p.reserved(failed, n, v) == nil {
			r, _ := p.throughout(failed, index, v)
			c.add(failed, n, r)
		}
	}
	for cpus := len(c.memory) - 2; cpus >= 0; cpus-- {
		c.memory[cpus] = max(c.memory[cpus], c.memory[cpus+1])
	}
	p.effort += len(failed.eligible) / 2
	l := &p.lines[e.line]
	l.ceilings = append(slices.DeleteFunc(l.ceilings, func(old ceiling) bool { return old.longer == c.longer }), c)
}

// add counts a node's room as far as the jobs of a demand's line can use it. That includes
// the CPUs kept for idle GPUs, which a job may take if it could never run without them.
func (c *ceiling) add(d *demand, n *node, r room) {
	c.idleNodes += flag(r.cpus == n.all.cpus)
	gpus := bits.OnesCount64(d.usableGPUs(n, r.gpus&n.working))
	if r.cpus <= 0 || r.memory < 0 || gpus == 0 && d.wantsGPUs() {
		return
	}
	c.free = c.free.Plus(job.Amount{Nodes: 1, CPUs: r.cpus, GPUs: gpus, Memory: r.memory})
	if more := r.cpus + 1 - len(c.memory); more > 0 {
		c.memory = append(c.memory, make([]job.Bytes, more)...)
	}
	c.memory[r.cpus] = max(c.memory[r.cpus], r.memory)
	c.plainCPUs = max(c.plainCPUs, largest(c.plainCPUs+1, r.cpus, func(cpus int) bool { return n.memoryOf(cpus) <= r.memory }))
}

// sift drops every job that is ruled out, which is cheaper than meeting each in its turn.
func (p *pass) sift() {
	p.effort += len(p.queue)/4 + len(p.entries)/64
	stays := make([]bool, len(p.entries))
	for _, r := range p.queue {
		stays[r.entry] = true
	}
	for i := range stays { // In this order the entries come from memory far faster than in the heap's.
		stays[i] = stays[i] && !p.ruledOut(&p.entries[i])
	}
	p.queue = slices.DeleteFunc(p.queue, func(r rank) bool { return !stays[r.entry] })
	p.queue.init()
}
