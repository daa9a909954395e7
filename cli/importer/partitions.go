package importer

// This file turns Slurm's PartitionName lines into [partitions.NAME] tables.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// partition is a partition of Slurm's that is carried over.
type partition struct {
	name          string
	line          line     // The defaults have been applied to it.
	nodes         []string // This is nil for all nodes.
	markedDefault bool     // Its line says Default=YES. If several do, the last counts.
	tier          int      // This is its PriorityTier, or Slurm's default.
	isPreemptible bool
}

func (c *converter) writePartitions() {
	partitions := c.readPartitions()
	if c.err != nil {
		return
	}
	if len(partitions) == 0 {
		c.differs("there is a partition main with every node, since Slurm's files have none")
		main := line{{key: "PartitionName", value: "main", location: "slurm.conf"}}
		partitions = []partition{{name: "main", line: main, markedDefault: true}}
	}
	c.markPreemptible(partitions)
	defaultIndex := -1
	tiersDiffer := false
	for i, p := range partitions {
		if p.markedDefault {
			defaultIndex = i
		}
		tiersDiffer = tiersDiffer || p.tier != partitions[0].tier
	}
	if defaultIndex < 0 {
		defaultIndex = 0
		c.differs(fmt.Sprintf("a job that names no partition goes to %.70s, where Slurm had no default and refused it",
			partitions[0].name))
	}

	for i, p := range partitions {
		if !c.charge(p.line.sharedSize(), p.line.head()) {
			return
		}
		c.out.section("[partitions." + c.validName(p.name) + "]")
		c.out.set("nodes", topology.Compress(p.nodes))
		c.out.set("default", i == defaultIndex)
		c.writeBounds(p.line)
		c.writePartitionMemory(p.line)
		c.writeAccess(p.line)
		if tiersDiffer {
			c.out.set("priority", p.tier)
		}
		c.out.set("preemptible", p.isPreemptible)
	}
}

// readPartitions returns the partitions that have nodes.
func (c *converter) readPartitions() []partition {
	nodeSets := c.nodeSetsByName()
	isDefined := map[string]bool{}
	var partitions []partition
	for _, l := range c.applyDefaults(c.partitionLines) {
		name := l.head().value
		nodes, allNodes := c.partitionNodes(l, nodeSets)
		if len(nodes) == 0 && !allNodes {
			l.head().markDropped("a partition without nodes is left out")
			continue
		}
		if isDefined[name] {
			c.fail(l.head().errorf("%.40q is defined twice; keep one line for it", name))
		}
		if len(partitions) == maxPartitions {
			c.fail(l.head().errorf("there are over %d partitions; merge those that have the same nodes", maxPartitions))
			return nil
		}
		isDefined[name] = true
		partitions = append(partitions, partition{
			name:          name,
			line:          l,
			nodes:         nodes,
			markedDefault: isYes(l.useValue("Default")),
			tier:          c.priorityTier(l),
		})
	}
	return partitions
}

func isYes(value string) bool {
	switch strings.ToUpper(value) {
	case "YES", "TRUE", "1":
		return true
	}
	return false
}

// nodeSetsByName returns the NodeSet lines. Of two with one name, the first counts.
func (c *converter) nodeSetsByName() map[string]line {
	sets := map[string]line{}
	for _, set := range slices.Backward(c.nodeSetLines) {
		sets[set.head().value] = set
	}
	return sets
}

// partitionNodes returns the sorted nodes of a partition's line, with node sets resolved, or reports that it has ALL.
func (c *converter) partitionNodes(l line, nodeSets map[string]line) (nodes []string, all bool) {
	for _, name := range c.hosts(l.use("Nodes")) {
		if strings.EqualFold(name, "ALL") {
			return nil, true
		}
		if set, isSet := nodeSets[name]; isSet {
			nodes = append(nodes, c.nodesInSet(set)...)
		} else {
			nodes = append(nodes, name)
		}
	}
	slices.SortFunc(nodes, topology.CompareNames)
	return slices.Compact(nodes), false
}

// nodesInSet returns the nodes that a NodeSet line lists, and those that have its feature.
func (c *converter) nodesInSet(set line) []string {
	if c.err != nil {
		return nil
	}
	nodes := c.expandHosts(set.useValue("Nodes"), set.use("NodeSet"))
	withFeature := c.nodesByFeature[set.useValue("Feature")]
	if !c.charge(set.sharedSize()+sizeOfNames(withFeature), set.head()) {
		return nil
	}
	return append(nodes, withFeature...)
}

// writeBounds writes how long and how large a partition's jobs may be.
func (c *converter) writeBounds(l line) {
	defaultTime := c.timeLimit(l.use("DefaultTime"))
	maxTime := c.timeLimit(l.use("MaxTime"))
	// Without default_time a job gets the maximum, so the key is needed only for a shorter time.
	if defaultTime > 0 && (maxTime == 0 || defaultTime < maxTime) {
		c.out.set("default_time", formatTimeLimit(defaultTime))
	}
	if maxTime > 0 {
		c.out.set("max_time", formatTimeLimit(maxTime))
	}

	if minNodes := c.number(l.use("MinNodes")); minNodes > 1 {
		c.out.set("min_nodes", minNodes)
	}
	c.out.set("max_nodes", c.number(l.use("MaxNodes")))
}

// timeLimit parses a setting as a time, and rounds that up to whole minutes as Slurm does.
// It returns zero if the setting is nil or says that there is no limit.
func (c *converter) timeLimit(s *setting) time.Duration {
	if s == nil || strings.EqualFold(s.value, "NONE") {
		return 0
	}
	limit, err := job.ParseDuration(s.value)
	if err != nil {
		c.fail(s.errorf("%w", err))
	}
	if limit <= 0 {
		return 0
	}
	return (limit + time.Minute - 1).Truncate(time.Minute)
}

// formatTimeLimit formats whole minutes. It always writes the hours, since "10:00" is easily misread.
func formatTimeLimit(limit time.Duration) string {
	if limit < time.Hour {
		return fmt.Sprintf("0:%02d:00", int(limit.Minutes()))
	}
	return job.FormatDuration(limit)
}
