package sched

import (
	"cmp"
	"fmt"
	"slices"

	"skerry/job"
)

// nodeShortfall compares the least that a job puts on one node with the largest of some nodes.
type nodeShortfall struct {
	cluster *Cluster
	demand  *demand
	nodes   []int
	where   string // It names those nodes for a sentence.
}

// whyNoNodeFits says why none of some nodes, even when empty, can hold the least that the job puts on one.
func (c *Cluster) whyNoNodeFits(d *demand, nodes []int, where string) error {
	s := nodeShortfall{
		cluster: c,
		demand:  d,
		nodes:   nodes,
		where:   where,
	}
	units := max(d.leastPerNode, d.required[nodes[0]])
	gpus := d.wholeGPUsFor(units, min(1, d.gpusInAll))
	if err := s.ofCountedDevices(); err != nil {
		return err
	}
	if err := s.ofGPUs(gpus); err != nil {
		return err
	}
	withMostCPUs, _ := s.largest(func(n *node) int64 { return n.full[job.CPUPool] })
	cpus := c.cpusFor(d, withMostCPUs, units, gpus)
	if cpus > withMostCPUs.full.cpus() {
		return s.tooSmall(job.Counted(cpus, "CPU"), withMostCPUs, withMostCPUs.full.cpus(), d.fewerCPUsText(units))
	}
	memory := d.namedMemory(cpus, gpus)
	if err := s.ofMemory(memory); err != nil {
		return job.WithPhrase(job.UnavailableMemory, err)
	}
	if d.ThreadsPerCore+d.TasksPerCore+d.TasksPerSock > 0 {
		return fmt.Errorf("no node in %s has the cores and sockets for %s; "+
			"ask for fewer, or relax --threads-per-core, --hint, --ntasks-per-core or --ntasks-per-socket",
			where, job.Counted(cpus, "CPU"))
	}
	all := job.Amount{
		CPUs:   cpus,
		GPUs:   gpus,
		Memory: memory,
		Others: d.perNode,
	}
	return fmt.Errorf("no node in %s has %s together; lower --cpus-per-task, --mem or --gres", where, all.Text())
}

// largest finds the first of the nodes that has the most of something, and how much that is.
func (s *nodeShortfall) largest(has func(*node) int64) (*node, int64) {
	all := s.cluster.nodes
	best := slices.MaxFunc(s.nodes, func(a, b int) int { return cmp.Compare(has(&all[a]), has(&all[b])) })
	return &all[best], has(&all[best])
}

func (s *nodeShortfall) tooSmall(needed string, largest *node, has any, remedy string) error {
	return fmt.Errorf("the job needs %s on one node, but the largest in %s, %s, has %v; %s",
		needed, s.where, largest.Name, has, remedy)
}

// ofCountedDevices checks those that the job needs on each node.
func (s *nodeShortfall) ofCountedDevices() error {
	for _, q := range s.demand.perNode {
		if !isCountedDevice(q) {
			continue
		}
		largest, has := s.largest(func(n *node) int64 { return s.demand.mostOf(q.Resource, n, n.full) })
		needed := q.Resource.Text(q.Amount)
		switch {
		case s.cluster.total.Of(q.Resource) == 0:
			return job.WithPhrase(job.InvalidGres, fmt.Errorf("no node has a resource %q (%s); change --gres",
				q.Resource.Name(), offeredText(s.cluster.nodeResources())))
		case has == 0:
			return fmt.Errorf("the job needs %s on a node, but no node in %s has any; "+
				"drop --gres, or change --partition", needed, s.where)
		case has < q.Amount:
			return s.tooSmall(needed, largest, q.Resource.Text(has), "lower --gres")
		}
	}
	return nil
}

// nodeResources lists what --gres can name.
func (c *Cluster) nodeResources() job.Quantities {
	var counted job.Quantities = filter(c.total.Others, func(q job.Quantity) bool { return !q.Resource.OfCluster() })
	return counted.Plus(job.Quantity{Resource: job.GPU, Amount: c.total.Of(job.GPU)})
}

func (s *nodeShortfall) ofMemory(memory job.Bytes) error {
	largest, _ := s.largest(func(n *node) int64 { return n.full[job.MemoryPool] })
	if memory <= largest.full.memory() {
		return nil
	}
	remedy := lowerText(
		option{"--mem", s.demand.MemPerNode > 0},
		option{"--mem-per-cpu", s.demand.MemPerCPU > 0},
		option{"--mem-per-gpu", s.demand.MemPerGPU > 0},
	)
	// Exact figures in one unit show even a small difference.
	needed := fmt.Sprintf("%dM of memory", memory.MiB())
	return s.tooSmall(needed, largest, fmt.Sprintf("%dM", largest.full.memory().MiB()), remedy)
}

// fewerCPUsText is the remedy for a job that puts too many CPUs on a node with this many units.
func (d *demand) fewerCPUsText(units int) string {
	remedy := lowerText(
		option{"--cpus-per-task", d.CPUsPerTask > 1},
		option{"--ntasks", d.Tasks > 1},
		option{"--ntasks-per-node", d.TasksPerNode > 1},
		option{"--ntasks-per-gpu", d.TasksPerGPU > 1},
		option{"--cpus-per-gpu", d.CPUsPerGPU > 0},
		option{"--mincpus", d.MinCPUs > 1},
	)
	if d.units > 0 && units > 1 {
		remedy += ", or raise --nodes"
	}
	return remedy
}
