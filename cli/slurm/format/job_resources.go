package format

import (
	"skerry/job"
	"skerry/sched"
	"skerry/topology"
)

// This file has what a listing says of a job's nodes, CPUs and memory.

// HasAllocation reports whether the job runs or has run. It is false for a requeued job that is waiting, even if that
// still has the nodes of its last run.
func (r JobRow) HasAllocation() bool { return r.State != job.Pending && len(r.Allocation) > 0 }

// Amount is what the job or step was allocated or, before the job starts, the least that it needs.
func (r JobRow) Amount() job.Amount {
	switch {
	case r.Step != nil:
		_, total := r.StepExtent(r.Step)
		return total
	case r.HasAllocation():
		return r.Allocation.Total()
	}
	return sched.Need(r.Job)
}

// NodeCount is the nodes of Amount. For a job that waits, it allows for how many CPUs the largest node has.
func (r JobRow) NodeCount() int {
	amount := r.Amount()
	shape := r.Request.Shape()
	if r.Step != nil || r.State != job.Pending || amount.Tasks <= amount.Nodes || shape.MaxNodes == amount.Nodes {
		return amount.Nodes
	}
	cpusPerTask := max(1, shape.CPUsPerTask)
	tasksPerNode := r.mostCPUsIn(r.Partition) / cpusPerTask
	if tasksPerNode == 0 || shape.Overcommit {
		return amount.Nodes
	}
	return max(amount.Nodes, (amount.Tasks+tasksPerNode-1)/tasksPerNode)
}

// mostCPUsIn is the CPUs of a partition's largest node. It is worked out once for a listing.
func (f *Formatter) mostCPUsIn(partition string) int {
	if f.mostCPUs == nil {
		f.mostCPUs = map[string]int{}
		nodes := f.LoadCluster().Nodes
		for i := range nodes {
			for _, name := range nodes[i].Partitions {
				f.mostCPUs[name] = max(f.mostCPUs[name], nodes[i].CPUs)
			}
		}
	}
	return f.mostCPUs[partition]
}

// Allocated is the Amount of a job or step that has started, with its GPUs counted by model too.
// A step has all of its job's counted devices.
func (r JobRow) Allocated() job.Amount {
	amount := r.Amount()
	for i := range r.Allocation {
		alloc := &r.Allocation[i]
		if r.Step == nil {
			amount.Others = amount.Others.Plus(gpusByModel(alloc, alloc.GPUs)...)
		} else if stepAlloc := r.Step.On(alloc.Node); stepAlloc != nil {
			amount.Others = amount.Others.Plus(gpusByModel(alloc, stepAlloc.GPUs)...).Plus(countedDevices(alloc)...)
		}
	}
	return amount
}

// Requested is what the job asked for, with the default memory filled in and the type of its GPUs.
func (r JobRow) Requested() job.Amount {
	need := sched.Need(r.Job)
	shape := r.Request.Shape()
	need.Others = need.Others.Plus(typedGPUs(shape.GPUType, need.Of(job.GPU))...)
	namesMemory := shape.MemPerNode+shape.MemPerCPU+shape.MemPerGPU != 0
	switch {
	case namesMemory && need.Memory != 0:
	case r.HasAllocation():
		need.Memory = r.Allocation.Total().Memory
	default:
		need.Memory = job.Bytes(need.CPUs) * r.defaultMemoryPerCPU()
	}
	return need
}

// AllocatedOrRequested is Allocated once the job has an allocation, and Requested until then.
func (r JobRow) AllocatedOrRequested() job.Amount {
	if r.HasAllocation() {
		return r.Allocated()
	}
	return r.Requested()
}

// defaultMemoryPerCPU is what a job that names no memory got for each CPU, or will get.
func (r JobRow) defaultMemoryPerCPU() job.Bytes {
	if r.HasAllocation() {
		first := &r.Allocation[0]
		return first.Memory / job.Bytes(max(1, len(first.CPUs)))
	}
	return DefaultMemoryPerCPU(r.LoadCluster(), r.Partition)
}

// MinMemory is the memory option that the job gave or got by default, and whether that is for each CPU or each node.
func (r JobRow) MinMemory() (size job.Bytes, perCPU bool) {
	shape := r.Request.Shape()
	switch {
	case shape.MemPerNode > 0 || shape.MemPerGPU > 0 || shape.AllMemory:
		return shape.MemPerNode, false
	case shape.MemPerCPU > 0:
		return shape.MemPerCPU, true
	}
	return r.defaultMemoryPerCPU(), true
}

// MinCPUsPerNode is the fewest CPUs that the job needs on each of its nodes.
func (r JobRow) MinCPUsPerNode() int {
	shape := r.Request.Shape()
	return max(shape.MinCPUs, max(1, shape.CPUsPerTask)*max(1, shape.TasksPerNode))
}

// NodeList is the host list of the job or the step. It is empty while the job waits.
func (r JobRow) NodeList() string {
	switch {
	case r.Step != nil:
		nodes, _ := r.StepExtent(r.Step)
		return topology.Compress(nodes)
	case !r.HasAllocation():
		return ""
	case len(r.Allocation) == 1:
		return r.Allocation[0].Node
	}
	return topology.Compress(r.Allocation.Nodes())
}

// BatchHost is the node that runs the script.
func (r JobRow) BatchHost() string {
	if !r.HasAllocation() {
		return "n/a"
	}
	return r.Allocation[0].Node
}

// OverSubscribe is Slurm's word for whose jobs may be on the same nodes.
func (r JobRow) OverSubscribe() string {
	switch r.Request.Shape().Exclusive {
	case job.ExclusiveNode:
		return "NO"
	case job.ExclusiveUser:
		return "USER"
	}
	return "OK"
}
