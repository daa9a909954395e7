package sched

import (
	"slices"

	"skerry/job"
	"skerry/topology"
)

// findEligibleNodes lists the nodes that the job may use, and those that it must.
func (c *Cluster) findEligibleNodes(d *demand) *refusal {
	partitionName := d.partition.Name
	d.eligible = d.partition.nodes
	if len(d.eligible) == 0 {
		return refuse(PartitionConfig,
			"partition %s has no node with CPUs; choose another with --partition, or see `skerry status`",
			partitionName)
	}
	if r := d.reservation; r != nil {
		isReserved := c.nodeSet(r.Nodes)
		d.eligible = filter(d.eligible, func(n int) bool { return isReserved[n] })
		if len(d.eligible) == 0 {
			return refuse(BadConstraints, "reservation %s has no node in partition %s; change --partition",
				r.Name, partitionName)
		}
	}
	if d.Constraint != "" {
		if refused := c.applyConstraint(d); refused != nil {
			return refused.as(job.InvalidFeature)
		}
	}
	if d.job.Request.Container != nil {
		d.eligible = filter(d.eligible, func(n int) bool { return c.nodes[n].RunsContainers })
		if len(d.eligible) == 0 {
			return refuse(BadConstraints, "--container-image needs Apptainer, and no node that the job may use in "+
				"partition %s has one that works; %s", partitionName, job.InstallRuntime)
		}
	}
	d.eligible = c.withoutNodes(d.eligible, d.Exclude)
	if len(d.eligible) == 0 {
		return refuse(BadConstraints, "--exclude leaves no node in partition %s; exclude fewer", partitionName)
	}
	d.eligible = c.withoutNodes(d.eligible, d.job.Avoid)
	if len(d.eligible) == 0 {
		return refuse(BadConstraints, "its paths could not be used on %s, and it has no other node; "+
			"mend them, and have an admin resume those nodes", topology.Compress(d.job.Avoid))
	}
	return c.findRequiredNodes(d).as(job.InvalidNodeName)
}

// applyConstraint keeps the eligible nodes that have the job's features.
func (c *Cluster) applyConstraint(d *demand) *refusal {
	parsed, count, err := parseConstraint(d.Constraint)
	if err != nil {
		return &refusal{err, BadConstraints}
	}
	d.eligible = filter(d.eligible, func(n int) bool { return parsed(c.nodes[n].Features) != 0 })
	if len(d.eligible) == 0 {
		return refuse(BadConstraints, "no node in partition %s has the features %.60q; "+
			"change --constraint (`sinfo -o '%%N %%f'` lists them)", d.partition.Name, d.Constraint)
	}
	if count > 1 {
		d.alternativeCount = count
		d.alternativesOf = make([]alternatives, len(c.nodes))
		for _, n := range d.eligible {
			d.alternativesOf[n] = parsed(c.nodes[n].Features)
		}
	}
	return nil
}

func (c *Cluster) withoutNodes(nodes []int, names []string) []int {
	if len(names) == 0 {
		return nodes
	}
	isNamed := c.nodeSet(names)
	return filter(nodes, func(n int) bool { return !isNamed[n] })
}

// eligibleSet returns a flag for each node, which is set for those that the job may use.
func (c *Cluster) eligibleSet(d *demand) []bool {
	set := make([]bool, len(c.nodes))
	for _, n := range d.eligible {
		set[n] = true
	}
	return set
}

// findRequiredNodes looks up --nodelist, or the hosts of an arbitrary layout.
func (c *Cluster) findRequiredNodes(d *demand) *refusal {
	names := d.Nodes
	unitsPerMention := 0
	if d.Layout.Kind == job.Arbitrary {
		names = d.Layout.Hosts[:d.units]
		unitsPerMention = 1
	}
	if len(names) == 0 {
		return nil
	}
	isEligible := c.eligibleSet(d)
	d.required = map[int]int{}
	for _, name := range names {
		n, known := c.byName[name]
		switch {
		case !known:
			return refuse(BadConstraints, "there is no node %.60q; change --nodelist (`sinfo` lists the nodes)", name)
		case !slices.Contains(d.partition.nodes, n):
			return refuse(BadConstraints, "node %s offers no CPUs in partition %s; change --nodelist or --partition",
				name, d.partition.Name)
		case d.job.Request.Container != nil && !c.nodes[n].RunsContainers:
			return refuse(BadConstraints, "--container-image needs Apptainer, which is missing or does not work "+
				"on %s; change --nodelist, or %s", name, job.InstallRuntime)
		case !isEligible[n]:
			return refuse(BadConstraints,
				"--nodelist names %s, which --exclude, --constraint or --reservation rules out; change one of them",
				name)
		}
		d.required[n] += unitsPerMention
	}
	if len(d.required) == d.maxNodes {
		d.eligible = filter(d.eligible, d.requires)
	}
	return nil
}

func (d *demand) requires(node int) bool {
	_, found := d.required[node]
	return found
}
