package sched

import "skerry/job"

// offer is what one node can give one job for the whole of a window.
type offer struct {
	free vector
	// wholeGPUs counts the cards that are entirely free and that the job accepts.
	wholeGPUs int
	// maxCPUs is how many CPUs the job may take without breaking into those that are kept for idle GPUs.
	// A job that takes such a GPU gets its kept CPUs on top of this.
	maxCPUs int
	// takenCPUs is indexed by CPU id. It is filled in only where a count of CPUs is not enough.
	takenCPUs []bool
}

// offerOf works out a node's offer, and reports false if the job cannot use the node at all. With wantCPUIDs it fills
// in takenCPUs in any case. The offer lasts until the next call.
func (t *timeline) offerOf(d *demand, node int, w *window, wantCPUIDs bool) (o offer, ok bool) {
	n := &t.nodes[node]
	r, cuts := t.reservationOn(d, n, w)
	if n.Unavailable != "" && !w.assumeInService || r != nil && !cuts {
		return offer{}, false
	}
	if cuts {
		w = w.until(r, t.now)
	}
	if w.free == nil {
		o = offer{free: t.bufferFor(n), maxCPUs: many}
		copy(o.free, n.full)
	} else if !t.offerBesideBookings(d, node, w, wantCPUIDs, &o) {
		return offer{}, false
	}
	if !w.assumeInService {
		d.dropUnavailableGPUs(n, o.free)
	}
	if n.HeldMemory > 0 && !w.assumeInService && !w.ignoreHeldMemory {
		n.dropHeldMemory(o.free)
	}
	if d.maxGPUGrade != nil {
		d.dropGPUsAboveGrade(n, o.free)
	}
	if d.keepsCPUsForGPUs {
		o.maxCPUs = min(o.maxCPUs, n.unkeptCPUs(o.free))
	}
	if d.wantsWholeGPUs() {
		o.wholeGPUs = d.usableGPUs(n, o.free)
	}
	return o, d.hasPerNodeResources(n, o.free)
}

// offerBesideBookings begins an offer with what other jobs leave, and reports false if they keep the job off the node.
func (t *timeline) offerBesideBookings(d *demand, node int, w *window, wantCPUIDs bool, o *offer) bool {
	n := &t.nodes[node]
	o.free, o.maxCPUs = t.freeThroughout(d, node, w)
	isEmpty := o.free.cpus() >= n.full.cpus() && o.free.memory() >= n.full.memory()
	if o.free.cpus() <= 0 || d.Exclusive == job.ExclusiveNode && !isEmpty {
		return false
	}
	onNode := &t.bookings[node]
	idsMatter := wantCPUIDs || onNode.plannedCPUIDs || d.coreRuleOn(n).needsCPUIDs()
	ownersMatter := onNode.exclusiveUser || d.Exclusive == job.ExclusiveUser
	if idsMatter || ownersMatter {
		return t.inspectBookings(d, node, w, o)
	}
	return true
}

// inspectBookings goes through a node's bookings one by one, and notes in the offer the CPUs that they name.
// It reports false if --exclusive=user keeps the job off the node.
func (t *timeline) inspectBookings(d *demand, node int, w *window, o *offer) bool {
	untaken := t.nodes[node].full.cpus()
	o.takenCPUs = make([]bool, untaken)
	t.effort += untaken / 4
	allowed := true
	inspect := func(b *booking) {
		for _, id := range b.cpuIDs {
			if !o.takenCPUs[id] {
				o.takenCPUs[id] = true
				untaken--
			}
		}
		eitherExcludes := d.Exclusive == job.ExclusiveUser || b.job.Request.Shape().Exclusive == job.ExclusiveUser
		if eitherExcludes && b.job.User.UID != d.job.User.UID {
			allowed = false
		}
	}
	for b := range t.runningOn(node) {
		if w.gone == nil || !w.gone(b) {
			inspect(b)
		}
	}
	for _, b := range t.bookings[node].planned {
		if b.obstructs(d, w) {
			inspect(b)
		}
	}
	o.free[job.CPUPool] = min(o.free[job.CPUPool], int64(untaken))
	return allowed
}

// hasPerNodeResources reports whether a vector has the counted devices, and the share of a GPU, that the job needs on
// each of its nodes.
func (d *demand) hasPerNodeResources(n *node, free vector) bool {
	for _, q := range d.perNode {
		if d.mostOf(q.Resource, n, free) < q.Amount {
			return false
		}
	}
	return true
}

// mostOf is how much a vector can give the job of a resource that its shape lists. That comes from one pool.
func (d *demand) mostOf(r job.Resource, n *node, free vector) int64 {
	if r == job.GPUMemory {
		return d.largestGPUShare(n, free)
	}
	pool := job.FindPool(n.pools, r)
	if pool < 0 {
		return 0
	}
	return max(0, free[pool])
}

// usableAmount counts what a vector has for jobs that ask for the same kinds of things as this one.
func (d *demand) usableAmount(n *node, free vector) job.Amount {
	amount := job.Amount{CPUs: max(0, free.cpus()), GPUs: d.usableGPUs(n, free), Memory: max(0, free.memory())}
	for _, q := range d.perNode {
		amount.Others = append(amount.Others, job.Quantity{Resource: q.Resource, Amount: d.mostOf(q.Resource, n, free)})
	}
	return amount
}
