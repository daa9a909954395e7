package leader

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/state"
	"skerry/sched"
)

// planner runs one pass at a time: the next begins when the last one's starts are committed.
type planner struct {
	cluster *sched.Cluster // Nil when nodes have changed.
	stale   bool           // Something has changed since the last pass began.
	busy    bool
	edits   uint64
	wake    time.Time
	// lowOnRoom keeps every job waiting, since a long queue would use up the room that is kept for cancels.
	lowOnRoom bool

	waits waits
	// Listings wait for a pass that began after they were asked for, so that every job has its reason.
	next, current []func(time.Time)
}

// waits is a pass's word on each waiting job.
type waits struct {
	jobs  []*job.Job
	waits []job.Wait
}

func (w waits) of(id job.ID) job.Wait {
	if i, found := slices.BinarySearchFunc(w.jobs, id, func(j *job.Job, id job.ID) int { return cmp.Compare(j.ID, id) }); found {
		return w.waits[i]
	}
	return job.Wait{}
}

func (p *planner) touch(nodesToo bool) {
	p.stale = true
	if nodesToo {
		p.cluster = nil
	}
}

// afterPass calls then once the reasons for waiting are up to date.
func (p *planner) afterPass(now time.Time, then func(time.Time)) {
	switch {
	case p.stale:
		p.next = append(p.next, then)
	case p.busy:
		p.current = append(p.current, then)
	default:
		then(now)
	}
}

// cluster is the scheduler's view, with the nodes that cannot take work just now.
func (l *Core) cluster() *sched.Cluster {
	if l.planner.cluster != nil {
		return l.planner.cluster
	}
	all := l.state.Nodes()
	// A node that has not reported since a recovery may be running jobs that the state has as waiting.
	recovering := slices.ContainsFunc(all, func(n *state.Node) bool { return n.Epoch < l.state.Epoch && n.Lost == nil && n.Down == nil })
	nodes := make([]sched.Node, len(all))
	for i, n := range all {
		nodes[i] = n.ForScheduler()
		nodes[i].Unavailable = cmp.Or(nodes[i].Unavailable, l.links[n.Name].unavailable())
		if recovering {
			nodes[i].Unavailable = cmp.Or(nodes[i].Unavailable, "waiting for every node to report after the recovery")
		}
		if l.planner.lowOnRoom {
			nodes[i].Unavailable = cmp.Or(nodes[i].Unavailable, "the voters' disks are full; see `skerry status`")
		}
	}
	l.planner.cluster = sched.NewCluster(nodes, l.state.Policy(), l.state.Reservations)
	return l.planner.cluster
}

func (l *Core) watchRoom(now time.Time) {
	if low := l.world.LowOnRoom() != nil; low != l.planner.lowOnRoom {
		l.planner.lowOnRoom = low
		l.planner.touch(true)
		for _, id := range slices.Sorted(maps.Keys(l.waiting)) {
			l.wake(now, id)
		}
	}
}

// passDue reports whether NextPass would begin one.
func (l *Core) passDue(now time.Time) bool {
	p := &l.planner
	return l.began && !p.busy && (p.stale || !p.wake.IsZero() && !now.Before(p.wake))
}

// NextPass begins a pass, if one is due. The caller runs sched.Pass, which needs no lock, and calls Passed.
func (l *Core) NextPass(now time.Time) (sched.Snapshot, bool) {
	if !l.passDue(now) {
		return sched.Snapshot{}, false
	}
	p := &l.planner
	p.stale = false
	p.busy = true
	p.edits = l.state.Edits
	p.current = p.next
	p.next = nil
	return l.snapshot(), true
}

// Passed commits what a pass decided.
func (l *Core) Passed(now time.Time, snapshot sched.Snapshot, plan sched.Plan) {
	p := &l.planner
	p.waits = waits{snapshot.Pending, plan.Waits}
	p.wake = plan.Wake
	done := func(now time.Time, _ *state.Effects) {
		listings := p.current
		p.busy = false
		p.current = nil
		for _, list := range listings {
			list(now)
		}
	}
	if len(plan.Starts)+len(plan.Preempt) == 0 {
		done(now, nil)
		return
	}
	// An exclusive decision that goes first voids the plan, if it bears on it.
	l.inTurn(now, always(shared), func(now time.Time) {
		planned := &state.Plan{Edits: p.edits, Starts: plan.Starts, Preempt: plan.Preempt}
		l.commit(now, state.Entry{Planned: planned}, func(now time.Time, _ *state.Effects) {
			p.stale = true // Also when the state has moved on and refused the plan.
			done(now, nil)
		})
	})
}
