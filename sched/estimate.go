package sched

import (
	"time"

	"skerry/job"
)

// The bounds on planning ahead, past the planned starts of a pass.
const (
	maxEstimates      = 500
	maxEstimateEffort = 10 * maxEffort
)

// Estimates is the Waits of a pass, with a start for as many jobs as a bounded effort allows.
// Unlike a planned start, an estimate is no promise: the order can change, and jobs may end early.
func Estimates(now time.Time, s Snapshot) Waits {
	p := newPass(now, s)
	p.run()
	p.planAhead(-1)
	p.releaseBuffers()
	return p.plan.Waits
}

// planAhead goes on after a pass, and plans a start for each job in turn. It stops after the job at an index of the
// snapshot's Pending, unless that is -1. It reports false if its bounds stopped it first.
func (p *pass) planAhead(last int) bool {
	p.requeueUnplanned()
	hasClaim := map[*job.Job]bool{}
	for _, b := range p.planned {
		if b.isClaim {
			hasClaim[b.job] = true
		}
	}
	for estimates := 0; p.queue.length > 0; estimates++ {
		if last >= 0 && !p.plan.Waits.At(last).Start.IsZero() {
			break
		}
		if estimates >= maxEstimates || p.effort > maxEstimateEffort {
			return false
		}
		index := p.popNext()
		q := &p.jobs[index]
		if !hasClaim[q.job] && p.estimate(q) {
			p.queueNextElement(index)
		} else if q.pendingIndex == last {
			break
		}
	}
	return true
}

// requeueUnplanned fills the queue anew, with the jobs and elements that wait for their turn and have no planned start.
func (p *pass) requeueUnplanned() {
	p.queue.reset(len(p.queue.lanes))
	for i := range p.jobs {
		q := &p.jobs[i]
		wait := p.plan.Waits.At(q.pendingIndex)
		if !waitsForItsTurn(wait.Reason) {
			continue
		}
		// The pass counts an element as served if it preempts, but not if it only gets a planned start.
		if wait.Nodes != nil && q.elementsServed == q.elementsStarted {
			q.elementsLeft--
			q.elementsServed++
		}
		if q.elementsLeft > 0 {
			p.queue.add(p.laneOf(q), p.promotedPositionOf(i))
		}
	}
	p.queue.sort()
}

// estimate plans a start for a job's next element, and reports whether it could.
func (p *pass) estimate(q *queuedJob) bool {
	if p.isAtLimit(q) {
		return false
	}
	demands, _ := p.demandsOf(p.now, q.job)
	if len(demands) > 0 && p.mustLeaveRoom(q.job, demands[0]) {
		return false
	}
	d, g := p.earliestOfAll(demands)
	if g == nil {
		return false
	}
	p.planStart(q, d, g, p.plan.Waits.reason(q.pendingIndex))
	return true
}
