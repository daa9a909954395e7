package importer

// This file turns Slurm's PartitionName lines into [partitions.NAME] tables.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// defaultPriorityTier is the tier of a partition whose line gives none.
const defaultPriorityTier = 1

// partition is a partition of Slurm's that is carried over.
type partition struct {
	name          string
	line          line     // The defaults have been applied to it.
	nodes         []string // This is nil for all nodes.
	markedDefault bool     // Its line says Default=YES. If several do, the last counts.
	tier          int      // This is its PriorityTier, or zero if tiers do not decide preemption.
}

func (c *converter) writePartitions() {
	preemption := c.readPreemption()
	partitions := c.readPartitions(preemption)
	defaultIndex := 0
	hasDefault := false
	topTier := 0
	for i, p := range partitions {
		if p.markedDefault {
			defaultIndex = i
			hasDefault = true
		}
		topTier = max(topTier, p.tier)
	}

	for i, p := range partitions {
		c.out.WriteString("\n") // This goes before any comment that validName writes.
		name := c.validName(p.name)
		c.out.WriteString("[partitions." + name + "]\n")
		if !c.singleMachine {
			c.out.set("nodes", topology.Compress(p.nodes))
		}
		if i == defaultIndex {
			if !hasDefault {
				c.out.comment("Slurm had no default partition, and skerry needs one.")
			}
			c.out.set("default", true)
		}
		c.writeLimits(p.line)
		c.out.set("preemptible", preemption.appliesTo(p, topTier))
		if state := p.line.use("State"); state != nil && !strings.EqualFold(state.value, "UP") {
			state.markDropped("a partition is always up; remove its table, or drain its nodes")
		}
	}
}

// readPartitions returns the partitions that have nodes.
func (c *converter) readPartitions(preemption preemption) []partition {
	nodeSets := c.nodeSetsByName()
	isDefined := map[string]bool{}
	var partitions []partition
	for _, l := range c.applyDefaults(c.partitionLines) {
		name := l.head().value
		nodes, allNodes := c.partitionNodes(l, nodeSets)
		if len(nodes) == 0 && !allNodes {
			l.head().markDropped("it has no nodes")
			continue
		}
		if isDefined[name] {
			c.fail(l.head().errorf("%.40q is defined twice; keep one line for it", name))
		}
		isDefined[name] = true
		partitions = append(partitions, partition{
			name:          name,
			line:          l,
			nodes:         nodes,
			markedDefault: isYes(l.useValue("Default")),
			tier:          c.priorityTier(l, preemption),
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

// writeLimits writes how long and how large a partition's jobs may be, and who may submit them.
func (c *converter) writeLimits(l line) {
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

	if groups := l.useValue("AllowGroups"); groups != "" && !strings.EqualFold(groups, "ALL") {
		c.out.set("groups", strings.Split(groups, ","))
	}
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

// preemption is what slurm.conf says about preemption in the whole cluster.
type preemption struct {
	// byTier says that the jobs of a higher PriorityTier preempt those of a lower one. No other kind is carried over.
	byTier bool
	mode   *setting // This is the PreemptMode of partitions that give none. It may be nil.
}

// readPreemption marks the settings as used only if they are carried over.
func (c *converter) readPreemption() preemption {
	byTier := slices.ContainsFunc(c.global, func(s *setting) bool {
		return s.hasKey("PreemptType") && strings.HasSuffix(s.value, "partition_prio")
	})
	if !byTier || len(c.partitionLines) == 0 {
		return preemption{}
	}
	c.global.use("PreemptType")
	return preemption{byTier: true, mode: c.global.use("PreemptMode")}
}

// priorityTier returns a partition's tier if that decides preemption. Otherwise it returns zero and leaves the
// setting unused, since skerry has no other use for a tier.
func (c *converter) priorityTier(l line, preemption preemption) int {
	if !preemption.byTier {
		return 0
	}
	tier := l.use("PriorityTier", "Priority")
	if tier == nil {
		return defaultPriorityTier
	}
	return c.number(tier)
}

// appliesTo reports whether Slurm could preempt a partition's jobs for those of a higher tier.
func (cluster preemption) appliesTo(p partition, topTier int) bool {
	if !cluster.byTier {
		return false
	}
	ownMode := p.line.use("PreemptMode")
	mode := cmp.Or(ownMode, cluster.mode)
	if mode == nil || strings.EqualFold(mode.value, "OFF") || p.tier == topTier {
		return false
	}
	if !strings.EqualFold(mode.value, "REQUEUE") {
		mode.markDropped("a preempted job is requeued, unless it says --no-requeue")
	}
	return true
}
