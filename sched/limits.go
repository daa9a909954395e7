package sched

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"skerry/job"
)

// measure is something that Limits can bound.
type measure int

// The first four add up over a user's running jobs.
const (
	runningJobs measure = iota
	runningCPUs
	runningGPUs
	runningMemory
	nodesPerJob
	queuedJobs

	summed = runningMemory + 1
)

func (l *Limits) of(m measure) (most int64, set bool) {
	if m == runningMemory && l.Memory != nil {
		most = int64(*l.Memory)
		set = true
	} else if n := [...]*int{l.RunningJobs, l.CPUs, l.GPUs, nil, l.NodesPerJob, l.QueuedJobs}[m]; n != nil {
		most = int64(*n)
		set = true
	}
	if !set || most < 0 {
		most = math.MaxInt64
	}
	return most, set
}

func (m measure) reason() job.Reason {
	return [...]job.Reason{JobLimit, CPULimit, GPULimit, MemoryLimit}[m]
}

func (m measure) text(n int64) string {
	if m == runningMemory {
		return job.Bytes(n).String() + " of memory"
	}
	return job.Counted(int(n), [...]string{"running job", "CPU", "GPU"}[m])
}

func (c *Cluster) indexLimits() {
	note := func(l Limits) {
		c.limited = c.limited || l != Limits{}
		most, _ := l.of(queuedJobs)
		c.countsQueued = c.countsQueued || most < math.MaxInt64
	}
	note(c.policy.Limits)
	for i := range c.partitions {
		note(c.partitions[i].Limits)
	}
	for _, l := range c.policy.GroupLimits {
		note(l)
	}
	for _, l := range c.policy.UserLimits {
		note(l)
	}
}

// CountsQueued reports whether [Admit] needs a snapshot's jobs, because queued jobs are limited.
func (c *Cluster) CountsQueued() bool { return c.countsQueued }

// bound is a limit as it applies to one user in one partition.
type bound struct {
	most int64
	// scope is the partition that set it, whose jobs alone count. If it is nil,
	// the jobs of every partition that does not set its own count.
	scope *partition
}

func (c *Cluster) bound(u *job.User, p *partition, m measure) bound {
	own := c.policy.UserLimits[u.Name]
	if most, set := own.of(m); set {
		return bound{most: most}
	}
	best := int64(-1)
	for _, group := range u.GroupNames {
		limits := c.policy.GroupLimits[group]
		if most, set := limits.of(m); set {
			best = max(best, most)
		}
	}
	if best >= 0 {
		return bound{most: best}
	}
	if most, set := p.Limits.of(m); set {
		return bound{most, p}
	}
	most, _ := c.policy.Limits.of(m)
	return bound{most: most}
}

// load is what jobs add to the limits that are summed.
type load [summed]int64

func loadOf(a job.Amount) load { return load{1, int64(a.CPUs), int64(a.GPUs), int64(a.Memory)} }

// quota is one user's limits, and how much of them is used, for each partition.
type quota struct {
	bounds [][summed]bound
	used   []load
	held   []heldLoad
}

// heldLoad keeps a user's backfilled jobs from using up the limits that a reserved start needs.
type heldLoad struct {
	partition *partition
	start     time.Duration
	load      load
}

// quotaOf returns nil, which allows everything, if no limit is set.
func (c *Cluster) quotaOf(u *job.User) *quota {
	if !c.limited {
		return nil
	}
	q := &quota{bounds: make([][summed]bound, len(c.partitions)), used: make([]load, len(c.partitions))}
	for i := range c.partitions {
		for m := range summed {
			q.bounds[i][m] = c.bound(u, &c.partitions[i], m)
		}
	}
	return q
}

func (q *quota) charge(p *partition, a job.Amount) {
	if q == nil || p == nil {
		return
	}
	for i := range q.used {
		for m, n := range loadOf(a) {
			if q.bounds[i][m].scope == q.bounds[p.index][m].scope {
				q.used[i][m] += n
			}
		}
	}
}

func (q *quota) hold(p *partition, a job.Amount, start time.Duration) {
	if q != nil {
		q.held = append(q.held, heldLoad{p, start, loadOf(a)})
	}
}

// exceeded finds the limit that a job would break, counting the holds that begin before it ends.
func (q *quota) exceeded(p *partition, a job.Amount, end time.Duration) (measure, bool) {
	if q == nil {
		return 0, false
	}
	for m, n := range loadOf(a) {
		b := q.bounds[p.index][m]
		total := q.used[p.index][m] + n
		for _, h := range q.held {
			if h.start < end && q.bounds[h.partition.index][m].scope == b.scope {
				total += h.load[m]
			}
		}
		if n > 0 && total > b.most {
			return measure(m), true
		}
	}
	return 0, false
}

// refuses is the reason that a job gets for the limit that it would break, or none.
func (q *quota) refuses(p *partition, a job.Amount, end time.Duration) job.Reason {
	if m, over := q.exceeded(p, a, 0); over {
		return m.reason()
	}
	if _, over := q.exceeded(p, a, end); over {
		return Priority
	}
	return ""
}

// within grants a placement, or a smaller one that the job accepts if that keeps its owner inside the limits.
func (t *timeline) within(q *quota, d *demand, v *view, spots []spot) (*grant, job.Reason) {
	g := t.grant(d, v, spots, true)
	for lean := *d; g != nil; g = t.grant(&lean, v, t.place(&lean, v), true) {
		reason := q.refuses(d.partition, g.amount, v.to)
		switch {
		case reason == "" && lean.lean && g.amount.GPUs > 0:
			return cmp.Or(t.fattest(q, lean, v), g), ""
		case reason == "":
			return g, ""
		case !lean.lean:
			lean.lean = true
		case lean.widest && g.amount.Nodes > d.minNodes:
			lean.maxNodes = g.amount.Nodes - max(1, (g.amount.Nodes-d.minNodes)/8)
		default:
			return nil, reason
		}
		if t.place(&lean, v) == nil {
			return nil, reason
		}
	}
	return nil, ""
}

// fattest gives a GPU job that names no CPUs as many for each GPU as its owner's limits leave, or returns nil.
func (t *timeline) fattest(q *quota, d demand, v *view) *grant {
	d.lean = false
	for d.mostPerGPU = mostPerGPU; d.mostPerGPU > 0; d.mostPerGPU-- {
		if g := t.grant(&d, v, t.place(&d, v), true); g != nil && q.refuses(d.partition, g.amount, v.to) == "" {
			return g
		}
	}
	return nil
}

// checkQueued refuses a job that would put its owner over the limit on waiting jobs.
func checkQueued(s Snapshot, j *job.Job, p *partition) error {
	c := s.Cluster
	b := c.bound(&j.User, p, queuedJobs)
	if b.most == math.MaxInt64 {
		return nil
	}
	counts := map[string]bool{}
	for i := range c.partitions {
		counts[c.partitions[i].Name] = c.bound(&j.User, &c.partitions[i], queuedJobs).scope == b.scope
	}
	waiting := 0
	for _, other := range s.Pending {
		if other.User.UID != j.User.UID || !counts[other.Partition] {
			continue
		}
		if other.ID == j.ID {
			return nil // An update, which adds no job.
		}
		waiting += other.Elements()
	}
	if int64(waiting+j.Elements()) > b.most {
		return fmt.Errorf("%s may have %s and has %d, so there is no room for %d more; submit fewer, or wait for some to start",
			j.User.Name, job.Counted(int(b.most), "waiting job"), waiting, j.Elements())
	}
	return nil
}
