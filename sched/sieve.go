package sched

import (
	"math/bits"
	"slices"
	"time"

	"skerry/job"
)

// Room only shrinks during a pass, so what did not fit once will not fit later.
// That lets a pass rule most of a long queue out without looking at any node.

// failure is the shortest time for which a kind of job did not fit.
type failure struct {
	limit  time.Duration
	reason job.Reason
}

// ceiling is the most that any job longer than some time can get.
type ceiling struct {
	longer      time.Duration
	preemptible bool
	free        job.Amount
	idleNodes   int
	nodeCPUs    int
	nodeMemory  job.Bytes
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
	if !e.unusual && !p.open(e) && !p.careful() && p.leaving[p.snapshot.Pending[e.index].ID] == 0 {
		for i := range p.ceilings {
			if c := &p.ceilings[i]; e.shortest > c.longer && c.preemptible == e.partition.Preemptible && c.excludes(e) {
				return true
			}
		}
	}
	f, failed := p.failures[e.kind]
	if failed = failed && e.shortest >= f.limit; failed {
		p.setReason(e, f.reason)
	}
	return failed
}

func (c *ceiling) excludes(e *entry) bool {
	return e.need.CPUs > c.free.CPUs || e.nodeCPUs > c.nodeCPUs || e.need.Nodes > c.free.Nodes || e.need.GPUs > c.free.GPUs ||
		e.exclusive && e.need.Nodes > c.idleNodes || e.need.Memory > c.free.Memory ||
		e.need.Nodes == 1 && e.nodeCPUs == e.need.CPUs && e.need.GPUs <= 1 && e.need.Memory > c.nodeMemory
}

// remember notes that a job did not fit, and measures the ceiling for jobs of its length afresh.
func (p *pass) remember(e *entry, reason job.Reason) {
	if reason == Resources {
		reason = Priority
	}
	if len(p.queue) == 0 {
		return
	}
	if p.failures == nil {
		p.failures = map[fingerprint]failure{}
	}
	p.failures[e.kind] = failure{e.shortest, reason}
	if e.unusual {
		return
	}
	c := ceiling{preemptible: e.partition.Preemptible}
	for _, moment := range p.obstacles() {
		if moment < e.shortest {
			c.longer = moment
		}
	}
	// The plainest of jobs: anything that a node offers to another, it offers to this one.
	plain := &demand{Shape: &job.Shape{}, job: &job.Job{}, partition: e.partition}
	v := p.starting(c.longer + 1)
	if p.possible && !c.preemptible {
		v = &view{from: soon, to: max(c.longer, soon) + 1, gone: func(b *booking) bool { return b.preemptible || b.end <= soon }}
		v.base = p.without(v.gone)
	}
	for index := range p.nodes {
		n := &p.nodes[index]
		if v.base[index].cpus <= 0 || n.Unavailable != "" || p.reserved(plain, n, v) != nil {
			continue
		}
		if r, _ := p.throughout(plain, index, v); r.cpus > 0 && r.memory >= 0 {
			c.free = sum(c.free, job.Amount{Nodes: 1, CPUs: r.cpus, GPUs: bits.OnesCount64(r.gpus & n.working), Memory: r.memory})
			c.idleNodes += flag(r.cpus == n.all.cpus)
			c.nodeCPUs, c.nodeMemory = max(c.nodeCPUs, r.cpus), max(c.nodeMemory, r.memory)
		}
	}
	p.effort += len(p.nodes) / 2
	p.ceilings = append(slices.DeleteFunc(p.ceilings, func(old ceiling) bool { return old.longer == c.longer && old.preemptible == c.preemptible }), c)
}

// sift drops every job that is ruled out, which is cheaper than meeting each in its turn.
func (p *pass) sift() {
	p.effort += len(p.queue) / 4
	p.queue = slices.DeleteFunc(p.queue, func(r rank) bool { return p.ruledOut(&p.entries[r.entry]) })
	p.queue.init()
}
