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

// PlaceReservation returns the nodes for a reservation, which must have a name and replaces any other of that name.
// It checks those that the reservation names. If there are none, it picks count nodes of the partition, or all of them
// if count is 0.
//
// Maintenance may overlap other reservations. Jobs that would still run are in the way unless ignoreJobs is set.
func PlaceReservation(
	now time.Time, s Snapshot, r job.Reservation, count int, partitionName string, ignoreJobs bool,
) ([]string, error) {
	p := s.Cluster.partition(partitionName)
	switch {
	case p == nil:
		return nil, s.Cluster.noSuchPartition(partitionName).err
	case timeUntilEnd(&r, r.Start) <= 0 || timeUntilEnd(&r, now) <= 0:
		return nil, fmt.Errorf("the reservation would end at %s, which is past or before its start; "+
			"change EndTime or Duration", momentText(r.End))
	case len(r.Nodes) == 0 && count <= 0 && partitionName == "":
		return nil, errors.New("a reservation needs nodes; give Nodes, NodeCnt or PartitionName")
	}
	search := reservationSearch{
		timeline:   &timeline{Cluster: s.Cluster, now: now},
		wanted:     &r,
		ignoreJobs: ignoreJobs,
		overlaps:   map[string]time.Time{},
	}
	search.bookRunning(s.Running)
	switch {
	case len(r.Nodes) > 0:
		return search.checkNamed(r.Nodes)
	case count > 0:
		return search.pick(p, count)
	}
	var all []string
	for _, node := range p.nodes {
		all = append(all, s.Cluster.nodes[node].Name)
	}
	return search.checkNamed(all)
}

// reservationSearch finds or checks the nodes of one reservation.
type reservationSearch struct {
	*timeline
	wanted     *job.Reservation
	ignoreJobs bool
	// overlaps has the results of overlapWith so far, with the zero time for no overlap.
	overlaps map[string]time.Time
}

// overlapWith finds the first occurrence of another reservation that may not share a node with the wanted one.
func (s *reservationSearch) overlapWith(name string) (start time.Time, overlaps bool) {
	if name == s.wanted.Name || s.wanted.Maintenance {
		return time.Time{}, false
	}
	start, known := s.overlaps[name]
	if !known {
		start, _ = s.occurrences[name][0].FirstOverlap(*s.wanted, s.now)
		s.overlaps[name] = start
	}
	return start, !start.IsZero()
}

// checkNamed returns the names in order if every node can be reserved.
func (s *reservationSearch) checkNamed(names []string) ([]string, error) {
	names = topology.Distinct(names)
	for _, name := range names {
		node, known := s.byName[name]
		if !known {
			return nil, fmt.Errorf("there is no node %.60q; change Nodes (`sinfo` lists them)", name)
		}
		if err := s.checkNode(node); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// checkNode says which reservation or job is in the way on a node, or returns nil.
func (s *reservationSearch) checkNode(node int) error {
	n := &s.nodes[node]
	r := s.wanted
	for _, other := range n.reservations.all {
		if start, overlaps := s.overlapWith(other.Name); overlaps {
			return fmt.Errorf("node %s is in reservation %s from %s; choose other nodes or another time",
				n.Name, other.Name, momentText(start))
		}
	}
	if s.ignoreJobs {
		return nil
	}
	for b := range s.runningOn(node) {
		endsInTime := b.end <= max(soon, r.Start.Sub(s.now))
		if endsInTime || !b.job.State.Active() || b.job.Request.Reservation == r.Name {
			continue
		}
		until := "with no time limit"
		if b.end < never {
			until = "until " + momentText(s.now.Add(b.end))
		}
		return fmt.Errorf("node %s runs job %s %s; start later, or add Flags=IGNORE_JOBS", n.Name, b.job.Label(), until)
	}
	return nil
}

// pick takes the cheapest nodes of a partition: from one island if it can, and then from the smallest.
func (s *reservationSearch) pick(p *partition, count int) ([]string, error) {
	var free []candidate
	for _, node := range p.nodes {
		if n := &s.nodes[node]; n.Unavailable == "" && s.checkNode(node) == nil {
			free = append(free, candidate{node: node, island: n.island, cost: s.costOf(node)})
		}
	}
	if len(free) < count {
		return nil, fmt.Errorf("partition %s has %s free for that time, not %d; "+
			"lower NodeCnt, start later, or add Flags=IGNORE_JOBS", p.Name, job.Counted(len(free), "node"), count)
	}
	var best []candidate
	bestIslandSize := 0
	for island := range byIsland(free) {
		if len(island) < count {
			continue
		}
		picked := cheapest(island, count)
		isBetter := best == nil || cmp.Or(
			cmp.Compare(totalsOf(picked).cost, totalsOf(best).cost),
			cmp.Compare(len(island), bestIslandSize),
		) < 0
		if isBetter {
			best = picked
			bestIslandSize = len(island)
		}
	}
	if best == nil {
		best = cheapest(free, count)
	}
	var names []string
	for _, c := range best {
		names = append(names, s.nodes[c.node].Name)
	}
	return topology.Distinct(names), nil
}

func cheapest(candidates []candidate, count int) []candidate {
	byCost := func(a, b candidate) int { return cmp.Compare(a.cost, b.cost) }
	return slices.SortedStableFunc(slices.Values(candidates), byCost)[:count]
}

// What makes a node a worse choice for a reservation. Each outweighs all those after it. So a reservation that is
// replaced keeps its nodes, above all where its jobs run, and otherwise takes idle nodes without GPUs.
const (
	costOfNoOwnJob = 8
	costOfNewNode  = 4
	costOfBusyNode = 2
	costOfGPUs     = 1
)

func (s *reservationSearch) costOf(node int) (cost int) {
	n := &s.nodes[node]
	if !s.runsOwnJob(node) {
		cost += costOfNoOwnJob
	}
	if !slices.ContainsFunc(n.reservations.all, func(old *job.Reservation) bool { return old.Name == s.wanted.Name }) {
		cost += costOfNewNode
	}
	if !s.isIdle(node) {
		cost += costOfBusyNode
	}
	if len(n.gpus) > 0 {
		cost += costOfGPUs
	}
	return cost
}

func (s *reservationSearch) runsOwnJob(node int) bool {
	for b := range s.runningOn(node) {
		if b.job.Request.Reservation == s.wanted.Name {
			return true
		}
	}
	return false
}
