package sched

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/topology"
)

// Cluster is the nodes, settings and reservations, indexed for scheduling.
// It never changes, and is safe for concurrent use.
type Cluster struct {
	policy   Policy
	accounts accountIndex
	// reservations is in the order of their starts. One that repeats is there for each of its next occurrences.
	reservations []job.Reservation
	// occurrences has the elements of reservations by their names.
	occurrences map[string][]*job.Reservation

	// nodes holds the machines in the order of their names, and then the one at clusterNode.
	// Everywhere in this package, a node's number is its index here.
	nodes  []node
	byName map[string]int
	// clusterNode stands for the cluster itself, and has the pools of Policy.Resources.
	// It has no name and no CPUs, so it is in no partition and no task is placed on it.
	clusterNode int
	// capacity is the size of every pool of every node.
	capacity *nodeVectors

	islands          []string
	partitions       []partition
	defaultPartition *partition
	partitionRanks   int            // It counts the different priorities of the partitions.
	gpuModels        []topology.GPU // It has one card of each model.
	largestGPU       job.Bytes      // It is the most memory that any card has.
	total            job.Amount     // It is everything that jobs can book.
	degraded         bool           // Some node or GPU is out of service, or has a GPUState or HeldMemory.
	hasHeldMemory    bool
	hasWorkstations  bool

	hasLimits    bool
	countsQueued bool
	// summedLimits names the limits that add up over a user's running jobs, in the order in which they are checked.
	summedLimits []limitName
	// limitedGPUTypes lists the types that any limit names.
	limitedGPUTypes []string
}

// NewCluster indexes its arguments, which must not change afterwards.
func NewCluster(nodes []Node, policy Policy, reservations []job.Reservation) *Cluster {
	c := &Cluster{
		policy:   policy,
		accounts: newAccountIndex(policy.Accounts),
		nodes:    make([]node, 0, len(nodes)+1),
		byName:   make(map[string]int, len(nodes)),
	}
	for _, n := range nodes {
		c.nodes = append(c.nodes, node{Node: n})
		c.islands = append(c.islands, n.Island)
	}
	slices.SortFunc(c.nodes, func(a, b node) int { return topology.CompareNames(a.Name, b.Name) })
	c.islands = topology.Distinct(c.islands)
	for i := range c.nodes {
		c.byName[c.nodes[i].Name] = i
		c.indexNode(&c.nodes[i])
	}
	c.rankGPUs()
	c.addClusterNode()
	c.capacity = capacityOf(c.nodes)
	c.indexReservations(reservations)
	c.indexPartitions(c.numberSwitches())
	c.indexLimits()
	return c
}

func (c *Cluster) addClusterNode() {
	pools := job.PoolsOf(&topology.Hardware{})
	for _, q := range c.policy.Resources {
		pools = append(pools, job.Pool{Resource: q.Resource, Size: q.Amount})
	}
	c.clusterNode = len(c.nodes)
	c.nodes = append(c.nodes, node{pools: pools, full: sizesOf(pools)})
	c.total.Others = c.total.Others.Plus(c.policy.Resources...)
}

// numberSwitches gives each leaf switch a number that is unique in the cluster.
// It returns the nodes that have CPUs, grouped by island and leaf switch.
func (c *Cluster) numberSwitches() []int {
	var grouped []int
	for i := range c.nodes {
		if c.nodes[i].full.cpus() > 0 {
			grouped = append(grouped, i)
		}
	}
	bySwitch := func(a, b int) int {
		return cmp.Or(
			cmp.Compare(c.nodes[a].island, c.nodes[b].island),
			cmp.Compare(c.nodes[a].Switch, c.nodes[b].Switch),
		)
	}
	slices.SortStableFunc(grouped, bySwitch)
	leaf := 0
	for i, n := range grouped {
		if i > 0 && bySwitch(grouped[i-1], n) != 0 {
			leaf++
		}
		c.nodes[n].leaf = leaf
	}
	return grouped
}

// Hardware returns what a node offers, or nil if the cluster has no such node.
func (c *Cluster) Hardware(name string) *topology.Hardware {
	n, known := c.byName[name]
	if !known {
		return nil
	}
	return &c.nodes[n].Hardware
}

// StepDefaults says whether a step is exact, and whether it overlaps others, unless srun says otherwise.
func (c *Cluster) StepDefaults() (exact, overlap bool) {
	return c.policy.ExactSteps, c.policy.OverlapSteps
}

// nodeSet returns a flag for each node, which is set for those that are named.
func (c *Cluster) nodeSet(names []string) []bool {
	set := make([]bool, len(c.nodes))
	for _, name := range names {
		if n, known := c.byName[name]; known {
			set[n] = true
		}
	}
	return set
}

// filter returns a new list of the elements that keep accepts.
func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(element T) bool { return !keep(element) })
}

// trueFirst compares two conditions for a sort.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// falseFirst compares two conditions for a sort.
func falseFirst(a, b bool) int { return trueFirst(b, a) }
