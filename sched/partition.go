package sched

// This file has the terms of a partition: who may use it, the memory that its jobs get, and its place in the order.

import (
	"cmp"
	"fmt"
	"slices"

	"skerry/job"
	"skerry/sched/internal/arith"
	"skerry/topology"
)

// partition is a Partition with its nodes looked up, and with the cluster's DefaultMemory if it has none of its own.
type partition struct {
	Partition
	index int
	// rank is 0 for the partitions of the lowest priority, and rises by one for each higher priority.
	rank int16
	// nodes lists those that have CPUs, grouped by island and then by leaf switch. The search relies on that order.
	nodes []int
}

func (c *Cluster) indexPartitions(grouped []int) {
	declared := c.policy.Partitions
	if len(declared) == 0 {
		declared = []Partition{{Name: "main"}}
	}
	priorities := c.policy.Priorities()
	c.partitionRanks = max(1, len(priorities))
	for i, p := range declared {
		nodes := grouped
		if p.Nodes != nil {
			isMember := c.nodeSet(p.Nodes)
			nodes = filter(grouped, func(n int) bool { return isMember[n] })
		}
		p.DefaultMemory = c.policy.DefaultMemoryIn(&p)
		rank, _ := slices.BinarySearch(priorities, p.Priority)
		c.partitions = append(c.partitions, partition{Partition: p, index: i, rank: int16(rank), nodes: nodes})
	}
	marked := slices.IndexFunc(declared, func(p Partition) bool { return p.Default })
	c.defaultPartition = &c.partitions[max(0, marked)]
}

// Priorities lists each priority of a partition once, the lowest first.
func (p *Policy) Priorities() (priorities []int) {
	for i := range p.Partitions {
		priorities = append(priorities, p.Partitions[i].Priority)
	}
	slices.Sort(priorities)
	return slices.Compact(priorities)
}

// partition finds one by name, or returns nil. The empty name is the default's.
func (c *Cluster) partition(name string) *partition {
	if name == "" {
		return c.defaultPartition
	}
	for i := range c.partitions {
		if c.partitions[i].Name == name {
			return &c.partitions[i]
		}
	}
	return nil
}

// IsForEveryone reports whether the partition names nobody in particular.
func (p *Partition) IsForEveryone() bool { return len(p.Users)+len(p.Groups)+len(p.Accounts) == 0 }

// admits reports whether a user's jobs in an account, which may be nil, may use the partition. Root's always may.
func (p *partition) admits(u *job.User, account *Account) bool {
	return p.IsForEveryone() || u.UID == 0 ||
		slices.Contains(p.Users, u.Name) || u.InAny(p.Groups) || slices.Contains(p.Accounts, account.name())
}

// whyNotAdmitted is the refusal of a job that the partition does not admit.
func (c *Cluster) whyNotAdmitted(p *partition, u *job.User) *refusal {
	var lists []string
	addList := func(noun string, names []string) {
		if len(names) > 0 {
			lists = append(lists, namedText(noun, names))
		}
	}
	addList("account", p.Accounts)
	addList("group", p.Groups)
	addList("user", p.Users)
	onlyFor := fmt.Sprintf("partition %s is only for %s", p.Name, job.JoinWords(lists, "and"))
	for _, name := range c.AccountsOf(u) {
		if slices.Contains(p.Accounts, name) {
			return refuse(PartitionConfig, "%s; give --account=%s, or choose another with --partition", onlyFor, name)
		}
	}
	remedy := "ask an admin to add you, since no other partition takes your jobs either"
	if others := c.partitionsOpenTo(u); len(others) > 0 {
		remedy = "set --partition to " + firstFewText(others, "or")
	}
	return refuse(PartitionConfig, "%s, and not for %s; %s", onlyFor, u.Name, remedy)
}

// partitionsOpenTo names those that take a user's new jobs, in any of the user's accounts.
func (c *Cluster) partitionsOpenTo(u *job.User) (names []string) {
	for i := range c.partitions {
		p := &c.partitions[i]
		admitsIn := func(account int) bool { return p.admits(u, &c.accounts.all[account]) }
		if !p.Closed && (p.admits(u, nil) || slices.ContainsFunc(c.accounts.of(u), admitsIn)) {
			names = append(names, p.Name)
		}
	}
	return names
}

// OpenPartitions takes those that are closed out of the partitions that a job names. It refuses a job that is then
// left with none. With no names, the job is for the default partition.
func (c *Cluster) OpenPartitions(names []string) ([]string, error) {
	isClosed := func(name string) bool {
		p := c.partition(name)
		return p != nil && p.Closed
	}
	first := ""
	if len(names) > 0 {
		first = names[0]
	}
	open := filter(names, func(name string) bool { return !isClosed(name) })
	if len(open) == 0 && isClosed(first) {
		// The first words are Slurm's, which tools look for.
		return nil, fmt.Errorf("Required partition not available (inactive or drain): partition %s is closed to "+
			"new jobs; choose another with --partition", c.partition(first).Name)
	}
	return open, nil
}

// bestPartitionBelow is the first of a job's partitions among those of the highest rank below a bound, or nil.
// One that does not admit the job counts only if no other is left.
func (c *Cluster) bestPartitionBelow(rank int16, j *job.Job) *partition {
	if len(j.Request.Partitions) == 0 {
		if p := c.partition(j.Partition); p != nil && p.rank < rank {
			return p
		}
		return nil
	}
	var best, firstRefusing *partition
	for _, name := range j.Request.Partitions {
		switch p := c.partition(name); {
		case p == nil || p.rank >= rank:
		case !p.admits(&j.User, c.accountOf(j)):
			firstRefusing = cmp.Or(firstRefusing, p)
		case best == nil || p.rank > best.rank:
			best = p
		}
	}
	return cmp.Or(best, firstRefusing)
}

// NoMemory is the DefaultMemory with which a job that names no memory books none, and is not capped.
const NoMemory job.Bytes = -1

// DefaultMemoryIn is the DefaultMemory that holds in a partition.
func (p *Policy) DefaultMemoryIn(partition *Partition) job.Bytes {
	memory := cmp.Or(partition.DefaultMemory, p.DefaultMemory)
	if most := partition.MaxMemory; most > 0 && (memory == NoMemory || memory > most) {
		return most
	}
	return memory
}

// defaultMemory is what a job that names no memory gets with some CPUs of a node. Unless the settings give a size,
// that is their fraction of the node's memory, in whole MiB.
func (p *partition) defaultMemory(n *node, cpus int) job.Bytes {
	memory := n.wholeMemory()
	switch {
	case p.DefaultMemory == NoMemory:
		return 0
	case p.DefaultMemory > 0:
		return min(memory, arith.Times(p.DefaultMemory, cpus))
	case cpus < n.full.cpus():
		mebibytes := n.dividedMemory() / topology.MiB * job.Bytes(cpus) / job.Bytes(n.full.cpus())
		memory = min(memory, mebibytes*topology.MiB)
	}
	if p.MaxMemory > 0 {
		return min(memory, arith.Times(p.MaxMemory, cpus))
	}
	return memory
}

// boundMemory applies the partition's most memory for each CPU. A job that takes whole nodes has all of their CPUs.
func (d *demand) boundMemory() *refusal {
	p := d.partition
	if p.MaxMemory == 0 || d.Exclusive == job.ExclusiveNode {
		return nil
	}
	allows := fmt.Sprintf("partition %s allows %s of memory for each CPU", p.Name, p.MaxMemory.Exact())
	need := d.need(d.Shape)
	allowed := arith.Times(p.MaxMemory, need.CPUs)
	ofEachNode := d.namedMemory(0, d.gpusPerNode)
	switch {
	case d.AllMemory:
		return refuse(MemoryPerCPULimit, "--mem=0 takes all of a node's memory, but %s; add --exclusive", allows)
	case d.MemPerCPU > p.MaxMemory:
		return refuse(MemoryPerCPULimit, "the job asks for %s for each CPU, but %s; lower --mem-per-cpu",
			d.MemPerCPU.Exact(), allows)
	case need.Memory > allowed:
		cpus := (need.Memory + p.MaxMemory - 1) / p.MaxMemory
		return refuse(MemoryPerCPULimit, "the job asks for %s with %s, but %s; ask for less, or for %d CPUs",
			need.Memory.Exact(), job.Counted(need.CPUs, "CPU"), allows, cpus)
	case ofEachNode > 0 && d.units > 0 && allowed/ofEachNode < job.Bytes(d.maxNodes):
		// Each further node would bring more memory, and no more CPUs.
		d.maxNodes = int(allowed / ofEachNode)
		d.memoryBoundsNodes = true
	}
	return nil
}
