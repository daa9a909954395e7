package sched

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// demand is a job's request as it applies in one partition.
type demand struct {
	size
	*job.Shape
	job         *job.Job
	partition   *partition
	reservation *job.Reservation
	// limit is the time asked for, and shortest the least that --time-min accepts. Either may be never.
	limit, shortest time.Duration

	eligible []int       // In the partition's order.
	required map[int]int // The nodes that it must have, with their units if the layout fixes them.
	models   []bool      // Which of the cluster's GPU models will do; nil for any.
	switches int         // The most leaf switches that it accepts now.

	keeps       bool // It leaves CPUs for idle GPUs.
	keepsTested bool // It is known whether it can ever run if it does.
	lean        bool // Give it no CPUs beyond those that it needs.
	mostPerGPU  int  // If not zero, the most CPUs that it is given unasked for each GPU.
}

// refusal is why a job cannot run as things are set up.
type refusal struct {
	error
	reason job.Reason
}

func refuse(reason job.Reason, format string, args ...any) *refusal {
	return &refusal{fmt.Errorf(format, args...), reason}
}

// demandOf checks a job against a partition's rules, without looking at the sizes of nodes.
func (c *Cluster) demandOf(now time.Time, j *job.Job, partitionName string) (*demand, *refusal) {
	d := &demand{Shape: &j.Request.Shape, job: j, partition: c.partition(partitionName), switches: many}
	p := d.partition
	if p == nil {
		return nil, c.noPartition(partitionName)
	}
	if len(p.Groups) > 0 && j.User.UID != 0 && !j.User.InAny(p.Groups) {
		return nil, refuse(PartitionConfig, "partition %s is only for the groups %s, and %s is in none of them; choose another with --partition",
			p.Name, strings.Join(p.Groups, ", "), j.User.Name)
	}
	if err := d.resolve(d.Shape); err != nil {
		return nil, &refusal{err, BadConstraints}
	}
	if !d.wantsGPUs() && (d.MemPerGPU > 0 || d.CPUsPerGPU > 0) {
		return nil, &refusal{errors.New("--mem-per-gpu and --cpus-per-gpu need GPUs; add --gpus"), BadConstraints}
	}
	d.limit, d.shortest = p.timeFor(j)
	if d.limit > p.maxTime() {
		return nil, refuse(PartitionTimeLimit, "the job asks for %s, but partition %s allows at most %s; lower --time",
			timeText(d.limit), p.Name, timeText(p.MaxTime))
	}
	d.limit, d.shortest = cutToDeadline(now, j, d.limit, d.shortest)
	if d.Switches > 0 && (d.SwitchWait == 0 || now.Sub(waitingSince(j)) < d.SwitchWait) {
		d.switches = d.Switches
	}
	if d.GPUType != "" {
		d.models = make([]bool, len(c.gpuModels))
		for i, gpu := range c.gpuModels {
			d.models[i] = gpu.Is(d.GPUType)
		}
	}
	d.keeps = c.total.GPUs > 0 && !d.wantsGPUs() && d.Exclusive != job.ExclusiveNode
	if r := cmp.Or(c.boundNodes(d), c.enterReservation(now, d)); r != nil {
		return nil, r
	}
	if r := c.findEligible(d); r != nil {
		return nil, r
	}
	return d, nil
}

func (c *Cluster) noPartition(name string) *refusal {
	var names []string
	for i := range c.partitions {
		names = append(names, c.partitions[i].Name)
	}
	return refuse(PartitionConfig, "there is no partition %.40q; set --partition to one of %s", name, strings.Join(names, ", "))
}

func (p *partition) maxTime() time.Duration { return orNever(p.MaxTime) }

// timeFor is the job's time limit here, and the least that it may be cut to.
func (p *partition) timeFor(j *job.Job) (limit, shortest time.Duration) {
	limit = orNever(j.Request.TimeLimit)
	if j.Request.TimeLimit == 0 {
		limit = min(orNever(p.DefaultTime), p.maxTime())
	}
	if least := j.Request.TimeMin; least > 0 && least <= p.maxTime() {
		limit = min(limit, p.maxTime())
		return limit, min(least, limit)
	}
	return limit, limit
}

// boundNodes applies the partition's and the owner's bounds on a job's nodes.
func (c *Cluster) boundNodes(d *demand) *refusal {
	p := d.partition
	if p.MinNodes > d.maxNodes {
		return refuse(PartitionNodeLimit, "partition %s is for jobs of at least %d nodes, and this one has %d; raise --nodes", p.Name, p.MinNodes, d.maxNodes)
	}
	d.minNodes = max(d.minNodes, p.MinNodes)
	if p.MaxNodes > 0 {
		if d.minNodes > p.MaxNodes {
			return refuse(PartitionNodeLimit, "the job needs %d nodes, but partition %s allows %d; lower --nodes", d.minNodes, p.Name, p.MaxNodes)
		}
		d.maxNodes = min(d.maxNodes, p.MaxNodes)
	}
	if !c.limited {
		return nil
	}
	most := int(min(c.bound(&d.job.User, p, nodesPerJob).most, many))
	if d.minNodes > most {
		return refuse(NodeLimit, "the job needs %s, but %s may use %d in one job; lower --nodes", job.Counted(d.minNodes, "node"), d.job.User.Name, most)
	}
	d.maxNodes = min(d.maxNodes, most)
	return nil
}

func (c *Cluster) enterReservation(now time.Time, d *demand) *refusal {
	name := d.job.Request.Reservation
	if name == "" {
		return nil
	}
	r := c.reservation(name)
	switch {
	case r == nil || endOf(r, now) <= 0:
		return refuse(ReservationDeleted, "there is no reservation %.40q, or it is over; drop --reservation, or see `scontrol show reservation`", name)
	case !r.Admits(d.job.User) && d.job.User.UID != 0:
		return refuse(Reservation, "reservation %s is not for %s; drop --reservation, or ask an admin to add you", name, d.job.User.Name)
	}
	d.reservation = r
	return nil
}

// findEligible lists the nodes that the job may use, and those that it must.
func (c *Cluster) findEligible(d *demand) *refusal {
	d.eligible = d.partition.nodes
	narrow := func(keep func(n int) bool) bool {
		d.eligible = slices.DeleteFunc(slices.Clone(d.eligible), func(n int) bool { return !keep(n) })
		return len(d.eligible) > 0
	}
	if len(d.eligible) == 0 {
		return refuse(PartitionConfig, "partition %s has no node with CPUs; choose another with --partition, or see `skerry status`", d.partition.Name)
	}
	if r := d.reservation; r != nil && !narrow(func(n int) bool { return slices.Contains(c.nodes[n].reservations, r) }) {
		return refuse(BadConstraints, "reservation %s has no node in partition %s; change --partition", r.Name, d.partition.Name)
	}
	if d.Constraint != "" {
		accepts, err := parseConstraint(d.Constraint)
		if err != nil {
			return &refusal{err, BadConstraints}
		}
		if !narrow(func(n int) bool { return accepts(c.nodes[n].Features) }) {
			return refuse(BadConstraints, "no node in partition %s has the features %.60q; change --constraint (`sinfo -o '%%N %%f'` lists them)", d.partition.Name, d.Constraint)
		}
	}
	if len(d.Exclude) > 0 {
		if excluded := c.marked(d.Exclude); !narrow(func(n int) bool { return !excluded[n] }) {
			return refuse(BadConstraints, "--exclude leaves no node in partition %s; exclude fewer", d.partition.Name)
		}
	}
	if avoid := d.job.Avoid; len(avoid) > 0 {
		avoided := c.marked(avoid)
		if !narrow(func(n int) bool { return !avoided[n] }) {
			return refuse(BadConstraints, "its paths could not be used on %s, and it has no other node; "+
				"mend them, and have an admin resume those nodes", topology.Compress(avoid))
		}
	}
	return c.findRequired(d)
}

// eligibleMarks is a flag for each node, set for those that the job may use.
func (c *Cluster) eligibleMarks(d *demand) []bool {
	marks := make([]bool, len(c.nodes))
	for _, n := range d.eligible {
		marks[n] = true
	}
	return marks
}

func (c *Cluster) findRequired(d *demand) *refusal {
	names := d.Nodes
	fixed := d.Layout.Kind == job.Arbitrary
	if fixed {
		names = d.Layout.Hosts[:d.units]
	}
	if len(names) == 0 {
		return nil
	}
	allowed := c.eligibleMarks(d)
	d.required = map[int]int{}
	for _, name := range names {
		n, known := c.byName[name]
		switch {
		case !known:
			return refuse(BadConstraints, "there is no node %.60q; change --nodelist (`sinfo` lists the nodes)", name)
		case !slices.Contains(d.partition.nodes, n):
			return refuse(BadConstraints, "node %s offers no CPUs in partition %s; change --nodelist or --partition", name, d.partition.Name)
		case !allowed[n]:
			return refuse(BadConstraints, "--nodelist names %s, which --exclude, --constraint or --reservation rules out; change one of them", name)
		}
		d.required[n] += flag(fixed)
	}
	if len(d.required) == d.maxNodes {
		d.eligible = slices.DeleteFunc(slices.Clone(d.eligible), func(n int) bool { return !d.requires(n) })
	}
	return nil
}

func (d *demand) requires(n int) bool {
	_, found := d.required[n]
	return found
}

// waitingSince is when a job could first have started.
func waitingSince(j *job.Job) time.Time {
	if j.Request.Begin.After(j.Submitted) {
		return j.Request.Begin
	}
	return j.Submitted
}
