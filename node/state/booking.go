package state

// This file is the last guard against booking anything twice. The scheduler has checked all of it already, but on a
// snapshot that may be out of date by the time that its plan is applied.

import (
	"iter"
	"slices"

	"skerry/job"
)

// isFree reports whether a job can have all of an allocation now.
func (s *State) isFree(wanted job.Allocation) bool {
	for i := range wanted {
		alloc := &wanted[i]
		n := s.nodes[alloc.Node]
		if n == nil || n.Down != nil || !s.hasFreeCPUsAndMemory(n, alloc) || !s.hasFreeDevices(n, alloc) {
			return false
		}
	}
	return len(wanted) > 0 && s.clusterHasFree(wanted.OfCluster())
}

// bookedOn yields the allocs that are booked on a node, in no fixed order.
func (s *State) bookedOn(n *Node) iter.Seq[*job.NodeAlloc] {
	return func(yield func(*job.NodeAlloc) bool) {
		for id := range s.involved[n.Name] {
			held := s.jobs[id].Allocation.On(n.Name)
			if held != nil && !held.Released && !yield(held) {
				return
			}
		}
	}
}

func (s *State) hasFreeCPUsAndMemory(n *Node, wanted *job.NodeAlloc) bool {
	memory := wanted.Memory
	for held := range s.bookedOn(n) {
		if intersect(held.CPUs, wanted.CPUs) {
			return false
		}
		memory += held.Memory
	}
	return memory <= n.Hardware.Memory
}

func intersect(a, b []int) bool {
	return slices.ContainsFunc(a, func(id int) bool { return slices.Contains(b, id) })
}

// hasFreeDevices checks the pools of GPUs and of counted devices.
func (s *State) hasFreeDevices(n *Node, wanted *job.NodeAlloc) bool {
	if len(wanted.GPUs)+len(wanted.Pools) == 0 {
		return true
	}
	if s.inFormat1() {
		return s.hasFreeGPUsInFormat1(n, wanted)
	}
	pools := job.PoolsOf(&n.Hardware)
	used := make([]int64, len(pools))
	for held := range s.bookedOn(n) {
		for pool, amount := range held.Devices(&n.Hardware, pools) {
			if pool >= 0 {
				used[pool] += amount
			}
		}
	}
	for pool, amount := range wanted.Devices(&n.Hardware, pools) {
		if pool < 0 || amount > pools[pool].Size-used[pool] {
			return false
		}
		used[pool] += amount
	}
	return true
}

// clusterHasFree checks the cluster's own pools.
func (s *State) clusterHasFree(wanted job.Quantities) bool {
	for _, q := range wanted {
		free := s.Settings.Policy.Resources.Of(q.Resource)
		for _, j := range s.Booked() {
			free -= j.Allocation.OfCluster().Of(q.Resource)
		}
		if q.Amount > free {
			return false
		}
	}
	return true
}
