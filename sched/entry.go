package sched

import (
	"slices"
	"time"

	"skerry/job"
)

// entry is what a pass needs of a waiting job in order to rank it, and to rule it out without looking at nodes.
type entry struct {
	index       int // In the snapshot's Pending.
	user        int
	overrides   overrides
	left, taken int // Elements still to be considered, and those started or held in this pass.
	started     int
	position    int     // How many of its owner's jobs are older,
	ahead       float64 // and their weight.

	partition       *partition // The first that it names.
	limit, shortest time.Duration
	need            job.Amount
	nodeCPUs        int       // The least that its fullest node must have,
	nodeMemory      job.Bytes // and the memory that goes with them.
	weight          float64
	line            int32
	exclusive       bool
	throttled       bool // Its array has a limit.
	unusual         bool // It has several partitions or a reservation, so need and partition are not the whole story.
}

// line is the jobs that compete for the same nodes. The first in each that has to wait gets a reserved start.
type line struct {
	closed   bool
	best     rank // The first in it, if one was seen.
	seen     bool
	ceilings []ceiling
}

// enter makes entries of the jobs that may start as far as they themselves are concerned.
func (p *pass) enter() {
	p.entries = slices.Grow(p.entries, len(p.snapshot.Pending))
	lines := map[string]int32{}
	var last struct {
		uid  uint32
		user int
	}
	for i, j := range p.snapshot.Pending {
		wait := &p.plan.Waits[i]
		if id := preemptedFor(j); id != 0 {
			if p.owed == nil {
				p.owed = map[job.ID]bool{}
			}
			p.owed[id] = true
		}
		var z size
		s := &j.Request.Shape
		part := p.firstPartition(j)
		wait.Reason = p.unready(j, wait)
		if wait.Reason != "" {
			wait.Priority = int64(flag(j.Hold == ""))
			continue
		}
		wait.Priority = 1
		if part == nil {
			wait.Reason = PartitionConfig
			continue
		}
		if z.resolve(s) != nil {
			wait.Reason = BadConstraints
			continue
		}
		wait.Reason = Priority
		if len(p.entries) == 0 || last.uid != j.User.UID {
			last.uid, last.user = j.User.UID, p.userOf(j)
		}
		key := p.lineKey(j, part, &z)
		lineIndex, known := lines[string(key)]
		if !known {
			lineIndex = int32(len(p.lines))
			lines[string(key)] = lineIndex
			p.lines = append(p.lines, line{})
		}
		p.entries = append(p.entries, entry{})
		e := &p.entries[len(p.entries)-1]
		e.index = i
		e.user = last.user
		e.line = lineIndex
		e.partition = part
		e.overrides = overridesOf(j, part.Preemptible)
		e.left = j.Elements()
		z.count(s, &e.need)
		e.exclusive = s.Exclusive == job.ExclusiveNode
		e.throttled = j.Array != nil && j.Array.Limit > 0
		e.unusual = len(j.Request.Partitions) > 1 || j.Request.Reservation != ""
		e.limit, e.shortest = part.timeFor(j)
		e.limit, e.shortest = cutToDeadline(p.now, j, e.limit, e.shortest)
		e.nodeCPUs = max(s.CPUsPerTask, ceilDiv(e.need.CPUs, z.maxNodes))
		e.nodeMemory, e.weight = s.MemPerNode+times(s.MemPerCPU, e.nodeCPUs), p.weight(e.need)
		if s.Switches > 0 && s.SwitchWait > 0 {
			p.wakeIn(s.SwitchWait - p.waited(e))
		}
	}
}

func (p *pass) firstPartition(j *job.Job) *partition {
	if len(j.Request.Partitions) == 0 {
		return p.partition(j.Partition)
	}
	for _, name := range j.Request.Partitions {
		if part := p.partition(name); part != nil {
			return part
		}
	}
	return nil
}

// unready is why a job may not start however much room there is, or none.
func (p *pass) unready(j *job.Job, wait *job.Wait) job.Reason {
	switch verdict := j.Request.Dependency.Verdict(); {
	case j.Hold == job.HeldByAdmin:
		return HeldByAdmin
	case j.Hold != "":
		return HeldByUser
	case verdict == job.Never:
		return DependencyNever
	case verdict != job.Met:
		return Dependency
	case j.Allocation.Booked():
		return Cleaning
	case MissesDeadline(p.now, j):
		return DeadlineMissed
	case !j.Request.Begin.IsZero() && j.Request.Begin.After(p.now):
		wait.Start = j.Request.Begin
		p.wakeIn(wait.Start.Sub(p.now))
		return BeginTime
	}
	if j.Request.Reservation != "" {
		if r := p.reservation(j.Request.Reservation); r == nil || endOf(r, p.now) <= 0 {
			return ReservationDeleted
		} else if r.Start.After(p.now) {
			wait.Start = r.Start
			return Reservation
		}
	}
	return ""
}

// barred gives a job its reason if its array or its owner is at a limit.
func (p *pass) barred(e *entry) bool {
	var reason job.Reason
	if e.throttled {
		if a := p.snapshot.Pending[e.index].Array; p.arrays[a.ID] >= a.Limit {
			reason = ArrayLimit
		}
	}
	if q := p.users[e.user].quota; reason == "" && q != nil && !e.unusual {
		reason = q.refuses(e.partition, e.need, 0)
	}
	if reason != "" {
		p.setReason(e, reason)
	}
	return reason != ""
}
