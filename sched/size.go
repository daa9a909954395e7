package sched

import (
	"cmp"
	"errors"
	"fmt"

	"skerry/job"
	"skerry/sched/internal/arith"
	"skerry/topology"
)

// many is more nodes, tasks or GPUs than any request may name. As a bound, it means that there is none.
const many = job.MaxTasks + 1

// size is the counts of a job.Shape, with its options resolved against each other. It depends on no cluster.
//
// What gets placed is units. A unit is one task with its GPUs or, under --ntasks-per-gpu, one GPU with its tasks.
type size struct {
	minNodes, maxNodes int
	wantsMostNodes     bool // It takes as many nodes as it can, and not as few.
	spreadsEvenly      bool // Its units are spread over its nodes, and do not fill each in turn.

	// units is the count in all. If it is zero, each node takes mostPerNode.
	units                     int
	leastPerNode, mostPerNode int
	tasksPerUnit, gpusPerUnit int

	gpusPerNode int
	// gpusInAll is --gpus. These may be on any of the job's nodes, as long as each has one.
	gpusInAll int
	// The shape's job.GPUMemory is leastGPUMemory if the job takes whole GPUs, and otherwise gpuShare.
	// Beside a share, leastGPUMemory is set only to try larger cards.
	leastGPUMemory, gpuShare int64
}

func (z *size) wantsWholeGPUs() bool { return z.gpusPerUnit+z.gpusPerNode+z.gpusInAll > 0 }

func (z *size) usesGPUs() bool { return z.wantsWholeGPUs() || z.gpuShare > 0 }

// resolve fills a zero size in, or says which options contradict each other.
func (z *size) resolve(s *job.Shape) error {
	if err := s.CheckRanges(); err != nil {
		return err
	}
	z.minNodes = max(1, s.MinNodes)
	z.maxNodes = cmp.Or(s.MaxNodes, many)
	z.units = s.Tasks
	z.mostPerNode = s.TasksPerNode
	z.tasksPerUnit = 1
	z.gpusPerUnit = s.GPUsPerTask
	z.gpusPerNode = s.GPUsPerNode
	z.gpusInAll = s.GPUs
	if z.minNodes > z.maxNodes {
		return fmt.Errorf("--nodes=%d-%d is not a rising range", s.MinNodes, s.MaxNodes)
	}
	namedNodes, err := z.resolveNamedNodes(s)
	if err != nil {
		return err
	}
	if err := z.resolveGPUs(s); err != nil {
		return err
	}
	if err := z.resolveNodes(namedNodes); err != nil {
		return err
	}
	switch {
	case z.units > 0: // Each node gets at least one unit, and what the others cannot hold.
		z.mostPerNode = min(z.mostPerNode, z.units-z.minNodes+1)
		z.leastPerNode = max(1, z.units-(z.maxNodes-1)*z.mostPerNode)
	case z.gpusInAll == 0 && s.MaxNodes == 0: // Nothing calls for more nodes.
		z.maxNodes = z.minNodes
	}
	z.wantsMostNodes = (s.Spread || s.MaxNodes > 0) && z.maxNodes > z.minNodes
	z.spreadsEvenly = s.Spread || s.MinNodes > 0 || namedNodes > 1 || s.Exclusive == job.ExclusiveNode
	return nil
}

// resolveNamedNodes counts the nodes that the job names. An arbitrary layout names all that it gets.
func (z *size) resolveNamedNodes(s *job.Shape) (int, error) {
	if s.Layout.Kind != job.Arbitrary {
		return countDistinct(s.Nodes), nil
	}
	hosts, err := s.ArbitraryHosts()
	if err != nil {
		return 0, err
	}
	named := countDistinct(hosts)
	z.units = len(hosts)
	z.minNodes = named
	z.maxNodes = named
	return named, nil
}

func countDistinct(names []string) int {
	if len(names) < 2 {
		return len(names)
	}
	return len(topology.Distinct(names))
}

// resolveNodes narrows the range of nodes to what the units, the GPUs and the named nodes allow.
func (z *size) resolveNodes(namedNodes int) error {
	if z.units == 0 {
		z.mostPerNode = max(1, z.mostPerNode)
		z.leastPerNode = z.mostPerNode
	} else {
		// As in Slurm, -N gives way to a smaller -n.
		z.minNodes = min(z.minNodes, z.units)
		z.maxNodes = min(z.maxNodes, z.units)
		z.mostPerNode = cmp.Or(z.mostPerNode, z.units)
		if z.mostPerNode*z.maxNodes < z.units {
			return fmt.Errorf(
				"%s with at most %s on each cannot hold %d; raise --nodes or --ntasks-per-node, or lower --ntasks",
				job.Counted(z.maxNodes, "node"), job.Counted(z.mostPerNode*z.tasksPerUnit, "task"),
				z.units*z.tasksPerUnit)
		}
		z.minNodes = max(z.minNodes, arith.CeilDiv(z.units, z.mostPerNode))
	}
	if z.gpusInAll > 0 {
		if z.minNodes > z.gpusInAll {
			return fmt.Errorf("--gpus=%d leaves some of the job's %d nodes without a GPU; "+
				"raise --gpus or use fewer nodes", z.gpusInAll, z.minNodes)
		}
		z.maxNodes = min(z.maxNodes, z.gpusInAll)
	}
	if namedNodes > z.maxNodes {
		return fmt.Errorf("--nodelist names %d nodes, but the job can use only %d; "+
			"raise --nodes and --ntasks, or name fewer", namedNodes, z.maxNodes)
	}
	z.minNodes = max(z.minNodes, namedNodes)
	return nil
}

// resolveGPUs derives the counts that the options for GPUs imply.
func (z *size) resolveGPUs(s *job.Shape) error {
	if s.TasksPerGPU > 0 {
		if err := z.makeEachGPUAUnit(s); err != nil {
			return err
		}
	}
	if !z.wantsWholeGPUs() {
		z.gpuShare = s.Resources.Of(job.GPUMemory)
		return nil
	}
	z.leastGPUMemory = s.Resources.Of(job.GPUMemory)
	if z.gpusInAll > 0 && z.gpusPerNode > 0 {
		nodes := z.gpusInAll / z.gpusPerNode
		if z.gpusInAll%z.gpusPerNode != 0 || nodes < z.minNodes || nodes > z.maxNodes {
			return fmt.Errorf("--gpus=%d is not %d on each of the job's nodes; "+
				"give only one of --gpus and --gpus-per-node", z.gpusInAll, z.gpusPerNode)
		}
		z.minNodes = nodes
		z.maxNodes = nodes
		z.gpusInAll = 0
	}
	if z.gpusPerUnit > 0 {
		return z.countUnitsByGPUs()
	}
	return nil
}

// makeEachGPUAUnit applies --ntasks-per-gpu.
func (z *size) makeEachGPUAUnit(s *job.Shape) error {
	tasks := s.TasksPerGPU
	switch {
	case s.GPUsPerTask > 0 || s.Layout.Kind == job.Arbitrary:
		return errors.New("--ntasks-per-gpu cannot go with --gpus-per-task or an arbitrary distribution; drop one")
	case z.units%tasks != 0 || z.mostPerNode%tasks != 0:
		return fmt.Errorf("--ntasks and --ntasks-per-node must be multiples of --ntasks-per-gpu=%d", tasks)
	case z.units == 0 && z.mostPerNode == 0 && !z.wantsWholeGPUs():
		return errors.New("--ntasks-per-gpu needs a count; add --gpus or --ntasks")
	}
	z.units /= tasks
	z.mostPerNode /= tasks
	z.tasksPerUnit = tasks
	z.gpusPerUnit = 1
	return nil
}

// countUnitsByGPUs turns the counts of GPUs into counts of units, for a job whose units bring GPUs of their own.
func (z *size) countUnitsByGPUs() error {
	if z.gpusInAll > 0 {
		units := z.gpusInAll / z.gpusPerUnit
		if z.gpusInAll%z.gpusPerUnit != 0 || z.units != 0 && z.units != units {
			return fmt.Errorf("--gpus=%d is not what the job's tasks add up to; drop --gpus, or change --ntasks",
				z.gpusInAll)
		}
		z.units = units
		z.gpusInAll = 0
	}
	if z.gpusPerNode > 0 {
		units := z.gpusPerNode / z.gpusPerUnit
		if units == 0 || z.units == 0 && z.mostPerNode > units {
			return fmt.Errorf("a node's tasks need more than the %s asked for on each node; "+
				"raise --gpus-per-node or drop it", job.Counted(z.gpusPerNode, "GPU"))
		}
		z.mostPerNode = min(cmp.Or(z.mostPerNode, units), units)
	}
	return nil
}

// booksOnEachNode reports whether the job books a resource of its shape's list on each of its nodes.
// That is not so of the cluster's resources, nor of the memory that it requires of whole GPUs.
func (z *size) booksOnEachNode(r job.Resource) bool {
	return !r.OfCluster() && (r != job.GPUMemory || z.gpuShare > 0)
}

// Need is the least that a waiting job asks for. Memory is zero unless the job names it.
func Need(j *job.Job) job.Amount {
	var z size
	if z.resolve(j.Request.Shape()) != nil {
		return job.Amount{Nodes: 1, Tasks: 1, CPUs: 1}
	}
	return z.need(j.Request.Shape())
}

// need is the least that any placement of the job books.
func (z *size) need(s *job.Shape) job.Amount {
	nodes := z.minNodes
	units := cmp.Or(z.units, nodes*z.mostPerNode)
	tasks := units * z.tasksPerUnit
	gpus := max(z.gpusInAll, nodes*z.gpusPerNode, units*z.gpusPerUnit)
	tasksWithOwnCPUs := tasks
	if s.Overcommit {
		tasksWithOwnCPUs = nodes
	}
	cpus := max(tasksWithOwnCPUs*max(1, s.CPUsPerTask), nodes*s.MinCPUs, gpus*s.CPUsPerGPU)
	need := job.Amount{
		Nodes:  nodes,
		Tasks:  tasks,
		CPUs:   cpus,
		GPUs:   gpus,
		Memory: arith.Times(s.MemPerNode, nodes) + arith.Times(s.MemPerCPU, cpus) + arith.Times(s.MemPerGPU, gpus),
	}
	for _, q := range s.Resources {
		if z.booksOnEachNode(q.Resource) {
			q.Amount = arith.Times(q.Amount, nodes)
		} else if !q.Resource.OfCluster() {
			continue
		}
		need.Others = append(need.Others, q)
	}
	return need
}
