package queue

// This file is squeue --json and sinfo --json.

import (
	"maps"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// printDocument prints one listing of squeue.
func (o *squeueOptions) printDocument(inv *command.Invocation) error {
	queue := document.Queue{
		Filter:       o.filter,
		Passes:       o.passes,
		CheckUnknown: func(unknown []job.Ref) error { return o.checkUnknown(inv, unknown) },
	}
	write := queue.Jobs
	switch {
	case o.steps:
		write = queue.Steps
	case o.onlyJobState:
		write = queue.States
	}
	return query.LoadError("jobs", write(inv, document.ForCommand(inv)))
}

// sinfoDocumentFields are those in which the nodes of one item agree, since the item has one value for each.
const sinfoDocumentFields = "PartitionName,StateComplete,Features,Gres,GresUsed,Reason,TimeStamp,User,Reservation," +
	"Port,CPUs,Memory,SocketCoreThread"

// printDocument prints one listing of sinfo.
func (o *sinfoOptions) printDocument(inv *command.Invocation) error {
	cluster, err := document.LoadCluster(inv)
	if err != nil {
		return query.NoAnswer(inv, err, "slurm_load_partitions", 1)
	}
	w := document.ForCommand(inv)
	if o.listReservations {
		return cluster.WriteReservations(w, nil)
	}
	layout, err := sinfoFields().ParseNames(sinfoDocumentFields)
	if err != nil {
		return err
	}
	w.Meta.Cluster = cluster.Settings.Cluster
	o.nodes = query.Spelling(cluster.ClusterView).Respell(o.nodes)
	list := w.List("sinfo")
	partitions := map[string]document.Object{} // Describing one takes a look at every node.
	for _, group := range o.groupNodes(cluster.ClusterView, cluster.Formatter, layout) {
		if len(group.nodes) == 0 {
			continue
		}
		name := group.partition.Name
		if partitions[name] == nil {
			partitions[name] = cluster.DescribePartition(group.partition)
		}
		if err := list.Add(group.describe(partitions[name])); err != nil {
			return err
		}
	}
	return list.End(nil)
}

// describe makes the item for a group that has nodes.
func (g *nodeGroup) describe(partition document.Object) document.Object {
	first := g.nodes[0]
	reason, author, since := document.Notice(first.state)
	features := strings.Join(first.Features, ",")
	var names []string
	var allocatedMemory job.Bytes
	for _, n := range g.nodes {
		names = append(names, n.Name)
		allocatedMemory += n.UsedMemory
	}
	slices.SortFunc(names, topology.CompareNames)

	nodes := g.countNodes().describe()
	maps.Copy(nodes, document.Object{"nodes": names, "hostnames": document.NoFlags(), "addresses": document.NoFlags()})

	cpus := g.countCPUs().describe()
	maps.Copy(cpus, g.describeBounds(func(n *api.Node) int { return n.CPUs }))
	cpus["load"] = g.describeBounds(document.Load)
	cpus["per_node"] = document.Object{"max": document.Infinite}

	leastFree, mostFree := g.bounds(func(n *api.Node) int { return int(n.FreeMemory.MiB()) })
	memory := g.describeBounds(func(n *api.Node) int { return int(n.Memory.MiB()) })
	memory["allocated"] = allocatedMemory.MiB()
	memory["free"] = document.Object{
		"minimum": document.SetOr(leastFree, document.Unset),
		"maximum": document.SetOr(mostFree, document.Unset),
	}
	return document.Object{
		"partition":   partition,
		"node":        document.Object{"state": document.NodeState(first.state)},
		"nodes":       nodes,
		"cpus":        cpus,
		"memory":      memory,
		"sockets":     g.describeBounds(func(n *api.Node) int { return n.Sockets }),
		"cores":       g.describeBounds(format.CoresPerSocket),
		"threads":     g.describeBounds(format.ThreadsPerCore),
		"features":    document.Object{"total": features, "active": features},
		"reason":      document.Object{"description": reason, "time": document.Unix(since), "user": author},
		"reservation": first.Reservation,
		"port":        document.Port(first.Node),
		"gres": document.Object{
			"total": document.WithoutNull(format.Gres(first.Node)),
			"used":  document.WithoutNull(format.GresUsed(first.Node)),
		},

		"cluster": "",
		"comment": "",
		"disk":    document.Object{"minimum": 0, "maximum": 0},
		"extra":   "",
		"weight":  document.Object{"minimum": 1, "maximum": 1},
	}
}

func (g *nodeGroup) describeBounds(number func(*api.Node) int) document.Object {
	least, most := g.bounds(number)
	return document.Object{"minimum": least, "maximum": most}
}

func (c stateCounts) describe() document.Object {
	other := c.total - c.allocated - c.idle
	return document.Object{"allocated": c.allocated, "idle": c.idle, "other": other, "total": c.total}
}
