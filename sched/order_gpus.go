package sched

// A share can start on a card that is in use, and a job for a whole card cannot. So even a thin stream of shares that
// are ahead in the order would keep such a job from every card. This file moves it ahead of them.

import "skerry/job"

// findJobsBehindShares sets user.behindShares, for those who hold no whole GPU while some job waits for a share.
func (p *pass) findJobsBehindShares() {
	if p.total.GPUs == 0 || !p.policy.Order.usesFairShare() || !p.someJobWaitsForShare() {
		return
	}
	holdsWholeGPU := map[uint32]bool{}
	for i := range p.running {
		if b := &p.running[i]; b.job.State.Active() && p.nodes[b.node].wholeGPUs(b.use) > 0 {
			holdsWholeGPU[b.job.User.UID] = true
		}
	}
	for at := range p.queue.all() {
		q := &p.jobs[at.job]
		u := p.ownerOf(q)
		if q.need.GPUs == 0 || holdsWholeGPU[q.job.User.UID] {
			continue
		}
		if u.behindShares == nil || q.overrides.before(u.behindShares.overrides) {
			u.behindShares = q
		}
	}
}

func (p *pass) someJobWaitsForShare() bool {
	for at := range p.queue.all() {
		if p.jobs[at.job].need.Others.Of(job.GPUMemory) > 0 {
			return true
		}
	}
	return false
}

// promoteAheadOfShares treats the owner as one with nothing running. If nothing of the owner's has started or ended for
// a while, as when newcomers keep sending shares, the job is overdue.
func (p *pass) promoteAheadOfShares(at position, q *queuedJob) position {
	u := p.ownerOf(q)
	waited := timeWaited(p.now, q.job)
	stoodStill := min(waited, p.now.Sub(u.lastStart), p.now.Sub(u.lastEnd))
	switch {
	case stoodStill >= sweepStalledAfter || waited >= overdueAfter && !u.hasSweep:
		at.tier = tierOverdue
		at.cost = overdueCostScale / waited.Seconds()
	case at.tier == tierOrdinary:
		at.tier = tierNewcomer
	}
	return at
}
