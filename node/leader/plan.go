package leader

// This file decides when a pass of the scheduler runs, and proposes its plan.

import (
	"cmp"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/state"
	"skerry/sched"
)

// longQueue is how many waiting jobs make a pass take tens of milliseconds.
const longQueue = 10_000

// planner runs one pass at a time. The next begins when the last one's plan has been applied.
type planner struct {
	// cluster caches [Core.cluster], and is nil when the nodes have changed.
	cluster *sched.Cluster
	// stale says that something has changed since the last pass began.
	stale bool
	// wakeAt is when time alone could change the last plan, or zero.
	wakeAt time.Time
	// busy lasts from the start of a pass until its plan is applied, and edits is the state's count at that start.
	busy  bool
	edits uint64
	// began is when the latest pass did.
	began time.Time
	// diskFull keeps every job waiting, since a long queue would use up the space that is kept for cancels.
	diskFull bool

	// waits is what the last pass said of each waiting job.
	waits waits
	// heldMemoryInWay is the last plan's.
	heldMemoryInWay map[string]bool
	// afterCurrent and afterNext are the callbacks that wait for the pass under way, and for the one after it.
	afterCurrent []func(time.Time)
	afterNext    []func(time.Time)
}

// waits is a pass's reasons and estimates, with the waiting jobs that they belong to, in the order of their ids.
type waits struct {
	jobs  []*job.Job
	waits sched.Waits
}

// of is empty for a job that the pass did not see.
func (w waits) of(id job.ID) job.Wait {
	i, found := slices.BinarySearchFunc(w.jobs, id, func(j *job.Job, id job.ID) int { return cmp.Compare(j.ID, id) })
	if !found {
		return job.Wait{}
	}
	return w.waits.At(i)
}

// reader returns [waits.of] for ids that never fall, which spares a walk through the whole queue its searches.
func (w waits) reader() func(job.ID) job.Wait {
	i := 0
	return func(id job.ID) job.Wait {
		for i < len(w.jobs) && w.jobs[i].ID < id {
			i++
		}
		if i == len(w.jobs) || w.jobs[i].ID != id {
			return job.Wait{}
		}
		return w.waits.At(i)
	}
}

func (p *planner) jobsChanged() { p.stale = true }

func (p *planner) nodesChanged() {
	p.stale = true
	p.cluster = nil
}

// afterPass calls then once a pass has seen every change so far, so that each waiting job has its reason.
func (p *planner) afterPass(now time.Time, then func(time.Time)) {
	switch {
	case p.stale:
		p.afterNext = append(p.afterNext, then)
	case p.busy:
		p.afterCurrent = append(p.afterCurrent, then)
	default:
		then(now)
	}
}

// afterQuickPass is afterPass, unless the queue is so long that the caller would notice the wait, which is for up to
// two passes and a rest. The newest jobs then lack their reasons.
func (p *planner) afterQuickPass(now time.Time, then func(time.Time)) {
	if len(p.waits.jobs) > longQueue {
		then(now)
		return
	}
	p.afterPass(now, then)
}

func (p *planner) endPass(now time.Time) {
	callbacks := p.afterCurrent
	p.busy = false
	p.afterCurrent = nil
	for _, then := range callbacks {
		then(now)
	}
}

// passDue reports whether BeginPass would begin one.
func (c *Core) passDue(now time.Time) bool {
	p := &c.planner
	timeIsUp := !p.wakeAt.IsZero() && !now.Before(p.wakeAt)
	return c.began && !p.busy && (p.stale || timeIsUp)
}

// BeginPass returns the input of a pass, if one is due. The caller then runs sched.Pass, which needs no lock, and
// calls FinishPass.
func (c *Core) BeginPass(now time.Time) (snapshot sched.Snapshot, due bool) {
	if !c.passDue(now) {
		return sched.Snapshot{}, false
	}
	c.advanceReboots(now) // A node that has just come free is rebooted before this pass can fill it again.
	p := &c.planner
	p.stale = false
	p.busy = true
	p.began = now
	p.edits = c.state.Edits
	p.afterCurrent = p.afterNext
	p.afterNext = nil
	return c.snapshot(), true
}

// FinishPass proposes what a pass decided.
func (c *Core) FinishPass(now time.Time, snapshot sched.Snapshot, plan sched.Plan) {
	p := &c.planner
	p.waits = waits{snapshot.Pending, plan.Waits}
	p.wakeAt = plan.Wake
	countPass(&c.counters, now.Sub(p.began), len(snapshot.Pending))
	p.heldMemoryInWay = plan.HeldMemoryInWay
	if len(plan.Starts) == 0 && len(plan.Preempt) == 0 {
		p.endPass(now)
		return
	}
	// If an exclusive decision goes first and bears on the plan, it raises the state's Edits, and Apply drops the plan.
	c.inTurn(now, always(shared), func(now time.Time) {
		planned := &state.Plan{Edits: p.edits, Starts: plan.Starts, Preempt: plan.Preempt}
		c.propose(now, state.Entry{Planned: planned}, func(now time.Time, _ *state.Effects) {
			p.jobsChanged() // A plan that was dropped has no effects, and needs a new pass most of all.
			p.endPass(now)
		})
	})
}

// snapshot is what the scheduler decides on. It never changes, so it may be used without the lock.
func (c *Core) snapshot() sched.Snapshot {
	return sched.Snapshot{
		Cluster: c.cluster(),
		Running: c.state.Booked(),
		Pending: c.state.Pending(),
		Ledger:  c.state.Ledger,
	}
}

// cluster is like the state's Cluster, but also knows which nodes cannot take work just now.
func (c *Core) cluster() *sched.Cluster {
	if c.planner.cluster != nil {
		return c.planner.cluster
	}
	all := c.state.Nodes()
	paused := c.whyPaused(all)
	nodes := make([]sched.Node, len(all))
	for i, n := range all {
		nodes[i] = n.ForScheduler()
		nodes[i].Unavailable = cmp.Or(nodes[i].Unavailable, c.sessions[n.Name].unavailable(), paused)
		nodes[i].GPUStates = c.sessions[n.Name].gpuStates(n)
		nodes[i].HeldMemory = c.sessions[n.Name].heldMemory().Bytes
	}
	c.planner.cluster = sched.NewCluster(nodes, c.state.Policy(), c.state.Reservations)
	return c.planner.cluster
}

// whyPaused says why no node at all may take work, or nothing.
func (c *Core) whyPaused(nodes []*state.Node) string {
	for _, n := range nodes {
		// A node that has not reported since a recovery may be running jobs that the state has as waiting.
		if n.Epoch < c.state.Epoch && n.Lost == nil && n.Down == nil {
			return "waiting for every node to report after the recovery"
		}
	}
	if c.planner.diskFull {
		return "the voters' disks are full; see `skerry status`"
	}
	return ""
}

func (c *Core) watchDiskSpace(now time.Time) {
	full := c.driver.CheckDiskSpace() != nil
	if full == c.planner.diskFull {
		return
	}
	c.planner.diskFull = full
	c.planner.nodesChanged()
	c.polls.retryAll(now) // New steps wait for space too.
}
