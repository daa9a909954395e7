package sched

import (
	"iter"
	"slices"
	"time"

	"skerry/job"
)

// booking is a job's part of one node for a time. That of a running job starts at 0, which is now.
// One that starts later is planned: it belongs to a planned start or to a claim.
type booking struct {
	job        *job.Job
	node       int
	start, end time.Duration
	use        vector
	// cpuIDs is nil in a planned booking, unless the job needs those very CPUs.
	cpuIDs      []int
	preemptible bool

	// previous links a node's running bookings, as nodeBookings.lastRunning does.
	previous int

	// The rest is set only in a planned booking.

	// spare is what the node has left at the start, once this booking and every other is made.
	// A job that would still run then must fit in it.
	spare vector
	// keepsCPUsForGPUs says that the job will start only if some CPUs are left for each idle GPU.
	keepsCPUsForGPUs bool
	// isClaim says that the true start is unknown.
	isClaim bool
}

// nodeBookings is the bookings of one node.
type nodeBookings struct {
	// lastRunning is one more than the index in timeline.running of the node's latest running booking, or 0 if it has
	// none. A linked list spares a pass an allocation for each node.
	lastRunning int
	planned     []*booking

	plannedCPUIDs bool // Some planned booking names its CPUs.
	exclusiveUser bool // Some job here has --exclusive=user.
}

// timeline is every node's bookings, from now on. Its methods find where and when a job fits.
// One without bookRunning serves only for windows on the empty cluster.
type timeline struct {
	*Cluster
	now time.Time

	running  []booking
	planned  []*booking
	bookings []nodeBookings // It is indexed by node.
	free     *nodeVectors   // It is what the running bookings leave now.
	// runningByEnd holds indexes into running. It is brought up to date when it is needed.
	runningByEnd []int
	// gpuJobs is brought up to date when it is needed, too.
	gpuJobs gpuJobs

	// effort is the work done so far, in units of about one look at one node. A pass is bounded by it and not by the
	// clock, so that it stays a pure function.
	effort int

	arena
	offerBuffer     vector
	candidateBuffer []candidate
}

// bookRunning begins the timeline with the jobs that hold something now.
func (t *timeline) bookRunning(jobs []*job.Job) {
	t.free = t.capacity.clone()
	t.bookings = make([]nodeBookings, len(t.nodes))
	t.running = slices.Grow(t.running, len(jobs))
	for _, j := range jobs {
		p := t.partition(j.Partition)
		canBeStopped := j.State == job.Running || j.State == job.Suspended
		b := booking{job: j, end: expectedEnd(t.now, j), preemptible: p != nil && p.Preemptible && canBeStopped}
		for i := range j.Allocation {
			t.bookAlloc(b, &j.Allocation[i])
		}
		if held := j.Allocation.OfCluster(); len(held) > 0 {
			b.node = t.clusterNode
			b.use = t.clusterVector(held)
			t.book(b)
		}
	}
}

// bookAlloc completes a running job's booking for one node, and adds it. The alloc may name a node, CPUs or devices
// that have gone since the job started.
func (t *timeline) bookAlloc(b booking, alloc *job.NodeAlloc) {
	index, known := t.byName[alloc.Node]
	if alloc.Released || !known {
		return
	}
	n := &t.nodes[index]
	existing, _ := slices.BinarySearch(alloc.CPUs, n.full.cpus())
	b.node = index
	b.cpuIDs = alloc.CPUs[:existing]
	b.use = t.newVector(n)
	b.use[job.CPUPool] = int64(existing)
	if b.job.Request.Shape().Exclusive == job.ExclusiveNode { // It has all the CPUs even if the node has grown.
		b.use[job.CPUPool] = n.full[job.CPUPool]
	}
	b.use[job.MemoryPool] = int64(alloc.Memory)
	for pool, amount := range alloc.Devices(&n.Hardware, n.pools) {
		if pool >= 0 {
			b.use[pool] += amount
		}
	}
	t.book(b)
}

// clusterVector spells quantities as a vector of the cluster's own pools. It leaves out those that have no such pool.
func (c *Cluster) clusterVector(quantities job.Quantities) vector {
	pools := c.nodes[c.clusterNode].pools
	v := make(vector, len(pools))
	for _, q := range quantities {
		if pool := job.FindPool(pools, q.Resource); pool >= 0 {
			v[pool] = q.Amount
		}
	}
	return v
}

// book adds a running or a planned booking.
func (t *timeline) book(b booking) {
	onNode := &t.bookings[b.node]
	for _, planned := range onNode.planned {
		if b.start <= planned.start && planned.start < b.end {
			planned.spare.subtract(b.use)
		}
	}
	if b.job.Request.Shape().Exclusive == job.ExclusiveUser {
		onNode.exclusiveUser = true
	}
	if b.start > 0 {
		planned := new(b)
		t.planned = append(t.planned, planned)
		onNode.planned = append(onNode.planned, planned)
		onNode.plannedCPUIDs = onNode.plannedCPUIDs || b.cpuIDs != nil
		return
	}
	b.previous = onNode.lastRunning
	t.running = append(t.running, b)
	onNode.lastRunning = len(t.running)
	t.free.of(b.node).subtract(b.use)
}

// runningOn yields a node's running bookings, the latest first.
func (t *timeline) runningOn(node int) iter.Seq[*booking] {
	return func(yield func(*booking) bool) {
		for link := t.bookings[node].lastRunning; link > 0; link = t.running[link-1].previous {
			if !yield(&t.running[link-1]) {
				return
			}
		}
	}
}

// isIdle reports whether nothing of a node is in use now.
func (t *timeline) isIdle(node int) bool { return slices.Equal(t.free.of(node), t.nodes[node].full) }
