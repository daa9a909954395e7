package sched

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// maxVictimEffort bounds the exact search for the fewest victims, in nodes looked at.
const maxVictimEffort = 20_000

// victimSearch looks for the fewest jobs to preempt for one demand. It changes its window as it stops and spares them.
type victimSearch struct {
	timeline *timeline
	demand   *demand
	window   *window

	// jobs lists those that could be stopped and hold something of use, the largest and then the youngest first.
	jobs     []*job.Job
	bookings map[*job.Job][]*booking
	stopped  map[*job.Job]bool
}

func (t *timeline) newVictimSearch(d *demand, w *window) *victimSearch {
	s := &victimSearch{
		timeline: t,
		demand:   d,
		window:   w,
		bookings: map[*job.Job][]*booking{},
		stopped:  map[*job.Job]bool{},
	}
	isOfUse := t.eligibleSet(d)
	isOfUse[t.clusterNode] = d.clusterUse != nil
	cpus := map[*job.Job]int{}
	for i := range t.running {
		b := &t.running[i]
		if !b.preemptible || !isOfUse[b.node] || w.gone(b) {
			continue
		}
		if s.bookings[b.job] == nil {
			s.jobs = append(s.jobs, b.job)
		}
		s.bookings[b.job] = append(s.bookings[b.job], b)
		cpus[b.job] += b.use.cpus()
	}
	t.effort += 4 * len(s.jobs)
	slices.SortFunc(s.jobs, func(a, b *job.Job) int {
		return cmp.Or(cmp.Compare(cpus[b], cpus[a]), b.Started.Compare(a.Started), cmp.Compare(b.ID, a.ID))
	})
	alreadyGone := w.gone
	w.gone = func(b *booking) bool { return alreadyGone(b) || s.stopped[b.job] }
	return s
}

func (s *victimSearch) stop(jobs ...*job.Job) {
	for _, j := range jobs {
		s.stopped[j] = true
		for _, b := range s.bookings[j] {
			s.window.free.of(b.node).add(b.use)
		}
	}
}

// spare undoes stop.
func (s *victimSearch) spare(jobs ...*job.Job) {
	for _, j := range jobs {
		s.stopped[j] = false
		for _, b := range s.bookings[j] {
			s.window.free.of(b.node).subtract(b.use)
		}
	}
}

func (s *victimSearch) fits() bool { return s.timeline.fits(s.demand, s.window) }

// stopFewest returns the victims, and leaves them stopped in the window. The placement is one that would do if every
// preemptible job were stopped.
func (s *victimSearch) stopFewest(placement []candidate) []*job.Job {
	victims := s.neededVictims(placement)
	if s.demand.usesGPUs() {
		s.putSmallestGPUHoldersFirst()
	}
	tries := maxVictimEffort / len(s.demand.eligible)
	for size := 1; size <= len(victims) && tries > 0; size++ {
		for subset := range arith.Subsets(len(s.jobs), size, tries) {
			tries--
			trial := make([]*job.Job, size)
			for i, index := range subset {
				trial[i] = s.jobs[index]
			}
			s.stop(trial...)
			if s.fits() {
				return trial
			}
			s.spare(trial...)
		}
	}
	s.stop(victims...)
	return victims
}

// putSmallestGPUHoldersFirst orders the jobs so that, among sets of one size, a share is stopped before a whole card's
// job. Jobs without GPUs seldom help, and go last.
func (s *victimSearch) putSmallestGPUHoldersFirst() {
	held := map[*job.Job]int64{}
	for _, j := range s.jobs {
		for _, b := range s.bookings[j] {
			held[j] += roomIn(&s.timeline.nodes[b.node], b.use).gpuParts
		}
	}
	slices.SortStableFunc(s.jobs, func(a, b *job.Job) int {
		return cmp.Or(trueFirst(held[a] > 0, held[b] > 0), cmp.Compare(held[a], held[b]))
	})
}

// neededVictims finds a set of victims of which each is needed, though another set may be smaller. It starts from all
// the jobs in a placement's way, and spares each that it can. It leaves none of them stopped.
func (s *victimSearch) neededVictims(placement []candidate) []*job.Job {
	isUsed := make([]bool, len(s.timeline.nodes))
	isUsed[s.timeline.clusterNode] = true
	for _, at := range placement {
		isUsed[at.node] = true
	}
	victims := filter(s.jobs, func(j *job.Job) bool {
		return slices.ContainsFunc(s.bookings[j], func(b *booking) bool { return isUsed[b.node] })
	})
	s.stop(victims...)
	for i := len(victims) - 1; i >= 0; i-- {
		s.spare(victims[i])
		if s.fits() {
			victims = slices.Delete(victims, i, i+1)
		} else {
			s.stop(victims[i])
		}
	}
	s.spare(victims...)
	return victims
}
