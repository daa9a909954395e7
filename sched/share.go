package sched

import (
	"cmp"
	"math/bits"

	"skerry/job"
	"skerry/topology"
)

// room is an amount of one node. CPUs are only counted; GPUs differ in model, so each has a bit.
type room struct {
	cpus   int
	memory job.Bytes
	gpus   uint64
}

func (r room) plus(o room) room  { return room{r.cpus + o.cpus, r.memory + o.memory, r.gpus | o.gpus} }
func (r room) minus(o room) room { return room{r.cpus - o.cpus, r.memory - o.memory, r.gpus &^ o.gpus} }
func (r room) and(o room) room {
	return room{min(r.cpus, o.cpus), min(r.memory, o.memory), r.gpus & o.gpus}
}

// offer is what one node can give a job for the whole of its run.
type offer struct {
	room
	// slack is how many CPUs may go, beyond those kept for the GPUs that go with them.
	slack int
	taken []bool // By CPU id. It is filled in only where counting is not enough.
}

// slack is the CPUs of a room that are not kept for its idle GPUs.
func (n *node) slack(r room) int { return r.cpus - n.keptPerGPU*bits.OnesCount64(r.gpus&n.working) }

// usableGPUs is those of a set that are of the job's type.
func (d *demand) usableGPUs(n *node, set uint64) uint64 {
	if d.models != nil {
		for id, model := range n.gpuModels {
			if !d.models[model] {
				set &^= 1 << id
			}
		}
	}
	return set
}

// gpusFor is the GPUs that go with some units and some of the pooled GPUs.
func (d *demand) gpusFor(units, pooled int) int {
	return max(d.gpusPerNode, units*d.gpusPerUnit, pooled)
}

func (d *demand) namesCPUs() bool { return d.CPUsPerTask+d.CPUsPerGPU+d.MinCPUs > 0 }

// cpusFor is the CPUs that some units and GPUs cannot do without.
func (c *Cluster) cpusFor(d *demand, n *node, units, gpus int) int {
	tasks := units * d.tasksPerUnit
	perGPU := d.CPUsPerGPU
	if d.Overcommit {
		tasks = 1
	}
	if gpus > 0 && !d.namesCPUs() {
		perGPU = min(c.policy.CPUsPerGPU, n.all.cpus/max(1, len(n.gpuModels)))
	}
	return max(tasks*max(1, d.CPUsPerTask), d.MinCPUs, gpus*perGPU)
}

// memoryFor is the memory that goes with the CPUs that a job uses, those that it books, and its GPUs.
func (d *demand) memoryFor(n *node, used, booked, gpus int) job.Bytes {
	switch {
	case d.MemPerNode+d.MemPerCPU+d.MemPerGPU > 0:
		return d.MemPerNode + times(d.MemPerCPU, used) + times(d.MemPerGPU, gpus)
	case d.AllMemory:
		return n.all.memory
	}
	return n.memoryOf(booked)
}

// memoryOf is some CPUs' fraction of the node's memory, in whole MiB.
func (n *node) memoryOf(cpus int) job.Bytes {
	if cpus >= n.all.cpus {
		return n.all.memory
	}
	return n.all.memory / topology.MiB * job.Bytes(cpus) / job.Bytes(n.all.cpus) * topology.MiB
}

// take works out what a job books in order to use some CPUs and GPUs of an offer.
// near is the GPUs' ids once they are known. The CPUs' ids are returned only where the answer depends on them.
func (d *demand) take(n *node, o *offer, cpus, gpus int, near uint64) (use room, ids []int, ok bool) {
	if cpus > o.cpus || gpus > 0 && gpus > bits.OnesCount64(d.usableGPUs(n, o.gpus)) {
		return room{}, nil, false
	}
	use = room{cpus: cpus, gpus: near}
	if d.TasksPerSock > 0 || d.Exclusive == job.ExclusiveNUMA || n.smt && d.ThreadsPerCore+d.TasksPerCore > 0 {
		if rule, byID := d.coreRule(n); byID {
			ids = n.pickCPUs(o.taken, rule, cpus, near)
			if ids == nil {
				return room{}, nil, false
			}
			use.cpus = len(ids)
		}
	}
	use.memory = d.memoryFor(n, cpus, use.cpus, gpus)
	return use, ids, use.cpus <= o.cpus && use.memory <= o.memory && use.cpus-gpus*n.keptPerGPU <= o.slack
}

// capacity is how many units, and how many pooled GPUs, an offer can hold. The two do not compete,
// because a share's CPUs are the larger of what its tasks and its GPUs need.
func (c *Cluster) capacity(d *demand, index int, o *offer) (units, pooled int) {
	n := &c.nodes[index]
	fits := func(units, pooled int) bool {
		gpus := d.gpusFor(units, pooled)
		_, _, ok := d.take(n, o, c.cpusFor(d, n, units, gpus), gpus, 0)
		return ok
	}
	least := d.least
	most := d.most
	oneGPU := min(1, d.pooledGPUs)
	if d.required != nil && d.required[index] > 0 {
		least = d.required[index]
		most = d.required[index]
	}
	if !d.Overcommit {
		most = min(most, o.cpus/(d.tasksPerUnit*max(1, d.CPUsPerTask)))
	}
	units = largest(least, most, func(u int) bool { return fits(u, oneGPU) })
	if units == 0 || oneGPU == 0 {
		return units, 0
	}
	return units, largest(1, min(d.pooledGPUs, maxGPUs), func(g int) bool { return fits(least, g) })
}

const mostPerGPU = 8

// comfortableCPUs raises the CPUs of a GPU job that names none, as far as the offer and other GPUs allow.
func (c *Cluster) comfortableCPUs(d *demand, n *node, o offer, cpus, gpus int, near uint64) int {
	if gpus == 0 || d.lean || d.namesCPUs() || c.policy.CPUsPerGPU > 0 {
		return cpus
	}
	perGPU := min(cmp.Or(d.mostPerGPU, mostPerGPU), max(1, n.keptPerGPU, n.all.cpus/(2*len(n.gpuModels))))
	o.slack = min(o.slack, max(0, n.slack(o.room)))
	return max(cpus, largest(cpus, gpus*perGPU, func(more int) bool {
		_, _, ok := d.take(n, &o, more, gpus, near)
		return ok
	}))
}

// shareOf spells out a job's part of one node. The CPUs' ids are left out unless wanted or needed.
func (c *Cluster) shareOf(d *demand, at spot, o offer, preferredGPUs uint64, wantIDs bool) (job.NodeAlloc, room, bool) {
	n := &c.nodes[at.node]
	gpus := d.gpusFor(at.units, at.pooled)
	near := n.pickGPUs(d.usableGPUs(n, o.gpus), preferredGPUs, gpus)
	cpus := c.comfortableCPUs(d, n, o, c.cpusFor(d, n, at.units, gpus), gpus, near)
	use, ids, ok := d.take(n, &o, cpus, gpus, near)
	if !ok && near != 0 { // Whole cores or domains near the GPUs can come to more than those elsewhere.
		use, ids, ok = d.take(n, &o, cpus, gpus, 0)
		use.gpus = near
	}
	if !ok {
		return job.NodeAlloc{}, room{}, false
	}
	if ids == nil && wantIDs {
		ids = n.pickCPUs(o.taken, coreRule{}, cpus, near)
	}
	describe := func(ids []int, r room) job.NodeAlloc {
		return job.NodeAlloc{
			Node: n.Name, Tasks: at.units * d.tasksPerUnit, CPUs: ids, GPUs: gpuIDs(r.gpus), Memory: r.memory,
			Idle: idleThreads(n.Hardware.CPUs, ids, d.ThreadsPerCore),
		}
	}
	share := describe(ids, use)
	switch d.Exclusive {
	case job.ExclusiveNode:
		asked := share
		use = room{n.all.cpus, n.all.memory, o.gpus}
		share = describe(n.pickCPUs(nil, coreRule{}, use.cpus, 0), use)
		share.Asked = &asked
	case job.ExclusiveNUMA:
		outside := make([]bool, n.all.cpus)
		for id := range outside {
			outside[id] = true
		}
		for _, id := range ids {
			outside[id] = false
		}
		rule, _ := d.coreRule(n)
		rule.wholeDomains = false
		asked := n.pickCPUs(outside, rule, cpus, near)
		share.Asked = new(describe(asked, room{memory: d.memoryFor(n, cpus, len(asked), gpus), gpus: near}))
	}
	return share, use, !wantIDs || ids != nil
}
