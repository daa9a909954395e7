package sched

// This file deals with Node.HeldMemory. A job that names a size gets it, or waits. One that names none would often
// wait for ever beside a small file, since it asks for its exact part of the node, so it makes do with a little less.

import (
	"slices"

	"skerry/job"
)

// memoryLeft is what the node has for jobs just now.
func (n *node) memoryLeft() job.Bytes { return max(0, n.full.memory()-n.HeldMemory) }

// wholeMemory is what a job for all of the node's memory gets: all that is left, as long as that is half.
func (n *node) wholeMemory() job.Bytes {
	if n.HeldMemory <= n.full.memory()/2 {
		return n.memoryLeft()
	}
	return n.full.memory()
}

// dividedMemory is that of which a job's CPUs get their fraction by default. Such a job may need most of what it
// usually gets, so it gives up a tenth at most.
func (n *node) dividedMemory() job.Bytes {
	if n.HeldMemory <= n.full.memory()/10 {
		return n.memoryLeft()
	}
	return n.full.memory()
}

// dropHeldMemory takes it out of a vector.
func (n *node) dropHeldMemory(free vector) {
	free[job.MemoryPool] -= min(int64(n.HeldMemory), max(0, free[job.MemoryPool]))
}

// heldMemoryInWay lists the nodes whose held memory keeps a job from starting now, or from starting even once the
// cluster is empty.
func (t *timeline) heldMemoryInWay(d *demand) []int {
	if !t.hasHeldMemory {
		return nil
	}
	end, _ := t.runsUntil(d, 0, d.shortest)
	for _, with := range []*window{t.fromNow(end), emptyCluster()} {
		without := *with
		without.ignoreHeldMemory = true
		nodes := filter(d.eligible, func(node int) bool {
			return t.nodes[node].HeldMemory > 0 && t.holdsLess(d, node, with, &without)
		})
		if len(nodes) > 0 && t.fits(d, &without) && !t.fits(d, with) {
			return slices.Sorted(slices.Values(nodes))
		}
	}
	return nil
}

// holdsLess reports whether a node can hold less of a job in one window than in another.
func (t *timeline) holdsLess(d *demand, node int, w, other *window) bool {
	here := t.candidateOn(d, node, w)
	there := t.candidateOn(d, node, other)
	return here.units < there.units || here.gpus < there.gpus
}

// noteHeldMemoryInWay adds to the plan the nodes whose held memory keeps a job waiting.
func (p *pass) noteHeldMemoryInWay(d *demand) {
	for _, node := range p.heldMemoryInWay(d) {
		if p.plan.HeldMemoryInWay == nil {
			p.plan.HeldMemoryInWay = map[string]bool{}
		}
		p.plan.HeldMemoryInWay[p.nodes[node].Name] = true
	}
}

// sayHeldMemory names the nodes that could hold the job but for their files.
func (x *explainer) sayHeldMemory(d *demand) {
	const mostShown = 4
	nodes := x.heldMemoryInWay(d)
	for _, node := range nodes[:min(len(nodes), mostShown)] {
		n := &x.nodes[node]
		x.say("Files in /dev/shm hold %s of the %s of memory on %s, outside any job; `skerry status` names them.",
			n.HeldMemory.Exact(), n.full.memory().Exact(), n.Name)
	}
	if len(nodes) > mostShown {
		x.say("`skerry status` shows %s like these.", job.Counted(len(nodes)-mostShown, "more node"))
	}
}
