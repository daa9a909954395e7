package sched

import (
	"time"

	"skerry/job"
)

// The bounds on planning ahead, past the reserved starts.
const (
	maxEstimates      = 500
	maxEstimateEffort = 10 * maxEffort
)

// Estimates is the Waits of a pass, with a start for as many jobs as a bounded effort allows.
// Unlike a reserved start, an estimate is no promise: the order can change, and jobs may end early.
func Estimates(now time.Time, s Snapshot) []job.Wait {
	p := newPass(now, s)
	p.run()
	p.planAhead(-1)
	return p.plan.Waits
}

// planAhead goes on after a pass, and holds room for each job in turn up to the one at an index.
// It reports false if its bounds stopped it.
func (p *pass) planAhead(last int) bool {
	p.queue = p.queue[:0]
	for i := range p.entries {
		e := &p.entries[i]
		if w := &p.plan.Waits[e.index]; waitsForRoom(w.Reason) {
			if w.Nodes != nil && e.taken == e.started { // Its first element has a reserved start.
				e.left, e.taken = e.left-1, e.taken+1
			}
			if e.left > 0 {
				p.queue = append(p.queue, p.rank(i, true))
			}
		}
	}
	p.queue.init()
	claimed := map[*job.Job]bool{}
	for _, h := range p.holds {
		claimed[h.job] = claimed[h.job] || h.claim
	}
	for n := 0; len(p.queue) > 0 && (last < 0 || p.plan.Waits[last].Start.IsZero()); n++ {
		if n >= maxEstimates || p.effort > maxEstimateEffort {
			return false
		}
		r := p.queue.pop()
		e := &p.entries[r.entry]
		j := p.snapshot.Pending[e.index]
		var d *demand
		var g *grant
		if !claimed[j] && !p.barred(e) {
			demands, _ := p.demands(j)
			d, g = p.soonest(demands, 0)
		}
		if g != nil {
			p.hold(e, d, g, p.plan.Waits[e.index].Reason)
			p.advance(r.entry)
		} else if e.index == last {
			break
		}
	}
	return true
}
