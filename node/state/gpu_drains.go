package state

// This file keeps a drain with its card when the node's list of GPUs shifts. Admins name a card by its current index,
// and so does everything that reads a Node. From format 2 on, the state remembers the card's identity instead.

import (
	"maps"
	"slices"

	"skerry/node/schema"
	"skerry/topology"
)

// maxGPUDrains bounds a node's drains, which outlast their cards. Past it, the oldest of an absent card is dropped.
const maxGPUDrains = 256

// GPUDrain is an admin's order to keep jobs off one card.
type GPUDrain struct {
	GPU topology.GPUID `json:"gpu,omitzero"`
	// Index is where the card was last seen. It counts only while GPU is zero, which is so for a card that has been
	// absent since the upgrade to format 2.
	Index  int           `json:"index,omitzero"`
	Notice schema.Notice `json:"notice"`
}

// find returns the card's index in a node's list, or -1 if it is not there.
func (d GPUDrain) find(gpus []topology.GPU) int {
	switch {
	case d.GPU != topology.GPUID{}:
		return d.GPU.Find(gpus)
	case d.Index < len(gpus):
		return d.Index
	}
	return -1
}

// locateGPUDrains derives OffGPUs and GPUDrains from DrainedGPUs and the node's current hardware, and lets each drain
// learn any name that its card has gained. A node that has only the indexes of format 1 gets its DrainedGPUs from them.
func (n *Node) locateGPUDrains() {
	drains := slices.Clone(n.DrainedGPUs)
	if len(drains) == 0 {
		for _, index := range n.OffGPUs {
			drains = append(drains, GPUDrain{Index: index, Notice: n.GPUDrains[index]})
		}
	}
	if len(drains) == 0 {
		return
	}
	n.DrainedGPUs = drains
	n.GPUDrains = nil
	for i := range drains {
		drain := &drains[i]
		index := drain.find(n.Hardware.GPUs)
		if index < 0 {
			continue
		}
		drain.GPU = drain.GPU.Updated(topology.IdentifyGPU(n.Hardware.GPUs, index))
		drain.Index = index
		if n.GPUDrains == nil {
			n.GPUDrains = map[int]schema.Notice{}
		}
		n.GPUDrains[index] = drain.Notice
	}
	n.OffGPUs = slices.Sorted(maps.Keys(n.GPUDrains))
}

// changeGPUs drains the cards at some current indexes, or resumes them if the notice is nil.
// The node is a copy, which the caller then stores.
func (s *State) changeGPUs(n *Node, indexes []int, notice *schema.Notice) {
	if s.Format < 2 {
		n.changeGPUsInFormat1(indexes, notice)
		return
	}
	gpus := n.Hardware.GPUs
	isNamed := func(d GPUDrain) bool { return slices.Contains(indexes, d.find(gpus)) }
	drains := slices.DeleteFunc(slices.Clone(n.DrainedGPUs), isNamed)
	for index := range gpus {
		if notice != nil && slices.Contains(indexes, index) {
			drains = append(drains, GPUDrain{GPU: topology.IdentifyGPU(gpus, index), Index: index, Notice: *notice})
		}
	}
	for len(drains) > maxGPUDrains {
		absent := slices.IndexFunc(drains, func(d GPUDrain) bool { return d.find(gpus) < 0 })
		if absent < 0 {
			break
		}
		drains = slices.Delete(drains, absent, absent+1)
	}
	n.DrainedGPUs = nil
	if len(drains) > 0 {
		n.DrainedGPUs = drains
	}
	n.OffGPUs = nil
	n.GPUDrains = nil
}

// identifyGPUs is the upgrade to format 2 of every drain and every alloc that is still booked. It must run while the
// nodes have the hardware that those indexes refer to.
func (s *State) identifyGPUs() {
	for name, old := range s.nodes {
		n := *old
		n.locateGPUDrains()
		s.nodes[name] = &n
	}
	for _, old := range s.Booked() {
		if old.Allocation.Total().GPUs == 0 {
			continue
		}
		j := copyJob(old)
		j.Allocation = slices.Clone(j.Allocation)
		for i := range j.Allocation {
			alloc := &j.Allocation[i]
			if n := s.nodes[alloc.Node]; n != nil && !alloc.Released {
				alloc.IdentifyGPUs(n.Hardware.GPUs)
			}
		}
		s.store(old, j) // Nothing has happened to the job, so the entry has no effects for it.
	}
}
