package sched

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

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
	whole.detailed, whole.planned = true, map[int]Start{}
	whole.run()
	reached := !waitsForRoom(whole.plan.Waits[index].Reason) || whole.planAhead(index)

	x := &explainer{pass: newPass(now, s), job: s.Pending[index]}
	x.Wait, x.Planned, x.Partition = whole.plan.Waits[index], whole.planned[index].Allocation, whole.planned[index].Partition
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

func waitsForRoom(r job.Reason) bool {
	return r == Resources || r == Priority || r == Maintenance || r == NodesReserved
}

func (x *explainer) say(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	x.Lines = append(x.Lines, strings.ToUpper(line[:1])+line[1:])
}

func (x *explainer) sayNeed(d *demand) {
	need := d.need(d.Shape)
	nodes := count(d.minNodes, "node")
	if d.Exclusive == job.ExclusiveNode {
		nodes = count(d.minNodes, "whole node")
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
		x.say("It is held, and will not start until `scontrol release %d`.", j.ID)
	case HeldByAdmin:
		x.say("An admin holds it, and it will not start until one runs `scontrol release %d`.", j.ID)
	case Dependency:
		x.say("It waits for its dependency, %s, so its start is unknown.", j.Request.Dependency.String())
	case DependencyNever:
		x.say("Its dependency, %s, can never be met. Cancel it, or run `scontrol update JobId=%d Dependency=`.", j.Request.Dependency.String(), j.ID)
	case Cleaning:
		x.say("It will wait until its last run has left its nodes.")
	case BeginTime, Reservation:
		cause := "It may not begin"
		if x.Wait.Reason == Reservation {
			cause = "Its reservation, " + j.Request.Reservation + ", does not open"
		}
		x.say("%s until %s.", cause, momentText(x.Wait.Start))
		if g := x.earliest(d, x.Wait.Start.Sub(x.now), true); g != nil {
			x.Wait.Start, x.Planned = x.now.Add(g.bookings[0].start), g.shares
		}
	case ArrayLimit:
		x.say("Its array may run %s at once, so the next starts when one ends. `scontrol update JobId=%d ArrayTaskThrottle=N` changes that.",
			count(j.Array.Limit, "element"), j.Array.ID)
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
	q, owner := x.users[x.userOf(x.job)].quota, &x.job.User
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
		if len(x.Blockers) > 0 {
			x.say("It can start once enough of %s have ended; until then its start is unknown.", jobsText(x.Blockers))
		}
	}
}

// sayIslands reports what each island has free for the job, and when the job could start there.
func (x *explainer) sayIslands(d *demand) {
	now := x.starting(soon) // What is free, whoever it is held for.
	now.noReservations = true
	for rest := d.eligible; len(rest) > 0; {
		island, n := x.nodes[rest[0]].island, 1
		for n < len(rest) && x.nodes[rest[n]].island == island {
			n++
		}
		there := *d
		there.eligible, rest = rest[:n], rest[n:]
		r := IslandRoom{Name: x.islands[island], Nodes: n}
		for _, index := range there.eligible {
			if node, free := &x.nodes[index], x.free[index]; node.Unavailable == "" {
				s := x.spot(d, index, now)
				r.IdleNodes += flag(free == node.all)
				r.Free = sum(r.Free, job.Amount{
					Nodes: flag(s.units > 0), Tasks: s.units * d.tasksPerUnit, CPUs: max(0, free.cpus),
					GPUs: bits.OnesCount64(d.usableGPUs(node, free.gpus&node.working)), Memory: max(0, free.memory),
				})
			}
		}
		outlook := x.outlook(&there, &r)
		place := islandText(r.Name)
		if len(x.islands) == 1 {
			place = "the partition"
		}
		x.say("%s has %s free, with %d of the %s that it may use idle and %d with room for its part%s.",
			place, amountText(r.Free), r.IdleNodes, count(r.Nodes, "node"), r.Free.Nodes, outlook)
		x.Islands = append(x.Islands, r)
	}
}

// outlook fills in an island's start and blockers, and says them.
func (x *explainer) outlook(d *demand, r *IslandRoom) string {
	if x.place(d, &view{}) == nil {
		if d.SpanIslands || x.place(d, &view{anyState: true}) != nil {
			return ""
		}
		return "; the job can never fit there"
	}
	nodes, until := d.eligible, never
	if g := x.earliest(d, 0, false); g != nil {
		nodes, until = nil, g.bookings[0].start
		r.Start = x.now.Add(until)
		for _, b := range g.bookings {
			nodes = append(nodes, b.node)
		}
	}
	for _, n := range nodes {
		for at := x.lanes[n].first; at > 0; at = x.running[at-1].next {
			if b := &x.running[at-1]; b.end <= until || b.preemptible {
				r.Blockers = append(r.Blockers, b.job.ID)
			}
		}
		for _, h := range x.lanes[n].holds {
			if h.end <= until {
				r.Blockers = append(r.Blockers, h.job.ID)
			}
		}
	}
	r.Blockers = sortedIDs(r.Blockers)
	x.Blockers = sortedIDs(append(x.Blockers, r.Blockers...))
	text := ""
	if len(r.Blockers) > 0 {
		text = "; in the way: " + jobsText(r.Blockers)
	}
	if len(x.islands) > 1 && until < never {
		text += "; there is room at " + momentText(r.Start)
	}
	return text
}

func sortedIDs(ids []job.ID) []job.ID {
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (x *explainer) sayObstacle(d *demand, whole *pass) {
	switch x.Wait.Reason {
	case NodesDown:
		byCause := map[string][]string{}
		var causes []string
		for _, index := range slices.Sorted(slices.Values(d.eligible)) {
			n := &x.nodes[index]
			if cause := cmp.Or(n.Unavailable, "a GPU is out of service"); n.Unavailable != "" || d.wantsGPUs() && n.working != n.all.gpus {
				if byCause[cause] = append(byCause[cause], n.Name); len(byCause[cause]) == 1 {
					causes = append(causes, cause)
				}
			}
		}
		for i, cause := range causes {
			causes[i] = fmt.Sprintf("%s (%s)", topology.Compress(byCause[cause]), cause)
		}
		x.say("It cannot run without some of %s.", joinWords(causes, "and"))
	case Maintenance, NodesReserved:
		if r := x.obstructing(d); r != nil {
			x.sayReservation(r)
		}
	case Priority:
		ahead := 0
		mine := whole.plan.Waits[x.stopAt].Priority
		for i, w := range whole.plan.Waits {
			if waitsForRoom(w.Reason) && (w.Priority > mine || w.Priority == mine && i < x.stopAt) {
				ahead += elements(x.snapshot.Pending[i])
			}
		}
		var held []job.ID
		for _, h := range x.holds {
			held = append(held, h.job.ID)
		}
		if len(held) > 0 {
			x.say("It is behind %s, and may not delay %s, for which room is kept.", count(max(1, ahead), "waiting job"), jobsText(sortedIDs(held)))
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
		x.say("To make room, skerry is preempting %s.", jobsText(victims))
	}
	if d.keeps && x.place(d, x.starting(soon)) == nil {
		greedy := *d
		if greedy.keeps = false; x.place(&greedy, x.starting(soon)) != nil {
			x.say("Some of the free CPUs are kept for jobs that use the idle GPUs.")
		}
	}
}

func (x *explainer) sayReservation(r *job.Reservation) {
	name, until := "reservation "+r.Name, ""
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
		x.say("Its start is unknown until they are back.")
	case !reached:
		x.say("Its start is unknown, because too many jobs are ahead of it to plan that far.")
	case len(endless) > 0:
		x.say("Its start is unknown, because there is no time limit in force on %s.", jobsText(endless))
	default:
		x.say("Its start is unknown, because what is ahead of it has no known end.")
	}
}

// sayAlternatives names the nearest requests, each with one option changed, that would start now.
func (x *explainer) sayAlternatives(d *demand) {
	if x.backfilling && !x.backfills() {
		return
	}
	q := x.users[x.userOf(x.job)].quota
	starts := func(change func(*job.Shape)) bool {
		trial := *x.job
		change(&trial.Request.Shape)
		other, refused := x.demandOf(x.now, &trial, d.partition.Name)
		if refused != nil {
			return false
		}
		v, spots := x.longestNow(other, other.shortest)
		g, _ := x.within(q, other, v, spots)
		return g != nil
	}
	var options []string
	if v, spots := x.longestNow(d, time.Minute); spots != nil && v.to < d.shortest {
		options = append(options, "--time="+timeText(roundedDown(v.to)))
	} else if r := x.obstructing(d); r != nil && r.Start.Sub(x.now) >= time.Minute {
		x.say("It could run before the reservation with --time=%s or less, if nodes came free in time.", timeText(roundedDown(r.Start.Sub(x.now))))
	}
	lower := func(format string, from int, set func(*job.Shape, int)) {
		if n := largest(1, from-1, func(n int) bool { return starts(func(s *job.Shape) { set(s, n) }) }); n > 0 {
			options = append(options, fmt.Sprintf(format, n))
		}
	}
	lower("--nodes=%d", d.MinNodes, func(s *job.Shape, n int) { s.MinNodes, s.MaxNodes = n, n })
	lower("--ntasks=%d", d.Tasks, func(s *job.Shape, n int) { s.Tasks = n })
	lower("--ntasks-per-node=%d", d.TasksPerNode*flag(d.Tasks == 0), func(s *job.Shape, n int) { s.TasksPerNode = n })
	lower("--cpus-per-task=%d", d.CPUsPerTask, func(s *job.Shape, n int) { s.CPUsPerTask = n })
	lower("--gpus=%d", d.GPUs, func(s *job.Shape, n int) { s.GPUs = n })
	lower("--gpus-per-node=%d", d.GPUsPerNode, func(s *job.Shape, n int) { s.GPUsPerNode = n })
	lower("--mem-per-cpu=%dM", int(d.MemPerCPU.MiB()), func(s *job.Shape, n int) { s.MemPerCPU = job.Bytes(n) * topology.MiB })
	if d.MemPerCPU+d.MemPerGPU == 0 {
		lower("--mem=%dM", cmp.Or(int(d.MemPerNode.MiB()), int(x.total.Memory.MiB())), func(s *job.Shape, n int) {
			s.MemPerNode, s.AllMemory = job.Bytes(n)*topology.MiB, false
		})
	}
	if !d.SpanIslands && starts(func(s *job.Shape) { s.SpanIslands = true }) {
		options = append(options, "--span-islands")
	}
	if d.Exclusive != "" && starts(func(s *job.Shape) { s.Exclusive = "" }) {
		options = append(options, "no --exclusive")
	}
	if len(options) > 0 && !starts(func(*job.Shape) {}) {
		x.say("It would start now with %s.", joinWords(options, "or"))
	}
}

// roundedDown gives whole minutes, so that the advice still holds when it is followed.
func roundedDown(limit time.Duration) time.Duration {
	return max(time.Minute, (limit - 10*time.Second).Truncate(time.Minute))
}
