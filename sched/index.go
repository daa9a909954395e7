package sched

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/topology"
)

// maxGPUs is how many of a node's GPUs can be booked, a bit for each.
const maxGPUs = 64

// Cluster is the nodes, settings and reservations, indexed for scheduling.
// It never changes, and is safe for concurrent use.
type Cluster struct {
	policy       Policy
	nodes        []node // In the order of their names.
	byName       map[string]int
	islands      []string
	partitions   []partition
	fallback     *partition // The default.
	reservations []job.Reservation
	gpuModels    []topology.GPU // One of each model.
	total        job.Amount
	degraded     bool // Some node or GPU is out of service.
	limited      bool // Some per-user limit is set.
	countsQueued bool
}

type node struct {
	Node
	island, leaf int // Both are numbered across the cluster.
	all          room
	working      uint64 // The GPUs in service.
	gpuModels    []int  // Indexes into the cluster's.
	domains      []domain
	sockets      int
	smt          bool
	keptPerGPU   int
	reservations []*job.Reservation
}

type partition struct {
	Partition
	index int
	nodes []int // Those with CPUs, grouped by island and then by leaf switch.
}

// NewCluster indexes its arguments, which must not change afterwards.
func NewCluster(nodes []Node, p Policy, reservations []job.Reservation) *Cluster {
	c := &Cluster{policy: p, byName: make(map[string]int, len(nodes)), reservations: reservations}
	for _, n := range nodes {
		c.nodes = append(c.nodes, node{Node: n})
		c.islands = append(c.islands, n.Island)
	}
	slices.SortFunc(c.nodes, func(a, b node) int { return topology.CompareNames(a.Name, b.Name) })
	slices.SortFunc(c.islands, topology.CompareNames)
	c.islands = slices.Compact(c.islands)
	for i := range c.nodes {
		c.byName[c.nodes[i].Name] = i
		c.indexNode(&c.nodes[i])
	}
	for i := range reservations {
		for _, name := range reservations[i].Nodes {
			if n, ok := c.byName[name]; ok {
				c.nodes[n].reservations = append(c.nodes[n].reservations, &reservations[i])
			}
		}
	}
	c.indexPartitions(c.numberSwitches())
	c.indexLimits()
	return c
}

func (c *Cluster) indexNode(n *node) {
	hw := &n.Hardware
	cpus := len(hw.CPUs)
	gpus := min(len(hw.GPUs), maxGPUs)
	n.island, _ = slices.BinarySearchFunc(c.islands, n.Island, topology.CompareNames)
	n.all = room{cpus: cpus, memory: hw.Memory, gpus: 1<<gpus - 1}
	n.working = n.all.gpus &^ gpuBits(n.OffGPUs)
	n.domains, n.sockets, n.smt = domainsOf(hw.CPUs)
	for _, gpu := range hw.GPUs[:gpus] {
		model := slices.IndexFunc(c.gpuModels, func(g topology.GPU) bool { return g.Model == gpu.Model })
		if model < 0 {
			model = len(c.gpuModels)
			c.gpuModels = append(c.gpuModels, gpu)
		}
		n.gpuModels = append(n.gpuModels, model)
	}
	if kept := c.policy.CPUsKeptPerGPU; kept != nil {
		n.keptPerGPU = *kept
	} else if gpus > 0 {
		// Two if that is at most half of the node, and up to four if that is at most a quarter.
		n.keptPerGPU = max(min(2, cpus/(2*gpus)), min(4, cpus/(4*gpus)))
	}
	if cpus > 0 {
		c.total = c.total.Plus(job.Amount{Nodes: 1, CPUs: cpus, GPUs: gpus, Memory: hw.Memory})
		c.degraded = c.degraded || n.Unavailable != "" || n.working != n.all.gpus
	}
}

// numberSwitches returns the nodes that have CPUs, grouped by island and leaf switch.
func (c *Cluster) numberSwitches() []int {
	var order []int
	for i := range c.nodes {
		if c.nodes[i].all.cpus > 0 {
			order = append(order, i)
		}
	}
	bySwitch := func(a, b int) int {
		return cmp.Or(cmp.Compare(c.nodes[a].island, c.nodes[b].island), cmp.Compare(c.nodes[a].Switch, c.nodes[b].Switch))
	}
	slices.SortStableFunc(order, bySwitch)
	leaf := 0
	for i, n := range order {
		if i > 0 && bySwitch(order[i-1], n) != 0 {
			leaf++
		}
		c.nodes[n].leaf = leaf
	}
	return order
}

func (c *Cluster) indexPartitions(order []int) {
	declared := c.policy.Partitions
	if len(declared) == 0 {
		declared = []Partition{{Name: "main"}}
	}
	for i, p := range declared {
		nodes := order
		if p.Nodes != nil {
			member := c.marked(p.Nodes)
			nodes = slices.DeleteFunc(slices.Clone(order), func(n int) bool { return !member[n] })
		}
		c.partitions = append(c.partitions, partition{Partition: p, index: i, nodes: nodes})
	}
	c.fallback = &c.partitions[max(0, slices.IndexFunc(declared, func(p Partition) bool { return p.Default }))]
}

// marked is a flag for each node, set for those named.
func (c *Cluster) marked(names []string) []bool {
	marks := make([]bool, len(c.nodes))
	for _, name := range names {
		if n, ok := c.byName[name]; ok {
			marks[n] = true
		}
	}
	return marks
}

// partition finds one by name, or returns nil. The empty name is the default's.
func (c *Cluster) partition(name string) *partition {
	if name == "" {
		return c.fallback
	}
	for i := range c.partitions {
		if c.partitions[i].Name == name {
			return &c.partitions[i]
		}
	}
	return nil
}

func (c *Cluster) reservation(name string) *job.Reservation {
	for i := range c.reservations {
		if c.reservations[i].Name == name {
			return &c.reservations[i]
		}
	}
	return nil
}

// partitionNames lists where a waiting job may run.
func partitionNames(j *job.Job) []string {
	if len(j.Request.Partitions) > 0 {
		return j.Request.Partitions
	}
	return []string{j.Partition}
}
