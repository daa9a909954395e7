package sched

import (
	"iter"
	"math"
	"slices"
	"time"

	"skerry/job"
)

// Moments on the timeline count from now.
const (
	never time.Duration = math.MaxInt64
	soon  time.Duration = 1 // When the jobs that are on their way out have gone.
	// stuck is how long past its end a job may linger before its room is no longer counted on.
	stuck = 5 * time.Minute
)

// orNever reads a time limit, in which zero and job.Unlimited mean none.
func orNever(limit time.Duration) time.Duration {
	if limit <= 0 {
		return never
	}
	return limit
}

// orZero writes a time limit as job.Job keeps it.
func orZero(limit time.Duration) time.Duration {
	if limit == never {
		return 0
	}
	return limit
}

func after(start, length time.Duration) time.Duration { return start + min(length, never-start) }

func endOf(r *job.Reservation, now time.Time) time.Duration {
	if r.End.IsZero() {
		return never
	}
	return r.End.Sub(now)
}

// booking is a job's part of one node for a time: from now if it runs, or later if it is a hold.
type booking struct {
	job         *job.Job
	node        int
	start, end  time.Duration
	use         room
	cpus        []int // A hold names CPUs only if the job needs those very ones.
	preemptible bool
	next        int // One more than the index of the node's next running booking.

	// Of holds only.
	spare room // What the node has left at the start, with this and every other booking made.
	keeps bool // The job will start only if CPUs are left for idle GPUs.
	claim bool // The true start is unknown.
}

// lane is one node's bookings.
type lane struct {
	first   int // One more than the index of its first running booking.
	holds   []*booking
	pinned  bool // Some hold names CPUs.
	guarded bool // Some job says --exclusive=user.
}

// timeline is every node's bookings, from now on.
type timeline struct {
	*Cluster
	now     time.Time
	free    []room // Now.
	lanes   []lane
	running []booking
	holds   []*booking
	byEnd   []int // Indexes into running; sorted when needed.
	effort  int   // Roughly, how many nodes have been looked at.
	scratch []spot
}

// bookRunning begins the timeline.
func (t *timeline) bookRunning(running []*job.Job) {
	c := t.Cluster
	t.free, t.lanes, t.running = make([]room, len(c.nodes)), make([]lane, len(c.nodes)), slices.Grow(t.running, len(running))
	for i := range c.nodes {
		t.free[i] = c.nodes[i].all
	}
	for _, j := range running {
		p := c.partition(j.Partition)
		end := expectedEnd(t.now, j)
		for i := range j.Allocation {
			s := &j.Allocation[i]
			index, known := c.byName[s.Node]
			if s.Released || !known {
				continue
			}
			all := c.nodes[index].all
			exist, _ := slices.BinarySearch(s.CPUs, all.cpus)
			use := room{exist, s.Memory, gpuBits(s.GPUs) & all.gpus}
			if j.Request.Shape.Exclusive == job.ExclusiveNode { // Even if the node has grown.
				use.cpus = all.cpus
			}
			t.book(booking{
				job: j, node: index, end: end, use: use, cpus: s.CPUs[:exist],
				preemptible: p != nil && p.Preemptible && (j.State == job.Running || j.State == job.Suspended),
			})
		}
	}
}

// expectedEnd is when a job's room can be counted on. It is never a guess.
func expectedEnd(now time.Time, j *job.Job) time.Duration {
	var end time.Duration
	switch {
	case j.State == job.Running && j.TimeLimit > 0:
		end = j.Started.Sub(now) + j.SuspendedFor + j.TimeLimit
	case j.State != job.Completing:
		return never
	case !j.Ended.IsZero():
		end = j.Ended.Sub(now)
	}
	if end < -stuck {
		return never
	}
	return max(soon, end)
}

// book adds a running job or a hold.
func (t *timeline) book(b booking) {
	l := &t.lanes[b.node]
	for _, h := range l.holds {
		if b.start <= h.start && h.start < b.end {
			h.spare = h.spare.minus(b.use)
		}
	}
	l.guarded = l.guarded || b.job.Request.Shape.Exclusive == job.ExclusiveUser
	if b.start > 0 {
		hold := new(b)
		l.holds, t.holds, l.pinned = append(l.holds, hold), append(t.holds, hold), l.pinned || b.cpus != nil
		return
	}
	b.next = l.first
	t.running = append(t.running, b)
	l.first = len(t.running)
	t.free[b.node] = t.free[b.node].minus(b.use)
}

// runningOn yields a node's running bookings, the latest first.
func (t *timeline) runningOn(node int) iter.Seq[*booking] {
	return func(yield func(*booking) bool) {
		for at := t.lanes[node].first; at > 0 && yield(&t.running[at-1]); {
			at = t.running[at-1].next
		}
	}
}
