package step

import (
	"cmp"
	"fmt"
	"slices"

	"skerry/job"
	"skerry/topology"
)

// unbounded is more nodes or tasks than any request may name.
const unbounded = job.MaxTasks + 1

// planner lays one step out. Its embedded Shape is the step's own, with the job's filling the gaps.
type planner struct {
	job.Shape
	cluster Cluster
	job     *job.Job
	request *job.StepRequest

	// exact says that the step takes only the CPUs that its tasks need, and not all that the job has on their nodes.
	exact bool
	// inheritsGPUs says that GPUsPerTask is the job's.
	inheritsGPUs bool
	// inShare says that the job has a share of a card, which no step can keep to itself.
	inShare bool
	// The step needs leastNodes, and takes preferredNodes if it can.
	leastNodes, preferredNodes int
}

func newPlanner(c Cluster, j *job.Job, r *job.StepRequest) (*planner, error) {
	if err := r.Shape.CheckRanges(); err != nil {
		return nil, err
	}
	p := &planner{
		Shape:   r.Shape,
		cluster: c,
		job:     j,
		request: r,
	}
	ofJob := j.Request.Shape()
	exactByDefault, _ := c.StepDefaults()
	p.exact = exactByDefault || p.CPUsPerTask+p.CPUsPerGPU > 0

	// If srun made the job for this step, the allocation has already answered its request.
	madeTheJob := !j.Request.Batch && !ofJob.Equal(&job.Shape{}) && r.Shape.Equal(ofJob)
	if madeTheJob {
		p.Shape = job.Shape{}
		p.exact = false
	}
	// The --exclusive of an srun that made its job asks for whole nodes, and not for an exact step.
	if r.Exact != nil && (!madeTheJob || ofJob.Exclusive == "") {
		p.exact = *r.Exact
	}
	if r.Launcher != nil {
		p.keepOnlyNodesAndTasks()
	} else {
		p.inherit(ofJob)
	}
	if p.Layout.Kind == job.Arbitrary {
		if err := p.takeArbitraryHosts(); err != nil {
			return nil, err
		}
	}
	p.Nodes = topology.Distinct(p.Nodes)
	p.inShare = slices.ContainsFunc(j.Allocation, func(alloc job.NodeAlloc) bool { return alloc.GPUShare() != nil })
	return p, job.WithPhrase(job.InvalidGres, p.checkResources())
}

// checkResources refuses a step that names more of a device than its job has on any node. It books none of them.
func (p *planner) checkResources() error {
	for _, q := range p.Resources {
		if q.Resource.OfCluster() {
			continue
		}
		var most int64
		for i := range p.job.Allocation {
			most = max(most, heldOf(&p.job.Allocation[i], q))
		}
		if most < q.Amount {
			return fmt.Errorf("the step needs %s on a node, but job %d has %s; ask for it when submitting the job",
				q.Resource.Text(q.Amount), p.job.ID, q.Resource.Text(most))
		}
	}
	return nil
}

// heldOf is how much an alloc has of what a step asks for. GPU memory is that of one card, and a card of unknown size
// is taken to have enough.
func heldOf(alloc *job.NodeAlloc, wanted job.Quantity) (most int64) {
	if wanted.Resource != job.GPUMemory {
		return alloc.Amount().Others.Of(wanted.Resource)
	}
	for i := range alloc.GPUs {
		if i >= len(alloc.Pools) || alloc.Pools[i].Size == 1 {
			return wanted.Amount
		}
		most = max(most, alloc.Pools[i].Amount)
	}
	return most
}

// keepOnlyNodesAndTasks shapes the step of an mpirun. Its one task on each node forks the ranks,
// so it needs all that the job has there.
func (p *planner) keepOnlyNodesAndTasks() {
	p.exact = false
	p.Shape = job.Shape{
		MinNodes:     p.MinNodes,
		MaxNodes:     p.MaxNodes,
		Tasks:        p.Tasks,
		TasksPerNode: p.TasksPerNode,
		Nodes:        p.Nodes,
		Exclude:      p.Exclude,
		Layout:       p.Layout,
		Overcommit:   true,
	}
}

// inherit fills in what srun was not given from the job's shape, and derives counts of tasks from counts of GPUs.
func (p *planner) inherit(ofJob *job.Shape) {
	p.Overcommit = p.Overcommit || ofJob.Overcommit
	if p.CPUsPerGPU == 0 {
		p.CPUsPerTask = cmp.Or(p.CPUsPerTask, ofJob.CPUsPerTask)
	}
	if p.request.NoGPUs {
		p.GPUs = 0
		p.GPUsPerNode = 0
		p.GPUsPerTask = 0
		p.TasksPerGPU = 0
	} else if !p.takesOwnGPUs() {
		p.GPUsPerTask = ofJob.GPUsPerTask
		p.inheritsGPUs = true
	}
	if p.TasksPerGPU > 0 {
		p.Tasks = cmp.Or(p.Tasks, p.GPUs*p.TasksPerGPU)
		if p.Tasks == 0 {
			p.TasksPerNode = cmp.Or(p.TasksPerNode, p.GPUsPerNode*p.TasksPerGPU)
		}
	} else if p.GPUsPerTask > 0 {
		p.Tasks = cmp.Or(p.Tasks, p.GPUs/p.GPUsPerTask)
	}
	p.inheritLayout(ofJob)
}

// inheritLayout takes the job's layout. An arbitrary one names a node for each of the job's tasks,
// so it suits only a step that says nothing of its own tasks and nodes.
func (p *planner) inheritLayout(ofJob *job.Shape) {
	namesTasksOrNodes := p.Tasks+p.MinNodes+p.TasksPerNode+len(p.Nodes)+len(p.Exclude) > 0 || p.request.Relative != nil
	switch {
	case p.Layout.Text() != "":
	case ofJob.Layout.Kind != job.Arbitrary:
		p.Layout = ofJob.Layout
	case !namesTasksOrNodes:
		p.Layout = ofJob.Layout
		p.Tasks = ofJob.Tasks
	}
}

// takeArbitraryHosts lets the list of hosts decide the nodes and the count of tasks.
func (p *planner) takeArbitraryHosts() error {
	hosts, err := p.ArbitraryHosts()
	if err != nil {
		return err
	}
	p.Layout.Hosts = hosts
	p.Nodes = hosts
	p.Tasks = len(hosts)
	p.MinNodes = 0
	p.MaxNodes = 0
	return nil
}

func (p *planner) cpusPerTask() int { return max(1, p.CPUsPerTask) }

// takesOwnGPUs reports whether the step keeps some GPUs to itself. Otherwise it sees all of the job's, as other steps
// may. Like -c, a count that comes from the job never shrinks a step that is not exact.
func (p *planner) takesOwnGPUs() bool {
	return p.GPUs+p.GPUsPerNode+p.GPUsPerTask+p.TasksPerGPU > 0 && (p.exact || !p.inheritsGPUs) && !p.inShare
}
