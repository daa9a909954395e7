package sched

import (
	"math"
	"slices"
	"time"

	"skerry/job"
	"skerry/sched/internal/arith"
)

// queuedJob is what a pass needs of a waiting job in order to give it a position, and to rule it out without looking at
// any node. One stands for all the waiting elements of an array.
type queuedJob struct {
	job          *job.Job
	pendingIndex int // It is the job's index in the snapshot's Pending, and so in the plan's Waits.
	member       int // It is an index into pass.members.
	class        int // It is an index into pass.classes.
	overrides    overrides

	elementsLeft    int // These have yet to have their turn.
	elementsServed  int // These have started or got a planned start in this pass.
	elementsStarted int

	// olderElements counts the owner's older jobs in the queue, and olderWeight sums their weights.
	olderElements int
	olderWeight   float64

	*needs
	// The times hold in this partition, which is the first of those with the priority that the job waits at.
	partition *partition
	timeRange

	throttled bool // Its array limits how many elements run.
	// hasOtherTerms says that it names several partitions or a reservation, so the fields above may not apply.
	hasOtherTerms bool
	hasMoved      bool // It has had its turn in partitions of a higher priority.
	mayBeCut      bool // A reservation may end it early.
}

// needs is the least that a job's shape comes to. Like jobs share one, so it never changes.
type needs struct {
	need   job.Amount
	weight float64 // It is what fair share would charge for need.
	// Some node of the job must have nodeCPUs, and nodeMemory beside them.
	nodeCPUs   int
	nodeMemory job.Bytes
	exclusive  bool // It takes whole nodes.
}

// equal leaves out the weight, which follows from the rest.
func (n *needs) equal(other *needs) bool {
	a := &n.need
	b := &other.need
	return a.CPUs == b.CPUs && a.Memory == b.Memory && a.GPUs == b.GPUs && a.Nodes == b.Nodes && a.Tasks == b.Tasks &&
		n.nodeCPUs == other.nodeCPUs && n.nodeMemory == other.nodeMemory && n.exclusive == other.exclusive &&
		slices.Equal(a.Others, b.Others)
}

// collectJobs fills p.jobs, and gives every other waiting job its reason.
func (p *pass) collectJobs() {
	waits := &p.plan.Waits
	for i, j := range p.snapshot.Pending {
		p.preemptions.noteRequeued(j)
		if j.Hold == "" {
			waits.setPriority(i, 1) // Only a held job shows 0. One that enters the queue gets its real priority there.
		}
		if reason, until := p.whyNotReady(j); reason != "" {
			waits.setReason(i, reason)
			if !until.IsZero() {
				waits.setStart(i, until, nil)
			}
			continue
		}
		first := p.bestPartitionBelow(math.MaxInt16, j)
		if first == nil {
			waits.setReason(i, PartitionConfig)
			continue
		}
		var z size
		if z.resolve(j.Request.Shape()) != nil {
			waits.setReason(i, BadConstraints)
			continue
		}
		waits.setReason(i, Priority)
		q := p.addJob(j, first, &z)
		q.pendingIndex = i
		q.class = p.classOf(j, first, &z)
		if s := j.Request.Shape(); s.Switches > 0 && s.SwitchWait > 0 {
			p.wakeIn(s.SwitchWait - timeWaited(p.now, j))
		}
	}
}

// addJob appends a job to p.jobs.
func (p *pass) addJob(j *job.Job, first *partition, z *size) *queuedJob {
	p.jobs = append(p.jobs, queuedJob{})
	q := &p.jobs[len(p.jobs)-1]
	q.job = j
	q.member = p.memberOf(j)
	q.elementsLeft = j.Elements()
	p.setPartition(q, first)
	q.needs = p.needsOf(j.Request.Shape(), z)
	q.throttled = j.Array != nil && j.Array.Limit > 0
	q.hasOtherTerms = len(j.Request.Partitions) > 1 || j.Request.Reservation != ""
	return q
}

func (p *pass) setPartition(q *queuedJob, in *partition) {
	asked := in.timeFor(q.job)
	q.partition = in
	q.overrides = overridesOf(q.job, in)
	q.timeRange = asked.cutToDeadline(p.now, q.job)
	q.mayBeCut = p.cutAfterFor(asked.shortest) > 0
}

// moveToLowerPartition lets a job that names several partitions wait at the next lower of their priorities, and reports
// whether there is one. Until then it may use only those of higher ones, or it would jump the queue in the others.
func (p *pass) moveToLowerPartition(q *queuedJob) bool {
	if !q.hasOtherTerms || q.partition.rank == 0 {
		return false
	}
	lower := p.bestPartitionBelow(q.partition.rank, q.job)
	if lower == nil {
		return false
	}
	var z size
	_ = z.resolve(q.job.Request.Shape()) // It has passed in collectJobs.
	p.setPartition(q, lower)
	q.class = p.classOf(q.job, lower, &z)
	q.hasMoved = true
	return true
}

// leastTime is the shortest that the job would start for.
func (q *queuedJob) leastTime() time.Duration {
	if q.mayBeCut {
		return min(q.shortest, shortestCut)
	}
	return q.shortest
}

// needsOf finds a shape's needs among the latest, or adds them. A long queue is mostly sweeps, whose jobs are alike.
func (p *pass) needsOf(s *job.Shape, z *size) *needs {
	const latest = 8
	n := needs{need: z.need(s), exclusive: s.Exclusive == job.ExclusiveNode}
	n.nodeCPUs = max(s.CPUsPerTask, arith.CeilDiv(n.need.CPUs, z.maxNodes))
	n.nodeMemory = s.MemPerNode + arith.Times(s.MemPerCPU, n.nodeCPUs)
	for i := max(0, len(p.needs)-latest); i < len(p.needs); i++ {
		if p.needs[i].equal(&n) {
			return &p.needs[i]
		}
	}
	n.weight = p.weightOfNeed(&n.need)
	if len(p.needs) == cap(p.needs) && len(p.needs) > smallBuffer {
		// The queue is varied. If the slice grew step by step, the jobs would keep every earlier one alive.
		p.needs = make([]needs, 0, cap(p.jobs))
	}
	p.needs = append(p.needs, n)
	return &p.needs[len(p.needs)-1]
}

// classOf finds or adds a job's backfill class.
func (p *pass) classOf(j *job.Job, first *partition, z *size) int {
	key := p.backfillKey(j, first, z)
	class, known := p.classIndex[string(key)]
	if !known {
		class = len(p.classes)
		p.classIndex[string(key)] = class
		p.classes = append(p.classes, backfillClass{})
	}
	return class
}

// whyNotReady is why a job may not start however much is free, or nothing. It also says until when, if that is known.
func (p *pass) whyNotReady(j *job.Job) (reason job.Reason, until time.Time) {
	r := &j.Request
	switch verdict := r.Dependency.Verdict(); {
	case j.Hold == job.HeldByAdmin:
		return HeldByAdmin, time.Time{}
	case j.Hold != "":
		return HeldByUser, time.Time{}
	case verdict == job.Never:
		return DependencyNever, time.Time{}
	case verdict != job.Met:
		return Dependency, time.Time{}
	case j.Allocation.Booked():
		return Cleaning, time.Time{}
	case MissesDeadline(p.now, j):
		return DeadlineMissed, time.Time{}
	case !r.Begin.IsZero() && r.Begin.After(p.now):
		p.wakeIn(r.Begin.Sub(p.now))
		return BeginTime, r.Begin
	case r.Reservation == "":
		return "", time.Time{}
	}
	switch reservation := p.reservation(r.Reservation, p.now); {
	case reservation == nil:
		return ReservationDeleted, time.Time{}
	case reservation.Start.After(p.now):
		return Reservation, reservation.Start
	}
	return "", time.Time{}
}

// isAtLimit reports whether a job's array, owner or account is at a limit. If so, it gives the job its reason.
func (p *pass) isAtLimit(q *queuedJob) bool {
	var reason job.Reason
	switch {
	case q.throttled && p.runningElements[q.job.Array.ID] >= q.job.Array.Limit:
		reason = ArrayLimit
	case p.hasLimits && !q.hasOtherTerms:
		reason = p.quotaOf(q).refuses(q.partition, q.limit, &q.need, 0)
	}
	if reason == "" {
		return false
	}
	p.setReason(q, reason)
	return true
}

func (p *pass) quotaOf(q *queuedJob) *quota { return p.members[q.member].quota }
