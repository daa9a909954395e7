package sched

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"skerry/job"
	"skerry/topology"
)

// many is more nodes, tasks or GPUs than any request may name.
const many = job.MaxTasks + 1

// size is the counts of a Shape with its options resolved against each other.
//
// What gets placed is units. A unit is one task with its GPUs or, under
// --ntasks-per-gpu, one GPU with its tasks.
type size struct {
	minNodes, maxNodes int
	widest             bool // Take as many nodes as possible, not as few.
	even               bool // Spread the units over the nodes, instead of filling each in turn.

	units       int // In all. Zero means that each node takes `most`.
	least, most int // Units on one node.

	tasksPerUnit, gpusPerUnit int
	gpusPerNode               int
	pooledGPUs                int // --gpus: to be found anywhere, at least one on each node.
}

func (z *size) wantsGPUs() bool { return z.gpusPerUnit+z.gpusPerNode+z.pooledGPUs > 0 }

// resolve fills z in, or says which options contradict each other.
func (z *size) resolve(s *job.Shape) error {
	if err := checkRanges(s); err != nil {
		return err
	}
	z.minNodes, z.maxNodes = max(1, s.MinNodes), s.MaxNodes+many*flag(s.MaxNodes == 0)
	z.units = s.Tasks
	z.most = s.TasksPerNode
	z.tasksPerUnit = 1
	z.gpusPerUnit = s.GPUsPerTask
	z.gpusPerNode = s.GPUsPerNode
	z.pooledGPUs = s.GPUs
	if z.minNodes > z.maxNodes {
		return fmt.Errorf("--nodes=%d-%d is not a rising range", s.MinNodes, s.MaxNodes)
	}
	named := len(s.Nodes)
	if named > 1 {
		named = len(distinct(s.Nodes))
	}
	if s.Layout.Kind == job.Arbitrary {
		hosts, err := arbitraryHosts(s)
		if err != nil {
			return err
		}
		named = len(distinct(hosts))
		z.units = len(hosts)
		z.minNodes = named
		z.maxNodes = named
	}
	if z.wantsGPUs() || s.TasksPerGPU > 0 {
		if err := z.resolveGPUs(s); err != nil {
			return err
		}
	}
	if z.units == 0 {
		z.most = max(1, z.most)
		z.least = z.most
	} else {
		// As in Slurm, -N gives way to a smaller -n.
		z.minNodes, z.maxNodes = min(z.minNodes, z.units), min(z.maxNodes, z.units)
		z.most = cmp.Or(z.most, z.units)
		if z.most*z.maxNodes < z.units {
			return fmt.Errorf("%s with at most %s on each cannot hold %d; raise --nodes or --ntasks-per-node, or lower --ntasks",
				job.Counted(z.maxNodes, "node"), job.Counted(z.most*z.tasksPerUnit, "task"), z.units*z.tasksPerUnit)
		}
		z.minNodes = max(z.minNodes, ceilDiv(z.units, z.most))
	}
	if z.pooledGPUs > 0 {
		if z.minNodes > z.pooledGPUs {
			return fmt.Errorf("--gpus=%d leaves some of the job's %d nodes without a GPU; raise --gpus or use fewer nodes", z.pooledGPUs, z.minNodes)
		}
		z.maxNodes = min(z.maxNodes, z.pooledGPUs)
	}
	if named > z.maxNodes {
		return fmt.Errorf("--nodelist names %d nodes, but the job can use only %d; raise --nodes and --ntasks, or name fewer", named, z.maxNodes)
	}
	z.minNodes = max(z.minNodes, named)
	if z.units > 0 {
		z.most = min(z.most, z.units-z.minNodes+1)
		z.least = max(1, z.units-(z.maxNodes-1)*z.most)
	} else if z.pooledGPUs == 0 && s.MaxNodes == 0 {
		z.maxNodes = z.minNodes
	}
	z.widest = (s.Spread || s.MaxNodes > 0) && z.maxNodes > z.minNodes
	z.even = s.Spread || s.MinNodes > 0 || named > 1 || s.Exclusive == job.ExclusiveNode
	return nil
}

// resolveGPUs derives the counts that the GPU options imply.
func (z *size) resolveGPUs(s *job.Shape) error {
	if per := s.TasksPerGPU; per > 0 {
		switch {
		case s.GPUsPerTask > 0 || s.Layout.Kind == job.Arbitrary:
			return errors.New("--ntasks-per-gpu cannot go with --gpus-per-task or an arbitrary distribution; drop one")
		case z.units%per != 0 || z.most%per != 0:
			return fmt.Errorf("--ntasks and --ntasks-per-node must be multiples of --ntasks-per-gpu=%d", per)
		case z.units == 0 && z.most == 0 && !z.wantsGPUs():
			return errors.New("--ntasks-per-gpu needs a count; add --gpus or --ntasks")
		}
		z.units, z.most, z.tasksPerUnit, z.gpusPerUnit = z.units/per, z.most/per, per, 1
	}
	if z.pooledGPUs > 0 && z.gpusPerNode > 0 {
		nodes := z.pooledGPUs / z.gpusPerNode
		if z.pooledGPUs%z.gpusPerNode != 0 || nodes < z.minNodes || nodes > z.maxNodes {
			return fmt.Errorf("--gpus=%d is not %d on each of the job's nodes; give only one of --gpus and --gpus-per-node", z.pooledGPUs, z.gpusPerNode)
		}
		z.minNodes = nodes
		z.maxNodes = nodes
		z.pooledGPUs = 0
	}
	if z.gpusPerUnit == 0 {
		return nil
	}
	if z.pooledGPUs > 0 {
		units := z.pooledGPUs / z.gpusPerUnit
		if z.pooledGPUs%z.gpusPerUnit != 0 || z.units != 0 && z.units != units {
			return fmt.Errorf("--gpus=%d is not what the job's tasks add up to; drop --gpus, or change --ntasks", z.pooledGPUs)
		}
		z.units = units
		z.pooledGPUs = 0
	}
	if z.gpusPerNode > 0 {
		units := z.gpusPerNode / z.gpusPerUnit
		if units == 0 || z.units == 0 && z.most > units {
			return fmt.Errorf("a node's tasks need more than the %s asked for on each node; raise --gpus-per-node or drop it", job.Counted(z.gpusPerNode, "GPU"))
		}
		z.most = min(cmp.Or(z.most, units), units)
	}
	return nil
}

// checkRanges keeps later products from overflowing, and refuses options that exclude each other.
func checkRanges(s *job.Shape) error {
	for _, n := range [...]int{
		s.MinNodes, s.MaxNodes, s.Tasks, s.TasksPerNode, s.TasksPerCore, s.TasksPerSock, s.TasksPerGPU, s.CPUsPerTask,
		s.CPUsPerGPU, s.MinCPUs, s.ThreadsPerCore, s.GPUs, s.GPUsPerNode, s.GPUsPerTask, s.Switches, s.Layout.Plane,
		s.MinNodes * s.TasksPerNode, max(s.GPUs, s.GPUsPerNode*max(1, s.MinNodes)) * s.TasksPerGPU, len(s.Layout.Hosts),
	} {
		if uint(n) > job.MaxTasks {
			return fmt.Errorf("%d is out of range: a count of nodes, tasks, CPUs or GPUs is at most %d", n, job.MaxTasks)
		}
	}
	ways := flag(s.AllMemory)
	for _, m := range [...]job.Bytes{s.MemPerNode, s.MemPerCPU, s.MemPerGPU} {
		if m < 0 || m > topology.PiB {
			return fmt.Errorf("%d bytes is out of range: memory is at most %s", m, topology.PiB)
		}
		ways += flag(m > 0)
	}
	if ways > 1 {
		return errors.New("--mem, --mem-per-cpu and --mem-per-gpu exclude each other; give one")
	}
	return nil
}

// arbitraryHosts is the node of each rank under --distribution=arbitrary.
func arbitraryHosts(s *job.Shape) ([]string, error) {
	hosts := s.Layout.Hosts
	if len(hosts) < max(1, s.Tasks) {
		return nil, fmt.Errorf("an arbitrary distribution names a node for each of %s, but the list has %d; lengthen --nodelist or SLURM_HOSTFILE",
			job.Counted(max(1, s.Tasks), "task"), len(hosts))
	}
	return hosts[:cmp.Or(s.Tasks, len(hosts))], nil
}

// Need is the least that a waiting job asks for. Memory is zero unless the job names it.
func Need(j *job.Job) (least job.Amount) {
	var z size
	if z.resolve(&j.Request.Shape) != nil {
		return job.Amount{Nodes: 1, Tasks: 1, CPUs: 1}
	}
	z.count(&j.Request.Shape, &least)
	return least
}

// count writes the least that the job needs into a.
func (z *size) count(s *job.Shape, a *job.Amount) {
	units := z.units
	if units == 0 {
		units = z.minNodes * z.most
	}
	nodes := z.minNodes
	tasks := units * z.tasksPerUnit
	gpus := max(z.pooledGPUs, nodes*z.gpusPerNode, units*z.gpusPerUnit)
	busy := tasks
	if s.Overcommit {
		busy = nodes
	}
	cpus := max(busy*max(1, s.CPUsPerTask), nodes*s.MinCPUs, gpus*s.CPUsPerGPU)
	a.Nodes = nodes
	a.Tasks = tasks
	a.CPUs = cpus
	a.GPUs = gpus
	a.Memory = times(s.MemPerNode, nodes) + times(s.MemPerCPU, cpus) + times(s.MemPerGPU, gpus)
}

func distinct(names []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(names), topology.CompareNames))
}
