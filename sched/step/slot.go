package step

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"skerry/job"
	"skerry/sched/internal/arith"
	"skerry/topology"
)

// slot is what a step could have of its job's alloc on one node.
type slot struct {
	alloc *job.NodeAlloc
	// hardware is nil if the node has left the cluster, or no longer has all of the alloc's CPUs.
	hardware *topology.Hardware

	cpus, gpus []int
	memory     job.Bytes

	required     bool // The step names this node.
	fixedTasks   int  // An arbitrary layout puts this many here.
	defaultTasks int  // A step that gives no count puts this many here.
	runningTasks int  // The job's other steps have this many here.
	partlyTaken  bool // A step that blocks others has some of the CPUs.
}

// listSlots lists the slots that the step may use, and settles how many it takes.
func (p *planner) listSlots() ([]slot, error) {
	allocs := p.job.Allocation
	if first := p.request.Relative; first != nil {
		if *first < 0 || *first >= len(allocs) {
			return nil, fmt.Errorf("--relative=%d is outside the job's %s, which count from 0",
				*first, job.Counted(len(allocs), "node"))
		}
		allocs = allocs[*first:]
	}
	allocs, err := p.withFeatures(allocs)
	if err != nil {
		return nil, job.WithPhrase(job.InvalidFeature, err)
	}
	named, err := p.namedNodes(allocs)
	if err != nil {
		return nil, err
	}
	var slots []slot
	for i := range allocs {
		if alloc := &allocs[i]; !slices.Contains(p.Exclude, alloc.Node) {
			s := p.slotOf(alloc)
			s.defaultTasks = p.defaultTasks(&s)
			s.fixedTasks, s.required = named[alloc.Node]
			slots = append(slots, s)
		}
	}
	if len(slots) == 0 {
		return nil, errors.New("--exclude leaves none of the job's nodes; exclude fewer")
	}
	return slots, p.countNodes(len(slots), len(named))
}

// withFeatures keeps the allocs whose nodes meet the step's own --constraint.
func (p *planner) withFeatures(allocs job.Allocation) (job.Allocation, error) {
	if p.Constraint == "" {
		return allocs, nil
	}
	accepts, err := p.cluster.Accepting(p.Constraint)
	if err != nil {
		return nil, err
	}
	allocs = slices.DeleteFunc(slices.Clone(allocs), func(alloc job.NodeAlloc) bool { return !accepts(alloc.Node) })
	if len(allocs) == 0 {
		return nil, fmt.Errorf("none of the job's nodes (%s) has the features %.60q; change --constraint",
			p.jobNodesText(), p.Constraint)
	}
	return allocs, nil
}

// namedNodes checks the nodes that the step names. It maps each to the tasks that an arbitrary layout puts there, or 0.
func (p *planner) namedNodes(allocs job.Allocation) (map[string]int, error) {
	named := map[string]int{}
	for _, name := range p.Nodes {
		if allocs.On(name) == nil || slices.Contains(p.Exclude, name) {
			return nil, fmt.Errorf("node %.60q is not among those of the job (%s) that the step may use; "+
				"change --nodelist", name, p.jobNodesText())
		}
		named[name] = 0
	}
	if p.Layout.Kind == job.Arbitrary {
		for _, name := range p.Layout.Hosts {
			named[name]++
		}
	}
	return named, nil
}

func (p *planner) jobNodesText() string { return topology.Compress(p.job.Allocation.Nodes()) }

// countNodes sets leastNodes and preferredNodes, given how many nodes the step may use and how many it names.
func (p *planner) countNodes(usable, named int) error {
	if p.MinNodes > usable {
		return fmt.Errorf("the step asks for %d nodes, but it may use only %d of the job's (%s); lower --nodes",
			p.MinNodes, usable, p.jobNodesText())
	}
	all := min(usable, cmp.Or(p.GPUs, unbounded)) // Under --gpus, each node has at least one.
	var least, preferred int
	switch {
	case p.MinNodes > 0:
		least = p.MinNodes
		preferred = max(p.MinNodes, p.MaxNodes)
	case named > 0:
		least = named
		preferred = named
	case p.Tasks > 0 && p.TasksPerNode > 0:
		least = arith.CeilDiv(p.Tasks, p.TasksPerNode)
		preferred = least
	case p.Tasks > 0 && p.Layout.Packs(): // It takes more nodes only if it must.
		least = 1
		preferred = 1
	case p.Tasks > 0 && p.exact:
		least = 1
		preferred = all
	default:
		least = all
		preferred = all
	}
	tasks := cmp.Or(p.Tasks, unbounded)
	p.leastNodes = min(max(least, named), tasks)
	p.preferredNodes = min(preferred, tasks)
	if named > p.preferredNodes {
		return fmt.Errorf("--nodelist names %d nodes, but the step can use only %d; "+
			"raise --nodes and --ntasks, or name fewer", named, p.preferredNodes)
	}
	return nil
}

// slotOf is all that the step could have of an alloc if it were the job's only one.
func (p *planner) slotOf(alloc *job.NodeAlloc) slot {
	s := slot{
		alloc:  alloc,
		cpus:   without(alloc.CPUs, alloc.Idle),
		gpus:   alloc.GPUs,
		memory: memoryOf(alloc),
	}
	for other := range p.job.OpenSteps() {
		if theirs := liveAlloc(other, alloc.Node); theirs != nil && doesOwnWork(other) {
			s.runningTasks += len(theirs.Ranks)
		}
	}
	hardware := p.cluster.Hardware(alloc.Node)
	if hardware == nil {
		return s
	}
	if len(alloc.CPUs) > 0 && alloc.CPUs[len(alloc.CPUs)-1] < len(hardware.CPUs) {
		s.hardware = hardware
		s.cpus = without(s.cpus, hardware.ExtraThreads(s.cpus, p.ThreadsPerCore))
	}
	if p.GPUType != "" {
		s.gpus = gpusOfType(alloc, hardware.GPUs, p.GPUType)
	}
	return s
}

// defaultTasks is the job's count for a slot that no other step has taken from. Where -c raises that count, it does
// so only as far as the step's other options allow.
func (p *planner) defaultTasks(s *slot) int {
	ofJob := max(1, s.alloc.Tasks)
	if p.request.Launcher != nil || p.GPUsPerTask+p.TasksPerGPU > 0 {
		return ofJob
	}
	byCPUs := min(p.job.DefaultStepTasks(s.alloc, p.CPUsPerTask), len(s.cpus)/p.cpusPerTask(), p.tasksAllowedOn(s))
	return max(ofJob, byCPUs)
}

// tasksAllowedOn applies --ntasks-per-core and --ntasks-per-socket.
func (p *planner) tasksAllowedOn(s *slot) int {
	return min(
		s.tasksAllowedBy(p.TasksPerCore, func(cpu topology.CPU) int { return cpu.Core }),
		s.tasksAllowedBy(p.TasksPerSock, func(cpu topology.CPU) int { return cpu.Socket }),
	)
}

// memoryOf is what a job's steps may divide among them. A job that books no memory is not capped.
func memoryOf(alloc *job.NodeAlloc) job.Bytes { return cmp.Or(alloc.Memory, topology.PiB) }

// gpusOfType lists, in the job's own numbers, those of an alloc's GPUs that are of a type.
func gpusOfType(alloc *job.NodeAlloc, offered []topology.GPU, gpuType string) (numbers []int) {
	for i, number := range alloc.GPUs {
		if index := alloc.LocateGPU(i, offered); index >= 0 && offered[index].Is(gpuType) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// subtract takes out what other steps hold. Their GPUs matter only to a step that takes GPUs of its own.
func (s *slot) subtract(others []*job.Step, takesOwnGPUs bool) {
	for _, other := range others {
		theirs := liveAlloc(other, s.alloc.Node)
		if theirs == nil {
			continue
		}
		s.cpus = without(s.cpus, theirs.CPUs)
		s.memory -= theirs.Memory
		s.partlyTaken = true
		if takesOwnGPUs && !other.SharedGPUs {
			s.gpus = without(s.gpus, theirs.GPUs)
		}
	}
}

// tasksAllowedBy is how many tasks a slot takes if each of its cores or sockets takes at most some.
// The function tells which of those a CPU is in. With a bound of zero, there is no bound.
func (s *slot) tasksAllowedBy(tasksOnEach int, partOf func(topology.CPU) int) int {
	if tasksOnEach == 0 || s.hardware == nil {
		return unbounded
	}
	parts := map[int]bool{}
	for _, id := range s.cpus {
		parts[partOf(s.hardware.CPUs[id])] = true
	}
	return tasksOnEach * len(parts)
}

// liveAlloc is a step's alloc on a node if its tasks there have not ended, or else nil.
func liveAlloc(s *job.Step, node string) *job.StepAlloc {
	if alloc := s.On(node); alloc != nil && alloc.Result == nil {
		return alloc
	}
	return nil
}

// without returns the ids that are not among some others, which must be in rising order.
func without(ids, others []int) []int {
	if len(others) == 0 {
		return ids
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id int) bool {
		_, found := slices.BinarySearch(others, id)
		return found
	})
}
