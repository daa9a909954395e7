package sched

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"skerry/job"
	"skerry/topology"
)

// PlaceReservation checks the nodes that a reservation names. If it names none, it picks count
// nodes of the partition, or all of them if count is 0. It must have a name, and replaces any other of that name.
//
// Maintenance may overlap other reservations. Jobs that would still run are in the way unless ignoreJobs is set.
func PlaceReservation(now time.Time, s Snapshot, r job.Reservation, count int, partition string, ignoreJobs bool) ([]string, error) {
	c := s.Cluster
	part := c.partition(partition)
	switch {
	case part == nil:
		return nil, c.noPartition(partition).error
	case endOf(&r, r.Start) <= 0 || endOf(&r, now) <= 0:
		return nil, fmt.Errorf("the reservation would end at %s, which is past or before its start; change EndTime or Duration", momentText(r.End))
	case len(r.Nodes) == 0 && count <= 0 && partition == "":
		return nil, errors.New("a reservation needs nodes; give Nodes, NodeCnt or PartitionName")
	}
	t := &timeline{Cluster: c, now: now}
	t.bookRunning(s.Running)
	if len(r.Nodes) == 0 && count > 0 {
		return t.pickReserved(&r, part, count, ignoreJobs)
	}
	names := r.Nodes
	if len(names) == 0 {
		for _, n := range part.nodes {
			names = append(names, c.nodes[n].Name)
		}
	}
	names = distinct(names)
	for _, name := range names {
		n, known := c.byName[name]
		if !known {
			return nil, fmt.Errorf("there is no node %.60q; change Nodes (`sinfo` lists them)", name)
		}
		if err := t.checkReservable(&r, n, ignoreJobs); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (t *timeline) checkReservable(r *job.Reservation, index int, ignoreJobs bool) error {
	n := &t.nodes[index]
	for _, other := range n.reservations {
		if other.Name != r.Name && !r.Maintenance && endOf(other, r.Start) > 0 && endOf(r, other.Start) > 0 && endOf(other, t.now) > 0 {
			return fmt.Errorf("node %s is in reservation %s from %s; choose other nodes or another time", n.Name, other.Name, momentText(other.Start))
		}
	}
	for b := range t.runningOn(index) {
		if ignoreJobs || b.end <= max(soon, r.Start.Sub(t.now)) || !b.job.State.Active() || b.job.Request.Reservation == r.Name {
			continue
		}
		until := "with no time limit"
		if b.end < never {
			until = "until " + momentText(t.now.Add(b.end))
		}
		return fmt.Errorf("node %s runs job %s %s; start later, or add Flags=IGNORE_JOBS", n.Name, b.job.Label(), until)
	}
	return nil
}

// pickReserved takes nodes from one island if it can. It keeps those of the reservation that
// is being replaced, first where its jobs run, and otherwise prefers idle nodes without GPUs.
func (t *timeline) pickReserved(r *job.Reservation, part *partition, want int, ignoreJobs bool) ([]string, error) {
	var all []spot
	for _, index := range part.nodes {
		if n := &t.nodes[index]; n.Unavailable == "" && t.checkReservable(r, index, ignoreJobs) == nil {
			kept := slices.ContainsFunc(n.reservations, func(old *job.Reservation) bool { return old.Name == r.Name })
			cost := 8*flag(!t.runsJobOf(r, index)) + 4*flag(!kept) + 2*flag(t.free[index] != n.all) + flag(n.all.gpus != 0)
			all = append(all, spot{node: index, island: n.island, leaf: n.leaf, cost: cost})
		}
	}
	if len(all) < want {
		return nil, fmt.Errorf("partition %s has %s free for that time, not %d; lower NodeCnt, start later, or add Flags=IGNORE_JOBS", part.Name, job.Counted(len(all), "node"), want)
	}
	cheapest := func(spots []spot) []spot {
		return slices.SortedStableFunc(slices.Values(spots), func(a, b spot) int { return a.cost - b.cost })[:want]
	}
	var best []spot
	var bestSize int
	for island := range runs(all, islandOf) {
		if len(island) < want {
			continue
		}
		if picked := cheapest(island); best == nil || cmp.Or(tallyOf(picked).cost-tallyOf(best).cost, len(island)-bestSize) < 0 {
			best = picked
			bestSize = len(island)
		}
	}
	if best == nil {
		best = cheapest(all)
	}
	names := make([]string, want)
	for i, s := range best {
		names[i] = t.nodes[s.node].Name
	}
	slices.SortFunc(names, topology.CompareNames)
	return names, nil
}

func (t *timeline) runsJobOf(r *job.Reservation, index int) bool {
	for b := range t.runningOn(index) {
		if b.job.Request.Reservation == r.Name {
			return true
		}
	}
	return false
}
