package sched

// Preemption takes several passes. The first stops the victims and plans the job's start for when they have gone.
// Later ones learn of that from the victims' causes: they stop no more jobs for it, and give what the victims leave to
// no other job.

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
)

const (
	defaultPreemptGrace = 30 * time.Second
	// maxPreemptors bounds the jobs for which one pass stops others.
	maxPreemptors = 64
)

// preemptions is what a pass knows of preemption. Its maps are by the id of the job that others make way for.
type preemptions struct {
	// possible says that some job can be preempted, or is being.
	possible bool
	// stopping counts the victims of earlier passes that are still ending.
	stopping map[job.ID]int
	// requeued marks the jobs with a victim that has ended and waits again.
	requeued map[job.ID]bool
	// vacated names the nodes that the victims of both kinds leave.
	vacated map[job.ID][]string
	// planned marks the jobs that have their planned start, so that others may have what their victims leave over.
	planned map[job.ID]bool

	victims    map[*job.Job]bool // These were chosen in this pass.
	preemptors int               // It counts the jobs that they were chosen for.
}

// preemptedFor is the job for which this one was or is being stopped, or 0.
func preemptedFor(j *job.Job) job.ID {
	if j.Cause != nil && j.Cause.Kind == job.ByPreemption {
		return j.Cause.Job
	}
	return 0
}

func (c *Cluster) preemptGrace() time.Duration {
	return cmp.Or(c.policy.PreemptGrace, defaultPreemptGrace)
}

func (p *pass) findPreemptionsUnderWay() {
	known := &p.preemptions
	for _, j := range p.snapshot.Running {
		id := preemptedFor(j)
		if id == 0 || j.State != job.Completing || findJob(p.snapshot.Pending, id) < 0 {
			continue
		}
		if known.stopping == nil {
			known.stopping = map[job.ID]int{}
		}
		known.stopping[id]++
		known.noteVacated(j)
	}
	somePreemptible := slices.ContainsFunc(p.running, func(b booking) bool { return b.preemptible })
	known.possible = somePreemptible || len(known.stopping) > 0
	if known.possible {
		known.planned = map[job.ID]bool{}
		known.victims = map[*job.Job]bool{}
	}
}

// noteRequeued looks whether a waiting job was another's victim.
func (known *preemptions) noteRequeued(waiting *job.Job) {
	id := preemptedFor(waiting)
	if id == 0 {
		return
	}
	if known.requeued == nil {
		known.requeued = map[job.ID]bool{}
	}
	known.requeued[id] = true
	known.noteVacated(waiting)
}

func (known *preemptions) noteVacated(victim *job.Job) {
	if known.vacated == nil {
		known.vacated = map[job.ID][]string{}
	}
	heir := preemptedFor(victim)
	known.vacated[heir] = append(known.vacated[heir], victim.Cause.Vacated)
}

// preferVacatedNodes has a job that others were stopped for take their nodes. It is first in the queue only for that,
// so it must not take room that an earlier job would have had.
func (p *pass) preferVacatedNodes(q *queuedJob, demands []*demand) {
	if !p.preemptions.hasVictims(q) {
		return
	}
	isVacated := p.nodeSet(p.preemptions.vacated[q.job.ID])
	for _, d := range demands {
		d.cost = func(node int) int {
			if isVacated[node] {
				return 0
			}
			return 1
		}
	}
}

// awaitsVictims reports whether the jobs that were stopped for a job's next element are still ending.
func (known *preemptions) awaitsVictims(q *queuedJob) bool {
	return q.elementsServed < known.stopping[q.job.ID]
}

// hasVictims reports whether an earlier pass stopped others for a job's next element.
func (known *preemptions) hasVictims(q *queuedJob) bool {
	if len(known.stopping)+len(known.requeued) == 0 {
		return false
	}
	// A requeued victim of an array does not tell whether the element that it made way for has started.
	return known.awaitsVictims(q) || known.requeued[q.job.ID] && !q.job.Array.Shared()
}

// tryToPreempt plans a job's start on what preemption frees, and reports whether that is enough.
func (p *pass) tryToPreempt(q *queuedJob, d *demand) bool {
	known := &p.preemptions
	if !known.possible || d.partition.Preemptible {
		return false
	}
	mayStopMore := !known.awaitsVictims(q) && known.preemptors < maxPreemptors
	g, victims := p.findVictims(d, mayStopMore)
	if g == nil || p.quotaOf(q).refuses(d.partition, d.limit, &g.amount, d.limit) != "" {
		return false
	}
	for _, victim := range victims {
		known.victims[victim] = true
		p.plan.Preempt = append(p.plan.Preempt, Preemption{Victim: victim.Run(), For: q.job.ID})
	}
	if len(victims) > 0 {
		known.preemptors++
	}
	known.planned[q.job.ID] = true
	p.planStart(q, d, g, Resources)
	return true
}

// findVictims returns what a job gets once the fewest others are stopped, and those others. They may be none, if enough
// jobs are ending already. The grant is nil if preemption does not help.
func (p *pass) findVictims(d *demand, mayStopMore bool) (*grant, []*job.Job) {
	w := p.afterPreemption(d, false)
	if placement := p.place(d, w); placement != nil || !mayStopMore {
		return p.grantOf(d, w, placement, p.recordsPlacements()), nil
	}
	allStopped := p.afterPreemption(d, true)
	victimsOn := make([]int, len(p.nodes))
	for i := range p.running {
		if b := &p.running[i]; b.preemptible && !w.gone(b) {
			victimsOn[b.node]++
		}
	}
	allStopped.cost = func(node int) int { return victimsOn[node] }
	placement := p.place(d, allStopped)
	if placement == nil {
		return nil, nil
	}
	victims := p.newVictimSearch(d, w).stopFewest(placement)
	return p.placeAndGrant(d, w, p.recordsPlacements()), victims
}

// afterPreemption is the window of a job that starts once the jobs that are ending, and this pass's victims, have gone.
// With stopAll, every preemptible job is gone too.
func (p *pass) afterPreemption(d *demand, stopAll bool) *window {
	known := &p.preemptions
	w := &window{from: soon, cost: d.cost}
	w.to, _ = p.runsUntil(d, 0, after(p.preemptGrace(), d.limit))
	p.assumeGone(w, func(b *booking) bool {
		if b.end > soon {
			return b.preemptible && (stopAll || known.victims[b.job])
		}
		// What a victim leaves belongs to the job that it was stopped for, until that one has had its pick.
		heir := preemptedFor(b.job)
		return known.stopping[heir] == 0 || heir == d.job.ID || known.planned[heir]
	})
	return w
}
