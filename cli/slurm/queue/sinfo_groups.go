package queue

import (
	"slices"
	"strings"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/query"
	"skerry/node/api"
	"skerry/sched"
)

// sinfo puts nodes on one line for as long as the chosen columns cannot tell them apart. This file forms those lines.

// nodeGroup is one line of sinfo. It has no nodes if it only shows that a partition exists.
type nodeGroup struct {
	formatter *format.Formatter
	// partition is that of the first node. If no column shows partitions, later nodes may be of others.
	partition      *sched.Partition
	partitionIndex int // It is the partition's place in the settings.
	nodes          []listedNode
}

// listedNode is a node with its state in Slurm's terms.
type listedNode struct {
	*api.Node
	state format.NodeState
}

// groupNodes makes the lines for the nodes and partitions that pass the filters.
func (o *sinfoOptions) groupNodes(
	cluster *api.ClusterView, formatter *format.Formatter, layout *column.Layout[*nodeGroup],
) []*nodeGroup {
	type membership struct{ groupKey, node string }
	var groups []*nodeGroup
	groupByKey := map[string]*nodeGroup{}
	listed := map[membership]bool{} // A node in two partitions may come to the same group twice.
	showsPartitions := layout.Has("Partition") || layout.Has("PartitionName")
	listsEmptyPartitions := showsPartitions && !o.rowPerNode && !o.listReasons

	slices.Sort(o.nodes) // The list may be long, and is searched for every node.
	partitions := cluster.Settings.Policy.Partitions
	for index := range partitions {
		emptyGroup := nodeGroup{formatter: formatter, partition: &partitions[index], partitionIndex: index}
		if !query.Allows(o.partitions, emptyGroup.partition.Name) {
			continue
		}
		nodes := o.selectNodes(cluster, emptyGroup.partition.Name)
		if len(nodes) == 0 && listsEmptyPartitions {
			groups = append(groups, &emptyGroup)
		}
		for _, n := range nodes {
			alone := emptyGroup
			alone.nodes = []listedNode{n}
			key := o.groupKey(&alone, layout)
			group := groupByKey[key]
			switch {
			case group == nil:
				groupByKey[key] = &alone
				groups = append(groups, &alone)
			case !listed[membership{key, n.Name}]:
				group.nodes = append(group.nodes, n)
			}
			listed[membership{key, n.Name}] = true
		}
	}
	return groups
}

// selectNodes lists the nodes of a partition that pass the filters.
func (o *sinfoOptions) selectNodes(cluster *api.ClusterView, partition string) []listedNode {
	var selected []listedNode
	for i := range cluster.Nodes {
		node := &cluster.Nodes[i]
		if !slices.Contains(node.Partitions, partition) {
			continue
		}
		n := listedNode{Node: node, state: format.StateOfNode(node, cluster.Reservations)}
		if o.passes(n) {
			selected = append(selected, n)
		}
	}
	return selected
}

func (o *sinfoOptions) passes(n listedNode) bool {
	_, isNamed := slices.BinarySearch(o.nodes, n.Name)
	switch {
	case len(o.nodes) > 0 && !isNamed:
		return false
	case o.onlyDead && !n.Silent:
		return false
	case o.onlyResponding && n.Silent:
		return false
	}
	matches := func(expression string) bool { return matchesAll(n.state, expression) }
	return len(o.states) == 0 || slices.ContainsFunc(o.states, matches)
}

// matchesAll reports whether every word of an expression such as "idle&~drain" holds of a state.
func matchesAll(state format.NodeState, expression string) bool {
	for word := range strings.SplitSeq(expression, "&") {
		word, negated := strings.CutPrefix(word, "~")
		if matches, _ := state.Matches(word); matches == negated {
			return false
		}
	}
	return true
}

// groupKey is equal for the nodes that may be on one line. It is given the group of one node alone.
func (o *sinfoOptions) groupKey(alone *nodeGroup, layout *column.Layout[*nodeGroup]) string {
	if o.rowPerNode {
		return alone.nodes[0].Name + "\x00" + alone.partition.Name
	}
	var key strings.Builder
	for _, c := range layout.Columns {
		if o.mustAgree(c.Name) {
			key.WriteString(c.Text(alone) + "\x00")
		}
	}
	return key.String()
}

// mustAgree reports whether the nodes of a line must all have the same value in a field.
func (o *sinfoOptions) mustAgree(fieldName string) bool {
	switch fieldName {
	case "NodeList", "Nodes", "NodeAI", "NodeAIOT", "CPUsState":
		return false // These add up over the nodes.
	case "CPUs", "Memory", "Sockets", "Cores", "Threads", "SocketCoreThread", "FreeMem", "CPUsLoad":
		return o.exact // These can show a range, such as "8+".
	}
	return true
}
