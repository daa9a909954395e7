package sched

// This file says by brute force what the scheduler should find, and checks what it has given out.

import (
	"cmp"
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"skerry/job"
	"skerry/topology"
)

// leftOnNode is what some running jobs leave of a node. Anything negative is booked twice.
type leftOnNode struct {
	jobs   int
	cpus   int
	memory job.Bytes
	fpgas  int64
	// gpuMemory has what is left of each card, and gpuJobs how many jobs are on it.
	gpuMemory []job.Bytes
	gpuJobs   []int
	node      Node
}

func leftOn(n Node, running []*job.Job) leftOnNode {
	left := leftOnNode{node: n, cpus: len(n.Hardware.CPUs), memory: n.Hardware.Memory}
	left.gpuJobs = make([]int, len(n.Hardware.GPUs))
	for _, gpu := range n.Hardware.GPUs {
		left.gpuMemory = append(left.gpuMemory, max(1, gpu.Memory))
	}
	for _, device := range n.Hardware.Counted {
		left.fpgas += device.Count
	}
	for _, j := range running {
		alloc := j.Allocation.On(n.Name)
		if alloc == nil {
			continue
		}
		left.jobs++
		left.cpus -= len(alloc.CPUs)
		left.memory -= alloc.Memory
		left.fpgas -= alloc.Amount().Others.Of(fpga)
		for i, gpu := range alloc.GPUs {
			left.gpuJobs[gpu]++
			left.gpuMemory[gpu] -= job.Bytes(alloc.Pools[i].Amount)
		}
	}
	return left
}

// wholeGPUs counts the cards without jobs that have the memory which a shape requires.
func (left *leftOnNode) wholeGPUs(s job.Shape) (count int) {
	for gpu, jobs := range left.gpuJobs {
		if jobs == 0 && int64(left.gpuMemory[gpu]) >= s.Resources.Of(job.GPUMemory) {
			count++
		}
	}
	return count
}

// forShares is what is left of a card for a shape's share.
func (left *leftOnNode) forShares(s job.Shape, gpu int) job.Bytes {
	var state GPUState
	if left.node.GPUStates != nil && s.Exclusive != job.ExclusiveNode {
		state = left.node.GPUStates[gpu]
	}
	if card := left.node.Hardware.GPUs[gpu]; card.Memory == 0 || card.WholeOnly != "" || state.Unread {
		return 0
	}
	return left.gpuMemory[gpu] - state.OutsideMemory
}

// holds reports whether some of a shape's tasks fit.
func (left *leftOnNode) holds(s job.Shape, tasks int) bool {
	cpus := tasks * s.CPUsPerTask
	memory := cmp.Or(s.MemPerNode, cmp.Or(s.MemPerCPU, 2*topology.GiB)*job.Bytes(cpus))
	gpuMemory := job.Bytes(s.Resources.Of(job.GPUMemory))
	hasGPUMemory := gpuMemory == 0 || gpusWanted(s, 1) > 0
	for gpu := range left.gpuMemory {
		hasGPUMemory = hasGPUMemory || left.forShares(s, gpu) >= gpuMemory
	}
	return (s.Exclusive == "" || left.jobs == 0) && cpus <= left.cpus && memory <= left.memory &&
		gpusWanted(s, tasks) <= left.wholeGPUs(s) && hasGPUMemory && s.Resources.Of(fpga) <= left.fpgas
}

// gpusWanted is the GPUs that some tasks on a node need, apart from their part of --gpus.
func gpusWanted(s job.Shape, tasks int) int {
	return max(s.GPUsPerNode, tasks*s.GPUsPerTask, min(1, s.GPUs))
}

func (w *world) licencesLeft(running []*job.Job) int64 {
	left := w.policy.Resources.Of(matlab)
	for _, j := range running {
		left -= j.Request.Shape().Resources.Of(matlab)
	}
	return left
}

// bruteForce tries every way to deal tasks to nodes beside some running jobs.
func (w *world) bruteForce(running []*job.Job, s job.Shape, isUsable func(Node) bool) bool {
	var left []leftOnNode
	for _, n := range w.nodes {
		left = append(left, leftOn(n, running))
	}
	var try func(i, tasksDealt, gpusFound int, used []Node) bool
	try = func(i, tasksDealt, gpusFound int, used []Node) bool {
		if i == len(w.nodes) {
			return gpusFound >= s.GPUs && (s.Tasks == 0 || tasksDealt == s.Tasks) && nodesAllowed(s, used) == nil
		}
		with := append(slices.Clip(used), w.nodes[i])
		for tasks := 1; tasks <= cmp.Or(s.TasksPerNode, s.Tasks, 1) && isUsable(w.nodes[i]); tasks++ {
			fits := (s.Tasks > 0 || tasks == cmp.Or(s.TasksPerNode, 1)) && left[i].holds(s, tasks)
			if fits && try(i+1, tasksDealt+tasks, gpusFound+left[i].wholeGPUs(s), with) {
				return true
			}
		}
		return try(i+1, tasksDealt, gpusFound, used)
	}
	return s.Resources.Of(matlab) <= w.licencesLeft(running) && try(0, 0, 0, nil)
}

func anyNode(Node) bool { return true }

func nodesAllowed(s job.Shape, used []Node) error {
	islands := map[string]bool{}
	switches := map[string]bool{}
	named := 0
	for _, n := range used {
		islands[n.Island] = true
		switches[fmt.Sprint(n.Island, "/", n.Switch)] = true
		if slices.Contains(s.Nodes, n.Name) {
			named++
		}
		if slices.Contains(s.Exclude, n.Name) {
			return fmt.Errorf("%s is excluded", n.Name)
		}
	}
	most := min(cmp.Or(s.MaxNodes, many), cmp.Or(s.GPUs, many))
	if s.Tasks+s.GPUs+s.MaxNodes == 0 {
		most = 1
	}
	badCount := len(used) < max(1, s.MinNodes) || len(used) > most || named < len(s.Nodes)
	if badCount || len(islands) > 1 && !s.SpanIslands || len(switches) > cmp.Or(s.Switches, many) {
		return fmt.Errorf("%d nodes, %d of them named, in %d islands under %d switches",
			len(used), named, len(islands), len(switches))
	}
	return nil
}

func (w *world) node(name string) Node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n Node) bool { return n.Name == name })]
}

// checkGrant holds a started job against its request.
func (w *world) checkGrant(t *rapid.T, j *job.Job) {
	s := *j.Request.Shape()
	var used []Node
	for i, alloc := range j.Allocation {
		n := w.node(alloc.Node)
		used = append(used, n)
		if err := alloc.CheckPools(i == 0); err != nil || !isEnough(&alloc, s, n) || n.Unavailable != "" {
			t.Fatalf("job %d asked for %+v and got %+v: %v", j.ID, s, alloc, err)
		}
		for _, r := range w.reservations {
			if slices.Contains(r.Nodes, n.Name) && r.End.After(w.now) && r.Start.Sub(w.now) < orNever(j.TimeLimit) {
				t.Fatalf("job %d runs into reservation %s", j.ID, r.Name)
			}
		}
	}
	total := j.Allocation.Total()
	rightTotals := (s.Tasks == 0 || total.Tasks == s.Tasks) && total.GPUs >= s.GPUs
	if err := nodesAllowed(s, used); err != nil || !rightTotals || total.Of(matlab) != s.Resources.Of(matlab) {
		t.Fatalf("job %d asked for %+v and got %+v: %v", j.ID, s, j.Allocation, err)
	}
}

// checkCards holds the cards of a job that has just started against what the other running jobs left.
func (w *world) checkCards(t *rapid.T, j *job.Job) {
	s := *j.Request.Shape()
	others, _ := remove(w.running, j.ID)
	for _, alloc := range j.Allocation {
		left := leftOn(w.node(alloc.Node), others)
		for i, gpu := range alloc.GPUs {
			amount := job.Bytes(alloc.Pools[i].Amount)
			isWhole := gpusWanted(s, 1) > 0 || s.Exclusive == job.ExclusiveNode
			if isWhole && left.gpuJobs[gpu] > 0 || !isWhole && amount > left.forShares(s, gpu) {
				t.Fatalf("job %d has %s of GPU %d, where %+v was left", j.ID, amount, gpu, left)
			}
		}
	}
}

func isEnough(alloc *job.NodeAlloc, s job.Shape, n Node) bool {
	cpus := alloc.Tasks * s.CPUsPerTask
	amount := alloc.Amount()
	largeEnough := 0
	for _, held := range alloc.Pools[:len(alloc.GPUs)] {
		if held.Amount >= s.Resources.Of(job.GPUMemory) {
			largeEnough++
		}
	}
	switch {
	case alloc.Tasks < 1 || alloc.Tasks > cmp.Or(s.TasksPerNode, many):
		return false
	case len(alloc.CPUs)-len(alloc.Idle) < cpus || !slices.IsSorted(alloc.CPUs):
		return false
	case s.Exclusive == job.ExclusiveNode && len(alloc.CPUs) < len(n.Hardware.CPUs):
		return false
	case min(amount.GPUs, largeEnough) < gpusWanted(s, alloc.Tasks):
		return false
	case s.Resources.Of(job.GPUMemory) > 0 && largeEnough == 0:
		return false
	}
	return alloc.Memory >= max(s.MemPerNode, s.MemPerCPU*job.Bytes(cpus), 1) && amount.Of(fpga) >= s.Resources.Of(fpga)
}

func (w *world) checkNothingBookedTwice(t *rapid.T) {
	for _, n := range w.nodes {
		jobsOnCPU := make([]int, len(n.Hardware.CPUs))
		for _, j := range w.running {
			if alloc := j.Allocation.On(n.Name); alloc != nil {
				for _, id := range alloc.CPUs {
					jobsOnCPU[id]++
				}
			}
		}
		left := leftOn(n, w.running)
		if slices.Max(jobsOnCPU) > 1 || slices.Min(append(left.gpuMemory, left.memory)) < 0 || left.fpgas < 0 {
			t.Fatalf("%s is overbooked: the CPUs have %v jobs, and %+v is left", n.Name, jobsOnCPU, left)
		}
	}
	if left := w.licencesLeft(w.running); left < 0 {
		t.Fatalf("%d licences are left", left)
	}
}

// checkLimits holds each user's running jobs to the general limits.
func (w *world) checkLimits(t *rapid.T) {
	byUser := map[string]job.Amount{}
	for _, j := range w.running {
		held := byUser[j.User.Name].Plus(j.Allocation.Total())
		byUser[j.User.Name] = held
		for resource, amount := range held.All() {
			if most, _ := w.policy.Limits.get(limitName(resource)); amount > most {
				t.Fatalf("%s holds %s, over the limit of %s", j.User.Name, resource.Text(amount), resource.Text(most))
			}
		}
	}
}
