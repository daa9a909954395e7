package sched

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"skerry/job"
	"skerry/topology"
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
	if step, err = p.layOut(slots); err != nil {
		return nil, nil, err
	}
	if err = checkStreamRanks(&r.Options, step.Tasks()); err != nil {
		return nil, nil, err
	}
	step.Overlap = c.policy.OverlapSteps
	if r.Overlap != nil {
		step.Overlap = *r.Overlap
	}
	if step.Overlap = step.Overlap || r.Launcher != nil || r.Options.Terminal != nil; step.Overlap {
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
		if slices.ContainsFunc(step.Shares, func(s job.StepShare) bool { return liveOn(other, s.Node) != nil }) {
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
			return fmt.Errorf("--%s=%d is outside the step's %s, which count from 0; for a file of that name, write ./%[2]d", flags[i], *rank, count(tasks, "task"))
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
	for _, want := range s.Shares {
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

// liveOn is a step's share of a node, if its tasks there have not ended.
func liveOn(s *job.Step, node string) *job.StepShare {
	if share := s.On(node); share != nil && share.Result == nil {
		return share
	}
	return nil
}

// except is the ids that are not among the rising others.
func except(ids, others []int) []int {
	if len(others) == 0 {
		return ids
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id int) bool {
		_, found := slices.BinarySearch(others, id)
		return found
	})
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
		p.Shape, p.exact = job.Shape{}, false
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
		p.Layout.Hosts, p.Nodes, p.Tasks, p.MinNodes, p.MaxNodes = hosts, hosts, len(hosts), 0, 0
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
		p.GPUs, p.GPUsPerNode, p.GPUsPerTask, p.TasksPerGPU = 0, 0, 0, 0
	} else if !p.namesGPUs() {
		p.GPUsPerTask, p.inheritedGPUs = of.GPUsPerTask, true
	}
	if p.TasksPerGPU > 0 {
		if p.Tasks = cmp.Or(p.Tasks, p.GPUs*p.TasksPerGPU); p.Tasks == 0 {
			p.TasksPerNode = cmp.Or(p.TasksPerNode, p.GPUsPerNode*p.TasksPerGPU)
		}
	} else if p.GPUsPerTask > 0 {
		p.Tasks = cmp.Or(p.Tasks, p.GPUs/p.GPUsPerTask)
	}
	sized := p.Tasks+p.MinNodes+p.TasksPerNode+len(p.Nodes)+len(p.Exclude) > 0 || p.request.Relative != nil
	if p.Layout.Kind == "" && (of.Layout.Kind != job.Arbitrary || !sized) {
		if p.Layout = of.Layout; of.Layout.Kind == job.Arbitrary {
			p.Tasks = of.Tasks
		}
	}
}

// namesGPUs reports whether the step takes GPUs of its own. Otherwise it sees all of the job's, and shares them.
// Like -c, a count that comes from the job never shrinks a step that takes the whole share.
func (p *stepPlanner) namesGPUs() bool {
	return p.GPUs+p.GPUsPerNode+p.GPUsPerTask+p.TasksPerGPU > 0 && (p.exact || !p.inheritedGPUs)
}

// slot is what a step could have of one of its job's shares.
type slot struct {
	share      *job.Share
	hardware   *topology.Hardware // Nil if the node has left the cluster.
	cpus, gpus []int
	memory     job.Bytes
	required   bool
	fixed      int  // The tasks that an arbitrary layout puts here.
	shared     bool // Another step has some of its CPUs.
}

func (s *slot) subtract(live []*job.Step, gpusToo bool) {
	for _, other := range live {
		if theirs := liveOn(other, s.share.Node); theirs != nil {
			s.cpus, s.memory, s.shared = except(s.cpus, theirs.CPUs), s.memory-theirs.Memory, true
			if gpusToo && !other.SharedGPUs {
				s.gpus = except(s.gpus, theirs.GPUs)
			}
		}
	}
}

// slots lists the shares that the step may use, and settles how many it takes.
func (p *stepPlanner) slots() ([]slot, error) {
	shares := p.job.Allocation
	nodes := func() string { return topology.Compress(p.job.Allocation.Nodes()) }
	if at := p.request.Relative; at != nil {
		if *at < 0 || *at >= len(shares) {
			return nil, fmt.Errorf("--relative=%d is outside the job's %s, which count from 0", *at, count(len(shares), "node"))
		}
		shares = shares[*at:]
	}
	named := map[string]int{}
	for _, name := range p.Nodes {
		if shares.On(name) == nil || slices.Contains(p.Exclude, name) {
			return nil, fmt.Errorf("node %.60q is not among those of the job (%s) that the step may use; change --nodelist", name, nodes())
		}
		named[name] = 0
	}
	if p.Layout.Kind == job.Arbitrary {
		for _, name := range p.Layout.Hosts {
			named[name]++
		}
	}
	var slots []slot
	for i := range shares {
		if s := &shares[i]; !slices.Contains(p.Exclude, s.Node) {
			free := p.slotOf(s)
			free.fixed, free.required = named[s.Node]
			slots = append(slots, free)
		}
	}
	if len(slots) == 0 {
		return nil, errors.New("--exclude leaves none of the job's nodes; exclude fewer")
	}
	tasks := cmp.Or(p.Tasks, many)
	switch {
	case p.MinNodes > 0:
		p.least, p.most = p.MinNodes, max(p.MinNodes, p.MaxNodes)
	case len(named) > 0:
		p.least, p.most = len(named), len(named)
	case p.Tasks > 0 && p.TasksPerNode > 0:
		p.least = ceilDiv(p.Tasks, p.TasksPerNode)
		p.most = p.least
	case p.Tasks > 0 && p.exact:
		p.least, p.most = 1, min(len(slots), cmp.Or(p.GPUs, many))
	default:
		p.least = min(len(slots), cmp.Or(p.GPUs, many))
		p.most = p.least
	}
	if p.MinNodes > len(slots) {
		return nil, fmt.Errorf("the step asks for %d nodes, but it may use only %d of the job's (%s); lower --nodes", p.MinNodes, len(slots), nodes())
	}
	if p.least, p.most = min(max(p.least, len(named)), tasks), min(p.most, tasks); len(named) > p.most {
		return nil, fmt.Errorf("--nodelist names %d nodes, but the step can use only %d; raise --nodes and --ntasks, or name fewer", len(named), p.most)
	}
	return slots, nil
}

func (p *stepPlanner) slotOf(s *job.Share) slot {
	free := slot{share: s, cpus: except(s.CPUs, s.Idle), gpus: s.GPUs, memory: s.Memory}
	n, known := p.cluster.byName[s.Node]
	if !known {
		return free
	}
	hw := &p.cluster.nodes[n].Hardware
	if len(s.CPUs) > 0 && s.CPUs[len(s.CPUs)-1] < len(hw.CPUs) {
		free.hardware, free.cpus = hw, except(free.cpus, idleThreads(hw.CPUs, free.cpus, p.ThreadsPerCore))
	}
	if p.GPUType != "" {
		free.gpus = slices.DeleteFunc(slices.Clone(s.GPUs), func(id int) bool { return id >= len(hw.GPUs) || !hw.GPUs[id].Is(p.GPUType) })
	}
	return free
}
