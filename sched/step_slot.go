package sched

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"skerry/job"
	"skerry/topology"
)

// slot is what a step could have of one of its job's shares.
type slot struct {
	share      *job.NodeAlloc
	hardware   *topology.Hardware // Nil if the node has left the cluster.
	cpus, gpus []int
	memory     job.Bytes
	required   bool
	fixed      int  // The tasks that an arbitrary layout puts here.
	tasks      int  // Of the job's steps that run here.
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
			return nil, fmt.Errorf("--relative=%d is outside the job's %s, which count from 0", *at, job.Counted(len(shares), "node"))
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
		p.least = len(named)
		p.most = len(named)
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
	p.least, p.most = min(max(p.least, len(named)), tasks), min(p.most, tasks)
	if len(named) > p.most {
		return nil, fmt.Errorf("--nodelist names %d nodes, but the step can use only %d; raise --nodes and --ntasks, or name fewer", len(named), p.most)
	}
	return slots, nil
}

func (p *stepPlanner) slotOf(s *job.NodeAlloc) slot {
	free := slot{share: s, cpus: except(s.CPUs, s.Idle), gpus: s.GPUs, memory: s.Memory}
	for other := range p.job.OpenSteps() {
		// A shell, or the helpers of an mpirun, say nothing of how busy a node is.
		if theirs := liveOn(other, s.Node); theirs != nil && other.ID >= 0 && other.Launcher == nil && other.Options.Terminal == nil {
			free.tasks += len(theirs.Ranks)
		}
	}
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

// holds is how many tasks a slot takes if each of its cores or sockets takes at most `each`.
func (s *slot) holds(each int, part func(topology.CPU) int) int {
	if each == 0 || s.hardware == nil {
		return many
	}
	seen := map[int]bool{}
	for _, id := range s.cpus {
		seen[part(s.hardware.CPUs[id])] = true
	}
	return each * len(seen)
}

// liveOn is a step's share of a node, if its tasks there have not ended.
func liveOn(s *job.Step, node string) *job.StepAlloc {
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
