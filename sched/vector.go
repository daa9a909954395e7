package sched

import (
	"slices"

	"skerry/job"
)

// vector is an amount of each of one node's pools, in the order of job.PoolsOf. It serves for what is free, booked or
// offered. An amount is negative where more is booked than there is, as under a claim or on a node that has shrunk.
//
// A vector is a slice, so its methods change it in place. A nil argument counts as all zeros for add and subtract.
type vector []int64

// sizesOf is the vector that has all of each pool.
func sizesOf(pools []job.Pool) vector {
	sizes := make(vector, len(pools))
	for i := range pools {
		sizes[i] = pools[i].Size
	}
	return sizes
}

func (v vector) cpus() int { return int(v[job.CPUPool]) }

func (v vector) memory() job.Bytes { return job.Bytes(v[job.MemoryPool]) }

// devices is the part for every pool but those of CPUs and memory.
func (v vector) devices() vector { return v[job.FirstGPUPool:] }

func (v vector) add(other vector) {
	for i, amount := range other {
		v[i] += amount
	}
}

func (v vector) subtract(other vector) {
	for i, amount := range other {
		v[i] -= amount
	}
}

// lowerTo makes v the minimum of the two.
func (v vector) lowerTo(other vector) {
	for i, amount := range other {
		v[i] = min(v[i], amount)
	}
}

// fitsIn reports whether there is enough of each pool that v takes anything of.
func (v vector) fitsIn(free vector) bool {
	for i, amount := range v {
		if amount > 0 && amount > free[i] {
			return false
		}
	}
	return true
}

// nodeVectors is a vector for every node. They lie in one slice, so that a copy of them all is one allocation.
type nodeVectors struct {
	amounts vector
	offsets []int // The vector of node n lies between offsets n and n+1.
}

func capacityOf(nodes []node) *nodeVectors {
	all := &nodeVectors{offsets: []int{0}}
	for i := range nodes {
		all.amounts = append(all.amounts, nodes[i].full...)
		all.offsets = append(all.offsets, len(all.amounts))
	}
	return all
}

// of returns a node's vector itself, and not a copy.
func (all *nodeVectors) of(node int) vector {
	return all.amounts[all.offsets[node]:all.offsets[node+1]]
}

func (all *nodeVectors) clone() *nodeVectors {
	return &nodeVectors{amounts: slices.Clone(all.amounts), offsets: all.offsets}
}

// arena makes many small vectors out of few allocations.
type arena struct{ unused vector }

// newVector returns a vector of zeros for a node.
func (a *arena) newVector(n *node) vector {
	const blockSize = 256
	size := len(n.pools)
	if len(a.unused) < size {
		a.unused = make(vector, max(size, blockSize))
	}
	v := a.unused[:size:size]
	a.unused = a.unused[size:]
	return v
}
