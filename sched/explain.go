package sched

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// Explanation is why a job waits, in full.
type Explanation struct {
	Wait job.Wait `json:"wait"`
	// Lines are a few plain sentences: the need, what stands in the way, the start, and what would start now.
	Lines    []string     `json:"lines"`
	Islands  []IslandRoom `json:"islands,omitzero"`
	Blockers []job.ID     `json:"blockers,omitzero"`
	// Planned is where it would run, when that is known.
	Planned   job.Allocation `json:"planned,omitzero"`
	Partition string         `json:"partition,omitzero"`
}

// IslandRoom is what one island has free for a job.
type IslandRoom struct {
	Name      string     `json:"name"`
	Nodes     int        `json:"nodes"`
	IdleNodes int        `json:"idle_nodes"`
	Free      job.Amount `json:"free"` // Nodes and Tasks count only what this job could use.
	Start     time.Time  `json:"start,omitzero"`
	Blockers  []job.ID   `json:"blockers,omitzero"`
}

// explainer puts one job's wait into words.
type explainer struct {
	Explanation
	*pass // Stopped at the job's turn.
	job   *job.Job
}

// Explain says why a job waits, what is in its way and when it should start. It is empty if the job does not wait.
func Explain(now time.Time, s Snapshot, id job.ID) Explanation {
	index := s.pending(id)
	if index < 0 {
		return Explanation{}
	}
	whole := newPass(now, s)
	whole.planned = map[int]Start{}
	whole.run()
	reached := !waitsForRoom(whole.plan.Waits[index].Reason) || whole.planAhead(index)

	x := &explainer{pass: newPass(now, s), job: s.Pending[index]}
	x.Wait = whole.plan.Waits[index]
	x.Planned = whole.planned[index].Allocation
	x.Partition = whole.planned[index].Partition
	x.stopAt = index
	x.run()
	demands, refused := x.demands(x.job)
	if len(demands) == 0 {
		x.say("It cannot start as things are set up: %v.", refused)
		return x.Explanation
	}
	d := demands[max(0, slices.IndexFunc(demands, func(d *demand) bool { return d.partition.Name == x.Partition }))]
	x.Partition = d.partition.Name
	if x.Wait.Reason == Priority { // A pass does not look closely at the jobs far back.
		if why := x.diagnose(d, nil); why != Resources && len(demands) == 1 {
			x.Wait.Reason = why
		}
	}
	x.sayNeed(d)
	if avoid := x.job.Avoid; len(avoid) > 0 {
		x.say("It keeps off %s, where its paths could not be used; see `skerry status`.", topology.Compress(avoid))
	}
	switch reason := x.Wait.Reason; {
	case reason == "":
		x.say("It can start now, on %s.", topology.Compress(x.Planned.Nodes()))
	case waitsForRoom(reason) || reason == NodesDown:
		x.sayIslands(d)
		x.sayObstacle(d, whole)
		x.sayStart(reached)
		x.sayAlternatives(d)
	default:
		x.sayBar(d)
	}
	return x.Explanation
}

func (x *explainer) say(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	x.Lines = append(x.Lines, strings.ToUpper(line[:1])+line[1:])
}

func (x *explainer) sayNeed(d *demand) {
	need := Need(x.job)
	nodes := job.Counted(d.minNodes, "node")
	if d.Exclusive == job.ExclusiveNode {
		nodes = job.Counted(d.minNodes, "whole node")
	}
	if d.maxNodes > d.minNodes {
		nodes += " or more"
	}
	if len(d.Nodes) > 0 {
		nodes += " (with " + topology.Compress(d.Nodes) + ")"
	}
	if d.maxNodes > 1 && len(x.islands) > 1 && !d.SpanIslands {
		nodes += " in one island"
	}
	if d.switches < many {
		nodes += " under at most " + switchesText(d.switches)
	}
	length := "for " + timeText(d.limit)
	if d.limit == never {
		length = "with no time limit"
	}
	x.say("It needs %s on %s of partition %s, %s.", amountText(need), nodes, d.partition.Name, length)
}

// sayBar explains a reason that has nothing to do with room.
func (x *explainer) sayBar(d *demand) {
	j := x.job
	switch x.Wait.Reason {
	case HeldByUser:
		if j.Recovered {
			x.say("The cluster was recovered from a backup or an older copy, and since then the job may have run or been cancelled.")
			x.say("Look at its output. Then `scontrol release %s` runs it, and `scancel %[1]s` drops it.", refText(j))
			x.say("Before you drop it, clear the dependency of any job that needs its success: `scontrol update JobId=ID Dependency=`.")
			return
		}
		if c := j.Cause; j.NodeFailures > 0 && c != nil && c.Node != "" {
			x.say("It has lost %s to its nodes, so see whether it should run again.", job.Counted(j.NodeFailures, "run"))
		}
		x.say("It is held, and will not start until `scontrol release %s`.", refText(j))
	case HeldByAdmin:
		x.say("An admin holds it, and it will not start until one runs `scontrol release %s`.", refText(j))
	case Dependency:
		x.say("It waits for its dependency, %s, so its start is unknown.", j.Request.Dependency.String())
	case DependencyNever:
		x.say("Its dependency, %s, can never be met. Cancel it, or run `scontrol update JobId=%s Dependency=`.", j.Request.Dependency.String(), refText(j))
	case DeadlineMissed:
		x.say("It can no longer end by its deadline, %s.", momentText(j.Request.Deadline))
	case Cleaning:
		x.say("It will wait until its last run has left its nodes.")
	case BeginTime, Reservation:
		cause := "It may not begin"
		if x.Wait.Reason == Reservation {
			cause = "Its reservation, " + j.Request.Reservation + ", does not open"
		}
		x.say("%s until %s.", cause, momentText(x.Wait.Start))
		if g := x.earliest(d, x.Wait.Start.Sub(x.now), true); g != nil {
			x.Wait.Start = x.now.Add(g.bookings[0].start)
			x.Planned = g.shares
		}
	case ArrayLimit:
		x.say("Its array may run %s at once, so the next starts when one ends. `scontrol update JobId=%d ArrayTaskThrottle=N` changes that.",
			job.Counted(j.Array.Limit, "element"), j.Array.ID)
		x.blockers(func(other *job.Job) bool { return other.Array != nil && other.Array.ID == j.Array.ID })
	case BadConstraints:
		x.say("It cannot start as things are set up: %v.", x.misfit(d, &view{anyState: true}))
	default:
		x.sayLimit(d)
	}
}

func (x *explainer) blockers(in func(*job.Job) bool) {
	for _, other := range x.snapshot.Running {
		if other.State.Active() && in(other) {
			x.Blockers = append(x.Blockers, other.ID)
		}
	}
}

func (x *explainer) sayLimit(d *demand) {
	q := x.users[x.userOf(x.job)].quota
	owner := &x.job.User
	for m := range summed {
		if m.reason() != x.Wait.Reason {
			continue
		}
		b := q.bounds[d.partition.index][m]
		x.blockers(func(other *job.Job) bool {
			p := x.partition(other.Partition)
			return other.User.UID == owner.UID && p != nil && q.bounds[p.index][m].scope == b.scope && loadOf(other.Allocation.Total())[m] > 0
		})
		where := ""
		if b.scope != nil {
			where = " in partition " + b.scope.Name
		}
		x.say("The limit for %s%s is %s at once, with %s in use.", owner.Name, where, m.text(b.most), m.text(q.used[d.partition.index][m]))
		if len(x.Blockers) == 1 {
			x.say("It can start once %s has ended; until then its start is unknown.", x.snapshot.jobsText(x.Blockers))
		} else if len(x.Blockers) > 1 {
			x.say("It can start once enough of %s have ended; until then its start is unknown.", x.snapshot.jobsText(x.Blockers))
		}
	}
}

func (x *explainer) sayObstacle(d *demand, whole *pass) {
	switch x.Wait.Reason {
	case NodesDown:
		byCause := map[string][]string{}
		var causes []string
		for _, index := range slices.Sorted(slices.Values(d.eligible)) {
			n := &x.nodes[index]
			if cause := cmp.Or(n.Unavailable, "some of its GPUs"); n.Unavailable != "" || d.wantsGPUs() && n.working != n.all.gpus {
				byCause[cause] = append(byCause[cause], n.Name)
				if len(byCause[cause]) == 1 {
					causes = append(causes, cause)
				}
			}
		}
		for i, cause := range causes {
			causes[i] = fmt.Sprintf("%s (%s)", topology.Compress(byCause[cause]), cause)
		}
		x.say("It needs what is out of service: %s.", joinWords(causes, "and"))
	case Maintenance, NodesReserved:
		if r := x.obstructing(d); r != nil {
			x.sayReservation(r)
		}
	case Priority:
		ahead := 0
		mine := whole.plan.Waits[x.stopAt].Priority
		for i, w := range whole.plan.Waits {
			if waitsForRoom(w.Reason) && (w.Priority > mine || w.Priority == mine && i < x.stopAt) {
				ahead += x.snapshot.Pending[i].Elements()
			}
		}
		var held []job.ID
		for _, h := range x.holds {
			held = append(held, h.job.ID)
		}
		if len(held) > 0 {
			x.say("It is behind %s, and may not delay %s, for which room is kept.", job.Counted(max(1, ahead), "waiting job"), x.snapshot.jobsText(sortedIDs(held)))
		}
	}
	var victims []job.ID
	for _, j := range x.snapshot.Running {
		stopping := slices.Contains(whole.plan.Preempt, Preemption{j.Run(), x.job.ID})
		if stopping || j.State == job.Completing && preemptedFor(j) == x.job.ID {
			victims = append(victims, j.ID)
		}
	}
	if len(victims) > 0 {
		x.say("To make room, skerry is preempting %s.", x.snapshot.jobsText(victims))
	}
	if d.keeps && x.place(d, x.starting(soon)) == nil {
		greedy := *d
		greedy.keeps = false
		if x.place(&greedy, x.starting(soon)) != nil {
			x.say("Some of the free CPUs are kept for jobs that use the idle GPUs.")
		}
	}
}

func (x *explainer) sayReservation(r *job.Reservation) {
	name := "reservation " + r.Name
	until := ""
	if r.Maintenance {
		name = "maintenance " + name
	}
	if !r.End.IsZero() {
		until = " until " + momentText(r.End)
	}
	if !r.Start.After(x.now) {
		x.say("%s holds %s%s.", name, topology.Compress(r.Nodes), until)
		return
	}
	x.say("It would run into %s, which holds %s from %s%s.", name, topology.Compress(r.Nodes), momentText(r.Start), until)
}

func (x *explainer) sayStart(reached bool) {
	var endless []job.ID
	for _, id := range x.Blockers {
		if at := findJob(x.snapshot.Running, id); at >= 0 && expectedEnd(x.now, x.snapshot.Running[at]) == never {
			endless = append(endless, id)
		}
	}
	switch {
	case !x.Wait.Start.IsZero():
		x.say("It should start at %s (in %s) on %s, or sooner if jobs end early.",
			momentText(x.Wait.Start), timeText(x.Wait.Start.Sub(x.now)), topology.Compress(x.Planned.Nodes()))
	case x.Wait.Reason == NodesDown:
		x.say("Its start is unknown until enough of that is back.")
	case !reached:
		x.say("Its start is unknown, because too many jobs are ahead of it to plan that far.")
	case len(endless) > 0:
		x.say("Its start is unknown, because there is no time limit in force on %s.", x.snapshot.jobsText(endless))
	default:
		x.say("Its start is unknown, because what is ahead of it has no known end.")
	}
}
