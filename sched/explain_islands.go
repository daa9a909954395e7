package sched

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"time"

	"skerry/job"
)

const neverFits = "; the job can never fit there"

// sayIslands reports what each island has free for the job, and when the job could start there.
func (x *explainer) sayIslands(d *demand) {
	now := x.starting(soon) // What is free, whoever it is held for.
	now.noReservations = true
	for rest := d.eligible; len(rest) > 0; {
		island := x.nodes[rest[0]].island
		n := 1
		for n < len(rest) && x.nodes[rest[n]].island == island {
			n++
		}
		there := *d
		there.eligible = rest[:n]
		rest = rest[n:]
		r := IslandRoom{Name: x.islands[island], Nodes: n}
		for _, index := range there.eligible {
			if node, free := &x.nodes[index], x.free[index]; node.Unavailable == "" {
				s := x.spot(d, index, now)
				r.IdleNodes += flag(free == node.all)
				r.Free = r.Free.Plus(job.Amount{
					Nodes: flag(s.units > 0), Tasks: s.units * d.tasksPerUnit, CPUs: max(0, free.cpus),
					GPUs: bits.OnesCount64(d.usableGPUs(node, free.gpus&node.working)), Memory: max(0, free.memory),
				})
			}
		}
		outlook := x.outlook(&there, &r)
		place := islandText(r.Name)
		if len(x.islands) == 1 {
			place = "where it may run"
		}
		if d.maxNodes > 1 && outlook != neverFits {
			outlook = fmt.Sprintf("; %d could take part of it%s", r.Free.Nodes, outlook)
		}
		x.say("%s: %d of %s idle, with %s free%s.", place, r.IdleNodes, job.Counted(r.Nodes, "node"), amountText(r.Free), outlook)
		x.Islands = append(x.Islands, r)
	}
}

// outlook fills in an island's start and blockers, and says them.
func (x *explainer) outlook(d *demand, r *IslandRoom) string {
	if x.place(d, &view{}) == nil {
		if d.SpanIslands || x.place(d, &view{anyState: true}) != nil {
			return ""
		}
		return neverFits
	}
	nodes := d.eligible
	until := never
	planned := slices.DeleteFunc(slices.Clone(d.eligible), func(n int) bool { return x.Planned.On(x.nodes[n].Name) == nil })
	if len(planned) > 0 {
		nodes, until, r.Start = planned, x.Wait.Start.Sub(x.now), x.Wait.Start
	} else if g := x.earliest(d, 0, false); g != nil {
		nodes = nil
		until = g.bookings[0].start
		r.Start = x.now.Add(until)
		for _, b := range g.bookings {
			nodes = append(nodes, b.node)
		}
	} else if x.claimRequired(d, &view{gone: func(*booking) bool { return false }}, 0) != nil {
		nodes = slices.Sorted(maps.Keys(d.required)) // It waits only for the nodes that it names.
	}
	for _, n := range nodes {
		r.Blockers = append(r.Blockers, x.blockersOn(d, n, until)...)
	}
	r.Blockers = sortedIDs(r.Blockers)
	x.Blockers = sortedIDs(append(x.Blockers, r.Blockers...))
	text := ""
	if len(r.Blockers) > 0 {
		text = "; in the way: " + x.snapshot.jobsText(r.Blockers)
	}
	if len(x.islands) > 1 && until < never {
		text += "; there is room at " + momentText(r.Start)
	}
	return text
}

// blockersOn lists the jobs, running or held, that have part of what the job needs of a node and leave by some time.
func (x *explainer) blockersOn(d *demand, n int, until time.Duration) (ids []job.ID) {
	empty := x.spot(d, n, &view{})
	asGoodAsEmpty := func() bool {
		now := x.spot(d, n, &view{to: d.limit, base: x.free, noReservations: true})
		return now.units == empty.units && now.pooled == empty.pooled
	}
	if asGoodAsEmpty() {
		return nil
	}
	// Jobs without GPUs are not in the way where GPUs are all that it lacks, or where none is free.
	free := x.free[n].gpus
	x.free[n].gpus = x.nodes[n].all.gpus
	lacksGPUs := d.wantsGPUs() && (d.usableGPUs(&x.nodes[n], free) == 0 || asGoodAsEmpty())
	x.free[n].gpus = free
	note := func(b *booking) {
		if (b.end <= until || b.preemptible) && (b.use.gpus != 0 || !lacksGPUs) {
			ids = append(ids, b.job.ID)
		}
	}
	for b := range x.runningOn(n) {
		note(b)
	}
	for _, h := range x.lanes[n].holds {
		if !h.preemptible {
			note(h)
		}
	}
	return ids
}

func sortedIDs(ids []job.ID) []job.ID {
	slices.Sort(ids)
	return slices.Compact(ids)
}
