package sched

import (
	"time"

	"skerry/job"
)

// The bounds on one pass.
const (
	// maxStarts keeps a plan small enough to commit at once. A pass that reaches it asks for another.
	maxStarts = 512
	// maxPlannedStarts counts planned starts and claims, apart from those of preemption.
	maxPlannedStarts = 16
	// maxEffort bounds timeline.effort. The jobs that a pass does not reach wait for Priority.
	maxEffort = 200_000
)

// pass is one run of the scheduler. The overview in doc.go lists its phases.
type pass struct {
	*timeline
	snapshot Snapshot
	plan     Plan

	// jobs has the waiting jobs that nothing of their own keeps from starting, in the order of their ids.
	jobs []queuedJob
	// The jobs point into needs, so none of its elements is ever overwritten during a pass.
	needs   []needs
	queue   queue
	classes []backfillClass
	// classIndex has the indexes of the classes, by their keys.
	classIndex map[string]int

	users       []user
	userIndex   map[uint32]int // It maps a UID to an index into users.
	totalUsage  float64
	members     []member
	memberIndex map[memberKey]int
	accountUses map[*Account]*accountUse
	// runningElements counts, by array, the elements that run or that have got resources in this pass.
	runningElements map[job.ID]int

	preemptions   preemptions
	backfilling   bool // Some backfill class has got its planned start.
	plannedStarts int
	roomsTried    int
	turns         int

	// failures has, by equivalenceKey, the jobs that did not fit.
	failures  map[string]failure
	keyBuffer key
	// withoutPrefilter gives every job its turn. Tests compare the results with and without it.
	withoutPrefilter bool

	// stopAt is the index in the snapshot's Pending of a job before whose turn the pass stops, or -1.
	stopAt int
	// placements, if it is not nil, gets where each job starts or is planned to, by its index in Pending.
	placements map[int]Start
}

// Pass decides which jobs start now, which are preempted, and why the others wait.
func Pass(now time.Time, s Snapshot) Plan {
	if len(s.Pending) == 0 {
		spareBuffers.Store(nil)
		return Plan{}
	}
	p := newPass(now, s)
	p.run()
	p.releaseBuffers()
	return p.plan
}

// newPass does everything that comes before the first job's turn.
func newPass(now time.Time, s Snapshot) *pass {
	p := &pass{
		timeline:        &timeline{Cluster: s.Cluster, now: now},
		snapshot:        s,
		plan:            Plan{Waits: newWaits(len(s.Pending))},
		classIndex:      map[string]int{},
		userIndex:       map[uint32]int{},
		memberIndex:     map[memberKey]int{},
		accountUses:     map[*Account]*accountUse{},
		runningElements: map[job.ID]int{},
		stopAt:          -1,
	}
	p.takeBuffers()
	p.bookRunning(s.Running)
	for i := range p.reservations {
		p.wakeIn(p.reservations[i].Start.Sub(now))
		p.wakeIn(timeUntilEnd(&p.reservations[i], now))
	}
	p.findPreemptionsUnderWay()
	p.collectJobs()
	p.countUsageOfAccounts()
	p.countRunningJobs()
	p.findJobsAtAccountLimits()
	p.fillQueue()
	return p
}

// wakeIn asks for another pass after some time, unless one is due sooner.
func (p *pass) wakeIn(wait time.Duration) {
	if wait <= 0 || wait == never {
		return
	}
	if p.plan.Wake.IsZero() || wait < p.plan.Wake.Sub(p.now) {
		p.plan.Wake = p.now.Add(wait)
	}
}

// run gives the jobs their turns, until the queue is empty or a bound is reached.
func (p *pass) run() {
	defer p.noteLicenceWaits()
	skipped := 0 // It counts the jobs that were ruled out one by one since the queue was last pruned.
	for p.queue.length > 0 {
		if p.backfilling && !p.policy.Order.backfills() {
			return
		}
		if len(p.plan.Starts) >= maxStarts || p.effort > maxEffort {
			if len(p.plan.Starts)+len(p.plan.Preempt) > 0 { // Otherwise the next pass would only do the same.
				p.plan.Wake = p.now
			}
			return
		}
		index := p.popNext()
		q := &p.jobs[index]
		if q.pendingIndex == p.stopAt {
			return
		}
		isRuledOut := p.isRuledOut(q)
		if !isRuledOut && p.takeTurn(q) {
			p.queueNextElement(index)
			continue
		}
		if p.moveToLowerPartition(q) {
			p.queue.push(p.laneOf(q), p.promotedPositionOf(index))
		}
		if isRuledOut {
			skipped++
		}
		if p.isWorthPruning(skipped) {
			p.prune()
			skipped = 0
		}
	}
}

// queueNextElement notes that a job has got resources, now or for later. If it is an array with more elements,
// it goes back into the queue.
func (p *pass) queueNextElement(index int) {
	q := &p.jobs[index]
	if array := q.job.Array; array != nil {
		p.runningElements[array.ID]++
	}
	q.elementsLeft--
	q.elementsServed++
	if q.elementsLeft > 0 {
		p.queue.push(p.laneOf(q), p.positionOf(index))
	}
}

// setReason says why a job waits. It leaves alone an array whose first waiting element has a planned start.
func (p *pass) setReason(q *queuedJob, reason job.Reason) {
	if !p.plan.Waits.hasPlannedStart(q.pendingIndex) {
		p.plan.Waits.setReason(q.pendingIndex, reason)
	}
}

// recordsPlacements reports whether someone will read where jobs are planned, which then needs their CPUs' ids.
func (p *pass) recordsPlacements() bool { return p.placements != nil }

func (p *pass) recordPlacement(q *queuedJob, d *demand, g *grant) {
	if p.recordsPlacements() {
		p.placements[q.pendingIndex] = Start{Partition: d.partition.Name, Allocation: g.allocation}
	}
}
