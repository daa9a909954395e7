package sched

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"skerry/job"
)

// stepPlanner is a step's request with the job's filling its gaps.
type stepPlanner struct {
	job.Shape
	cluster *Cluster
	job     *job.Job
	request *job.StepRequest

	exact         bool
	taskCPUs      int
	least         int  // The fewest nodes.
	most          int  // How many nodes it takes if it can.
	inheritedGPUs bool // GPUsPerTask is the job's.
}

// PlanStep lays a step out in its job. It returns the step with its Shares, Layout, Overlap, SharedGPUs and
// counts per task; or the steps that it must wait for; or an error if it can never run in this job.
func PlanStep(c *Cluster, j *job.Job, r job.StepRequest) (step *job.Step, blockedBy []job.StepID, err error) {
	p, err := newStepPlanner(c, j, &r)
	if err != nil {
		return nil, nil, err
	}
	slots, err := p.slots()
	if err != nil {
		return nil, nil, err
	}
	step, err = p.layOut(slots)
	if err != nil {
		return nil, nil, err
	}
	err = checkStreamRanks(&r.Options, step.Tasks())
	if err != nil {
		return nil, nil, err
	}
	step.Overlap = c.policy.OverlapSteps
	if r.Overlap != nil {
		step.Overlap = *r.Overlap
	}
	step.Overlap = step.Overlap || r.Launcher != nil || r.Options.Terminal != nil
	if step.Overlap {
		return step, nil, nil
	}
	live := blockingSteps(j)
	if len(live) == 0 {
		return step, nil, nil
	}
	for i := range slots {
		slots[i].subtract(live, p.namesGPUs())
	}
	if elsewhere, err := p.layOut(slots); err == nil {
		return elsewhere, nil, nil
	}
	for _, other := range live {
		if slices.ContainsFunc(step.Allocs, func(s job.StepAlloc) bool { return liveOn(other, s.Node) != nil }) {
			blockedBy = append(blockedBy, other.ID)
		}
	}
	return nil, blockedBy, nil
}

// checkStreamRanks refuses to keep a stream to a task that does not exist, which would silently lose it.
func checkStreamRanks(o *job.StepOptions, tasks int) error {
	flags := [...]string{"input", "output", "error"}
	for i, rank := range [...]*int{o.InputRank, o.OutputRank, o.ErrorRank} {
		if rank != nil && *rank >= tasks {
			return fmt.Errorf("--%s=%d is outside the step's %s, which count from 0; for a file of that name, write ./%[2]d", flags[i], *rank, job.Counted(tasks, "task"))
		}
	}
	return nil
}

// StepFits reports whether a planned step still has its CPUs, GPUs and memory to itself.
func StepFits(j *job.Job, s *job.Step) bool {
	var live []*job.Step
	if blocks(s) {
		live = slices.DeleteFunc(blockingSteps(j), func(other *job.Step) bool { return other == s })
	}
	for _, want := range s.Allocs {
		share := j.Allocation.On(want.Node)
		if share == nil {
			return false
		}
		free := slot{share: share, cpus: share.CPUs, gpus: share.GPUs, memory: share.Memory}
		free.subtract(live, !s.SharedGPUs)
		if len(except(want.CPUs, free.cpus)) > 0 || len(except(want.GPUs, free.gpus)) > 0 || want.Memory > free.memory {
			return false
		}
	}
	return true
}

func blocks(s *job.Step) bool {
	return s.ID >= 0 && !s.Overlap && s.Launcher == nil && s.Options.Terminal == nil
}

func blockingSteps(j *job.Job) (live []*job.Step) {
	for s := range j.OpenSteps() {
		if s.State == job.Running && blocks(s) {
			live = append(live, s)
		}
	}
	return live
}

func newStepPlanner(c *Cluster, j *job.Job, r *job.StepRequest) (*stepPlanner, error) {
	p := &stepPlanner{Shape: r.Shape, cluster: c, job: j, request: r}
	if err := checkRanges(&p.Shape); err != nil {
		return nil, err
	}
	of := &j.Request.Shape
	p.exact = c.policy.ExactSteps || p.CPUsPerTask+p.CPUsPerGPU > 0
	own := !j.Request.Batch && !reflect.ValueOf(*of).IsZero() && reflect.DeepEqual(p.Shape, *of)
	if own { // The job was made for this step, and the allocation has already answered its request.
		p.Shape = job.Shape{}
		p.exact = false
	}
	if r.Exact != nil && (!own || of.Exclusive == "") {
		p.exact = *r.Exact
	}
	if r.Launcher != nil { // Its one task on each node forks the ranks.
		p.exact = false
		p.Shape = job.Shape{
			MinNodes: p.MinNodes, MaxNodes: p.MaxNodes, Tasks: p.Tasks, TasksPerNode: p.TasksPerNode,
			Nodes: p.Nodes, Exclude: p.Exclude, Overcommit: true, Layout: p.Layout,
		}
	} else {
		p.inherit(of)
	}
	p.taskCPUs = max(1, p.CPUsPerTask)
	if p.Layout.Kind == job.Arbitrary {
		hosts, err := arbitraryHosts(&p.Shape)
		if err != nil {
			return nil, err
		}
		p.Layout.Hosts = hosts
		p.Nodes = hosts
		p.Tasks = len(hosts)
		p.MinNodes = 0
		p.MaxNodes = 0
	}
	p.Nodes = distinct(p.Nodes)
	return p, nil
}

func (p *stepPlanner) inherit(of *job.Shape) {
	p.Overcommit = p.Overcommit || of.Overcommit
	if p.CPUsPerGPU == 0 {
		p.CPUsPerTask = cmp.Or(p.CPUsPerTask, of.CPUsPerTask)
	}
	if p.request.NoGPUs {
		p.GPUs = 0
		p.GPUsPerNode = 0
		p.GPUsPerTask = 0
		p.TasksPerGPU = 0
	} else if !p.namesGPUs() {
		p.GPUsPerTask = of.GPUsPerTask
		p.inheritedGPUs = true
	}
	if p.TasksPerGPU > 0 {
		p.Tasks = cmp.Or(p.Tasks, p.GPUs*p.TasksPerGPU)
		if p.Tasks == 0 {
			p.TasksPerNode = cmp.Or(p.TasksPerNode, p.GPUsPerNode*p.TasksPerGPU)
		}
	} else if p.GPUsPerTask > 0 {
		p.Tasks = cmp.Or(p.Tasks, p.GPUs/p.GPUsPerTask)
	}
	sized := p.Tasks+p.MinNodes+p.TasksPerNode+len(p.Nodes)+len(p.Exclude) > 0 || p.request.Relative != nil
	if p.Layout.Kind == "" && (of.Layout.Kind != job.Arbitrary || !sized) {
		p.Layout = of.Layout
		if of.Layout.Kind == job.Arbitrary {
			p.Tasks = of.Tasks
		}
	}
}

// namesGPUs reports whether the step takes GPUs of its own. Otherwise it sees all of the job's, and shares them.
// Like -c, a count that comes from the job never shrinks a step that takes the whole share.
func (p *stepPlanner) namesGPUs() bool {
	return p.GPUs+p.GPUsPerNode+p.GPUsPerTask+p.TasksPerGPU > 0 && (p.exact || !p.inheritedGPUs)
}
