package sched

import (
	"fmt"
	"strings"
	"time"

	"skerry/job"
)

// demand is a job's request as it applies in one partition. The fields that it gets from job.Shape begin with a
// capital, and are the options as the user gave them. Those from size are resolved.
type demand struct {
	*job.Shape
	size
	timeRange
	job         *job.Job
	partition   *partition
	account     *Account // It is nil if the job is in none.
	reservation *job.Reservation

	// cost, if it is set, is that of the windows in which it starts or preempts.
	cost func(node int) int
	// cutAfter, unless it is zero, lets a reservation end the job, if that begins at least this long after its start.
	cutAfter time.Duration

	// eligible lists the nodes that it may use, in the order of partition.nodes.
	eligible []int
	// required has the nodes that it must use. The value is the units that an arbitrary layout puts there, or 0.
	required map[int]int
	// alternativeCount is how many features its constraint has in brackets, or zero if there is no choice.
	// alternativesOf then says, by node, which of them the node has. All of the job's nodes need one in common.
	alternativeCount int
	alternativesOf   []alternatives
	// gpuModels tells which of Cluster.gpuModels will do. If it is nil, any will.
	gpuModels []bool
	// maxGPUGrade, if it is set, keeps it off the cards of higher grades.
	maxGPUGrade *gpuGrade
	// memoryBoundsNodes says that the partition's most memory for each CPU is what has set maxNodes.
	memoryBoundsNodes bool
	// maxSwitches is how many leaf switches it accepts now.
	maxSwitches int

	// perNode is the counted devices, and the share of a GPU, that it books on each node.
	perNode job.Quantities
	// clusterUse is what it books of the cluster's own pools, or nil.
	clusterUse vector

	// keepsCPUsForGPUs says that it must leave some CPUs for each idle GPU. That is lifted for a job that could never
	// run so, and keepingTested says that place has found out whether this is one.
	keepsCPUsForGPUs, keepingTested bool
	// minimal says that it gets no CPUs beyond those that it needs.
	minimal bool
	// maxCPUsPerGPU, if it is not zero, lowers the default of CPUs for each GPU.
	maxCPUsPerGPU int
}

// refusal is why a job cannot run as things are set up: in words, and as the reason for a job that already waits.
type refusal struct {
	err    error
	reason job.Reason
}

func refuse(reason job.Reason, format string, args ...any) *refusal {
	return &refusal{fmt.Errorf(format, args...), reason}
}

// as adds Slurm's phrase to a refusal that has none. It accepts nil.
func (r *refusal) as(phrase string) *refusal {
	if r != nil {
		r.err = job.WithPhrase(phrase, r.err)
	}
	return r
}

// partitionNames lists where a waiting job may run.
func partitionNames(j *job.Job) []string {
	if len(j.Request.Partitions) > 0 {
		return j.Request.Partitions
	}
	return []string{j.Partition}
}

// demandsOf lists the job's demand in each partition that would take it. It also says why the first of the others
// would not.
func (c *Cluster) demandsOf(now time.Time, j *job.Job) (demands []*demand, first *refusal) {
	for _, name := range partitionNames(j) {
		d, refused := c.demandOf(now, j, name)
		if refused == nil {
			demands = append(demands, d)
		} else if first == nil {
			first = refused
		}
	}
	return demands, first
}

// demandOf checks a job against a partition's rules, without looking at the sizes of nodes.
func (c *Cluster) demandOf(now time.Time, j *job.Job, partitionName string) (*demand, *refusal) {
	p := c.partition(partitionName)
	if p == nil {
		return nil, c.noSuchPartition(partitionName)
	}
	d := &demand{Shape: j.Request.Shape(), job: j, partition: p, account: c.accountOf(j)}
	if !p.admits(&j.User, d.account) {
		return nil, c.whyNotAdmitted(p, &j.User).as(job.PartitionDenied)
	}
	if err := d.resolve(d.Shape); err != nil {
		return nil, &refusal{job.WithPhrase(job.UnavailableNodes, err), BadConstraints}
	}
	d.maxSwitches = maxSwitchesOf(now, j)
	if refused := c.resolveDevices(d); refused != nil {
		return nil, refused
	}
	if refused := c.resolveTime(now, d); refused != nil {
		return nil, refused.as(job.InvalidTimeLimit)
	}
	if refused := c.boundNodes(d); refused != nil {
		return nil, refused.as(job.InvalidNodeCount)
	}
	if refused := d.boundMemory(); refused != nil {
		return nil, refused.as(job.UnavailableMemory)
	}
	if refused := c.findReservation(now, d); refused != nil {
		return nil, refused.as(job.ReservationDenied)
	}
	if refused := c.findEligibleNodes(d); refused != nil {
		return nil, refused.as(job.UnavailableNodes)
	}
	return d, nil
}

func (c *Cluster) noSuchPartition(name string) *refusal {
	var names []string
	for i := range c.partitions {
		names = append(names, c.partitions[i].Name)
	}
	return refuse(PartitionConfig, "there is no partition %.40q; set --partition to one of %s",
		name, strings.Join(names, ", ")).as(job.InvalidPartition)
}

// maxSwitchesOf applies --switches, which lapses once the job has waited as long as it said that it would.
func maxSwitchesOf(now time.Time, j *job.Job) int {
	s := j.Request.Shape()
	if s.Switches > 0 && (s.SwitchWait == 0 || timeWaited(now, j) < s.SwitchWait) {
		return s.Switches
	}
	return many
}

// resolveDevices works out what the job asks for beyond CPUs and memory.
func (c *Cluster) resolveDevices(d *demand) *refusal {
	countsPerGPU := d.MemPerGPU > 0 || d.CPUsPerGPU > 0
	switch {
	case countsPerGPU && d.gpuShare > 0:
		return refuse(BadConstraints,
			"--mem-per-gpu and --cpus-per-gpu are for whole GPUs; with a share, use --mem and -c")
	case countsPerGPU && !d.wantsWholeGPUs():
		return refuse(BadConstraints, "--mem-per-gpu and --cpus-per-gpu need GPUs; add --gpus")
	}
	if d.GPUType != "" {
		d.gpuModels = make([]bool, len(c.gpuModels))
		for i, model := range c.gpuModels {
			d.gpuModels[i] = model.Is(d.GPUType)
		}
	}
	d.keepsCPUsForGPUs = c.total.GPUs > 0 && !d.usesGPUs() && d.Exclusive != job.ExclusiveNode

	var ofCluster job.Quantities
	for _, q := range d.Resources {
		if d.booksOnEachNode(q.Resource) {
			d.perNode = append(d.perNode, q)
		}
		if !q.Resource.OfCluster() {
			continue
		}
		offered := c.total.Of(q.Resource)
		if offered == 0 {
			return refuse(BadConstraints, "%s: there is no licence %q (%s); change --licenses",
				job.InvalidLicenses, q.Resource.Name(), offeredText(c.policy.Resources))
		}
		if q.Amount > offered {
			return refuse(BadConstraints, "%s: the job needs %s, but the cluster has %d; lower %s",
				job.InvalidLicenses, q.Resource.Text(q.Amount), offered, optionFor(q.Resource))
		}
		ofCluster = append(ofCluster, q)
	}
	if len(ofCluster) > 0 {
		d.clusterUse = c.clusterVector(ofCluster)
	}
	return nil
}

func (c *Cluster) resolveTime(now time.Time, d *demand) *refusal {
	p := d.partition
	asked := p.timeFor(d.job)
	if asked.limit > p.maxTime() {
		return refuse(PartitionTimeLimit, "the job asks for %s, but partition %s allows at most %s; lower --time",
			timeText(asked.limit), p.Name, timeText(p.MaxTime))
	}
	d.cutAfter = c.cutAfterFor(asked.shortest)
	d.timeRange = asked.cutToDeadline(now, d.job)
	return nil
}

// boundNodes applies the partition's, the owner's and the account's bounds on a job's count of nodes.
func (c *Cluster) boundNodes(d *demand) *refusal {
	p := d.partition
	if p.MinNodes > d.maxNodes {
		return refuse(PartitionNodeLimit,
			"partition %s is for jobs of at least %d nodes, and this one has %d; raise --nodes",
			p.Name, p.MinNodes, d.maxNodes)
	}
	d.minNodes = max(d.minNodes, p.MinNodes)
	if p.MaxNodes > 0 {
		if d.minNodes > p.MaxNodes {
			return refuse(PartitionNodeLimit, "the job needs %d nodes, but partition %s allows %d; lower --nodes",
				d.minNodes, p.Name, p.MaxNodes)
		}
		d.maxNodes = min(d.maxNodes, p.MaxNodes)
	}
	if !c.hasLimits {
		return nil
	}
	most := int(min(c.limitFor(&d.job.User, p, nodesPerJob).most, many))
	if d.minNodes > most {
		return refuse(NodeLimit, "the job needs %s, but %s may use %d in one job; lower --nodes",
			job.Counted(d.minNodes, "node"), d.job.User.Name, most).as(job.OverLimit)
	}
	ofAccount := int(min(d.account.limit(nodesPerJob).most, many))
	if d.minNodes > ofAccount {
		return refuse(AccountNodeLimit, "the job needs %s, but account %s may use %d in one job; lower --nodes",
			job.Counted(d.minNodes, "node"), d.account.Name, ofAccount).as(job.OverLimit)
	}
	d.maxNodes = min(d.maxNodes, most, ofAccount)
	return nil
}

func (c *Cluster) findReservation(now time.Time, d *demand) *refusal {
	name := d.job.Request.Reservation
	if name == "" {
		return nil
	}
	owner := d.job.User
	d.reservation = c.reservation(name, now)
	switch {
	case d.reservation == nil:
		return refuse(ReservationDeleted,
			"there is no reservation %.40q, or it is over; drop --reservation, or see `scontrol show reservation`",
			name).as(job.InvalidReservation)
	case owner.UID == 0 || d.reservation.Admits(owner, d.account.name()):
		return nil
	case len(d.reservation.Accounts) > 0:
		return refuse(Reservation, "reservation %s is for %s, which the job of %s is not in; "+
			"change --account, or drop --reservation", name, namedText("account", d.reservation.Accounts), owner.Name)
	}
	return refuse(Reservation, "reservation %s is not for %s; drop --reservation, or ask an admin to add you",
		name, owner.Name)
}

// makeMinimal leaves the job only what it cannot do without: no default CPUs for its GPUs, and no extra nodes.
func (d *demand) makeMinimal() {
	d.minimal = true
	d.wantsMostNodes = false
}
