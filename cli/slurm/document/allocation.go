package document

// This file describes what a job has on each of its nodes, core by core.

import (
	"skerry/cli/slurm/format"
	"skerry/job"
	"skerry/node/api"
)

// nodeIndex finds nodes by name. It asks for the cluster only when the first is needed.
type nodeIndex struct{ byName map[string]*api.Node }

// find returns nil for a node that has left the cluster.
func (x *nodeIndex) find(formatter *format.Formatter, name string) *api.Node {
	if x.byName == nil {
		x.byName = map[string]*api.Node{}
		nodes := formatter.LoadCluster().Nodes
		for i := range nodes {
			x.byName[nodes[i].Name] = &nodes[i]
		}
	}
	return x.byName[name]
}

// describeAllocation returns nil for a job that has none, which is the one null that Slurm writes in a job.
func describeAllocation(r format.JobRow, nodes *nodeIndex) Object {
	if !r.HasAllocation() {
		return nil
	}
	var allocs []Object
	for i := range r.Allocation {
		alloc := &r.Allocation[i]
		stepCPUs, stepMemory := heldBySteps(r.Job, alloc.Node)
		allocs = append(allocs, Object{
			"index":   i,
			"name":    alloc.Node,
			"cpus":    Object{"count": len(alloc.CPUs), "used": stepCPUs},
			"memory":  Object{"allocated": alloc.Memory.MiB(), "used": stepMemory.MiB()},
			"sockets": describeSockets(nodes.find(r.Formatter, alloc.Node), alloc.CPUs),
		})
	}
	return Object{
		"select_type":      List("CORE"),
		"cpus":             r.Amount().CPUs,
		"threads_per_core": SetOr(r.Request.Shape().ThreadsPerCore, Unset),
		"nodes": Object{
			"count":       len(allocs),
			"list":        r.NodeList(),
			"select_type": List("ONE_ROW"),
			"whole":       r.Request.Shape().Exclusive == job.ExclusiveNode,
			"allocation":  allocs,
		},
	}
}

// heldBySteps is what Slurm calls used: the part of an alloc that running steps keep from other steps.
func heldBySteps(j *job.Job, node string) (cpus int, memory job.Bytes) {
	for _, step := range j.Steps {
		if step.State.Ended() || step.Overlap || !format.IsNumbered(step) {
			continue
		}
		if alloc := step.On(node); alloc != nil {
			cpus += len(alloc.CPUs)
			memory += alloc.Memory
		}
	}
	return cpus, memory
}

// describeSockets takes a node's sockets and cores to be alike, as the rest of Slurm's model does.
func describeSockets(n *api.Node, cpus []int) []Object {
	sockets := List[Object]()
	if n == nil {
		return sockets
	}
	isAllocated := map[int]bool{}
	for _, cpu := range cpus {
		isAllocated[cpu/format.ThreadsPerCore(n)] = true
	}
	for socket := range n.Sockets {
		cores := make([]Object, format.CoresPerSocket(n))
		for i := range cores {
			status := "UNALLOCATED"
			if isAllocated[socket*len(cores)+i] {
				status = "ALLOCATED"
			}
			cores[i] = Object{"index": i, "status": List(status)}
		}
		sockets = append(sockets, Object{"index": socket, "cores": cores})
	}
	return sockets
}
