package sched

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
)

const (
	defaultGrace = 30 * time.Second
	// maxPreemptors bounds the jobs for which one pass stops others.
	maxPreemptors = 64
	// victimEffort bounds the exact search for fewer victims, in nodes looked at.
	victimEffort = 20_000
)

// eviction is what a pass knows of preemption.
type eviction struct {
	possible bool              // Some job can be preempted, or is being.
	leaving  map[job.ID]int    // For each job, how many are being stopped for it.
	owed     map[job.ID]bool   // Jobs for which one that waits again was stopped.
	promised map[job.ID]bool   // Jobs whose hold is made, so that others may have what their victims leave over.
	victims  map[*job.Job]bool // Those chosen in this pass.
	served   int
}

// preemptedFor is the job for which this one was or is being stopped, or 0.
func preemptedFor(j *job.Job) job.ID {
	if j.Cause != nil && j.Cause.Kind == job.ByPreemption {
		return j.Cause.Job
	}
	return 0
}

func (p *pass) findPreemptions() {
	p.possible = slices.ContainsFunc(p.running, func(b booking) bool { return b.preemptible })
	for _, j := range p.snapshot.Running {
		if id := preemptedFor(j); id != 0 && j.State == job.Completing && p.snapshot.pending(id) >= 0 {
			if p.leaving == nil {
				p.leaving = map[job.ID]int{}
			}
			p.leaving[id]++
			p.possible = true
		}
	}
	if p.possible {
		p.promised = map[job.ID]bool{}
		p.victims = map[*job.Job]bool{}
	}
}

// vacated is the view of a job that starts once some victims, and the jobs already on their way out, have gone.
func (p *pass) vacated(d *demand, victim func(*booking) bool) *view {
	v := &view{from: soon, gone: func(b *booking) bool {
		if b.end > soon {
			return b.preemptible && (p.victims[b.job] || victim(b))
		}
		other := preemptedFor(b.job)
		return p.leaving[other] == 0 || other == d.job.ID || p.promised[other]
	}}
	v.to, _ = p.window(d, 0, after(cmp.Or(p.policy.PreemptGrace, defaultGrace), d.limit))
	v.base = p.without(v.gone)
	return v
}

// preempt finds room that preemption frees, and the fewest jobs to stop for it.
func (p *pass) preempt(d *demand, mayStop bool) (*grant, []*job.Job) {
	v := p.vacated(d, func(*booking) bool { return false })
	if spots := p.place(d, v); spots != nil || !mayStop {
		return p.grant(d, v, spots, p.detailed()), nil
	}
	all := p.vacated(d, func(*booking) bool { return true })
	jobsOn := make([]int, len(p.nodes))
	for i := range p.running {
		jobsOn[p.running[i].node] += flag(p.running[i].preemptible && !v.gone(&p.running[i]))
	}
	all.cost = func(n int) int { return jobsOn[n] }
	spots := p.place(d, all)
	if spots == nil {
		return nil, nil
	}
	search := newVictimSearch(p.timeline, d, v)
	victims := search.fewest(spots)
	return p.grant(d, v, p.place(d, v), p.detailed()), victims
}

// victimSearch changes a view by stopping and sparing jobs.
type victimSearch struct {
	*timeline
	demand  *demand
	view    *view
	jobs    []*job.Job // Those that could be stopped, the largest and then the youngest first.
	shares  map[*job.Job][]*booking
	stopped map[*job.Job]bool
}

func newVictimSearch(t *timeline, d *demand, v *view) *victimSearch {
	s := &victimSearch{timeline: t, demand: d, view: v, shares: map[*job.Job][]*booking{}, stopped: map[*job.Job]bool{}}
	eligible := t.eligibleMarks(d)
	cpus := map[*job.Job]int{}
	for i := range t.running {
		if b := &t.running[i]; b.preemptible && eligible[b.node] && !v.gone(b) {
			if s.shares[b.job] == nil {
				s.jobs = append(s.jobs, b.job)
			}
			s.shares[b.job] = append(s.shares[b.job], b)
			cpus[b.job] += b.use.cpus
		}
	}
	t.effort += 4 * len(s.jobs)
	slices.SortFunc(s.jobs, func(a, b *job.Job) int {
		return cmp.Or(cpus[b]-cpus[a], b.Started.Compare(a.Started), cmp.Compare(b.ID, a.ID))
	})
	gone := v.gone
	v.gone = func(b *booking) bool { return gone(b) || s.stopped[b.job] }
	return s
}

func (s *victimSearch) set(stopped bool, jobs ...*job.Job) {
	for _, j := range jobs {
		s.stopped[j] = stopped
		for _, b := range s.shares[j] {
			if r := &s.view.base[b.node]; stopped {
				*r = r.plus(b.use)
			} else {
				*r = r.minus(b.use)
			}
		}
	}
}

func (s *victimSearch) fits() bool { return s.place(s.demand, s.view) != nil }

// fewest starts from the jobs on a placement's nodes, spares each that it can, and then
// looks for a smaller set anywhere. It leaves the view with its answer stopped.
func (s *victimSearch) fewest(placement []spot) (victims []*job.Job) {
	used := make([]bool, len(s.nodes))
	for _, at := range placement {
		used[at.node] = true
	}
	for _, j := range s.jobs {
		if slices.ContainsFunc(s.shares[j], func(b *booking) bool { return used[b.node] }) {
			victims = append(victims, j)
		}
	}
	s.set(true, victims...)
	for i, j := range slices.Backward(victims) {
		s.set(false, j)
		if s.fits() {
			victims = slices.Delete(victims, i, i+1)
		} else {
			s.set(true, j)
		}
	}
	s.set(false, victims...)
	tries := victimEffort / len(s.demand.eligible)
	for size := 1; size <= len(victims) && tries > 0; size++ {
		for set := range subsets(len(s.jobs), size, tries) {
			tries--
			trial := make([]*job.Job, size)
			for i, at := range set {
				trial[i] = s.jobs[at]
			}
			s.set(true, trial...)
			if s.fits() {
				return trial
			}
			s.set(false, trial...)
		}
	}
	s.set(true, victims...)
	return victims
}
