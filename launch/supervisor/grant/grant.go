// Package grant turns the alloc of a job or a step into the kernel's terms.
//
// An alloc names CPUs by their index in what the node offers, and GPUs by their identity. A [Grant] is the same as
// threads, bytes and devices, after the node's settings have had their say. The cgroup's limits, each task's CPU
// affinity and the variables that name its GPUs all come from it, so they cannot disagree.
//
// A step's grant never exceeds that of its job.
package grant

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/topology"
)

// processesPerCPU sets the limit on processes and threads where the node's settings give none.
const processesPerCPU = 4096

// policy says what limits a job. Any but sharedNode is a value of HostSettings.ExclusiveLimits, and is for a job that
// has the whole node.
type policy string

const (
	sharedNode     policy = ""
	limitToNode    policy = "node"
	limitToRequest policy = "request"
	noLimits       policy = "none"
)

// Grant is what a job or a step may use on this node.
type Grant struct {
	// Limits is what its own cgroup sets. A step leaves out what its job's cgroup already does.
	Limits cgroup.Limits
	// Threads is the kernel's numbers of the threads that it may run on. It is empty if there is no limit.
	Threads []int
	// Memory is the tightest limit on it, or zero if there is none.
	Memory job.Bytes
	// GPUs is its GPUs, by the numbers that they have in its alloc.
	GPUs []int

	host *contract.HostSettings
	// gpuIndexes has the index in machineGPUs of each of the job's GPUs, by its number.
	gpuIndexes map[int]int
	// machineGPUs is every GPU that a program could find, offered or not, in the order in which it would.
	machineGPUs []machineGPU
	// allocCPUs is the CPUs of its alloc that are not kept idle, as indexes into those that the node offers.
	allocCPUs []int
	// cpus is those of them that it is limited to, each with the threads that it may use.
	cpus []topology.CPU
}

// ForJob returns a job's grant on a node. detected is all the GPUs that the machine has.
func ForJob(j *job.Job, node string, host *contract.HostSettings, detected []topology.GPU) (*Grant, error) {
	alloc := j.Allocation.On(node)
	if alloc == nil {
		return nil, fmt.Errorf("the job has no share of %s", node)
	}
	hardware := &host.Hardware
	machineGPUs, gpuIndexes, err := locateGPUs(alloc, detected, hardware.GPUs)
	if err != nil || !allBelow(alloc.CPUs, len(hardware.CPUs)) {
		return nil, fmt.Errorf("the job was given CPUs or GPUs that %s no longer offers", node)
	}
	g := &Grant{
		GPUs:        alloc.GPUs,
		host:        host,
		gpuIndexes:  gpuIndexes,
		machineGPUs: machineGPUs,
		allocCPUs:   activeCPUs(alloc),
	}
	rule := sharedNode
	if j.Request.Shape().Exclusive == job.ExclusiveNode {
		rule = cmp.Or(policy(host.ExclusiveLimits), limitToNode)
	}
	cpus, memory := rule.limits(alloc, hardware)
	for _, i := range cpus {
		g.cpus = append(g.cpus, rule.usableThreads(hardware.CPUs[i], j.Request.Shape()))
	}
	g.Limits.Processes = host.MaxProcesses
	if rule != noLimits {
		g.Threads = threadsOf(g.cpus)
		g.Limits.Threads = g.Threads
		g.Limits.Processes = cmp.Or(host.MaxProcesses, min(processesPerCPU*len(alloc.CPUs), maxPIDs()/2))
	}
	g.limitMemory(memory)
	return g, g.denyOtherGPUs()
}

// limits returns the CPUs and the memory that a job with this alloc is limited to.
func (p policy) limits(alloc *job.NodeAlloc, hardware *topology.Hardware) (cpus []int, memory job.Bytes) {
	switch {
	case p == limitToRequest && alloc.Asked != nil && allBelow(alloc.Asked.CPUs, len(hardware.CPUs)):
		return activeCPUs(alloc.Asked), alloc.Asked.Memory
	case p == limitToNode:
		return activeCPUs(alloc), hardware.Memory
	case p == noLimits:
		return activeCPUs(alloc), 0
	}
	return activeCPUs(alloc), alloc.Memory
}

// usableThreads returns the CPU with the threads that a job of this shape may use. A job that has the whole node
// also gets those that the node does not offer.
func (p policy) usableThreads(cpu topology.CPU, shape *job.Shape) topology.CPU {
	if shape.ThreadsPerCore == 1 {
		cpu.Threads = cpu.Threads[:1]
	} else if p != sharedNode {
		cpu.Threads = slices.Concat(cpu.Threads, cpu.Spare)
	}
	return cpu
}

// ForStep narrows a job's grant to one of its steps. The batch script and logins get all of it.
func (g *Grant) ForStep(step *job.Step, node string) (*Grant, error) {
	narrowed := *g
	narrowed.Limits = cgroup.Limits{}
	if step.ID < 0 {
		return &narrowed, nil
	}
	alloc := step.On(node)
	if alloc == nil || !allBelow(alloc.CPUs, len(g.host.Hardware.CPUs)) || !isSubset(alloc.GPUs, g.GPUs) {
		return nil, fmt.Errorf("step %s has no share of %s within its job's", step.ID, node)
	}
	if len(alloc.CPUs) > 0 && !isSubset(g.allocCPUs, alloc.CPUs) {
		narrowed.narrowCPUs(alloc.CPUs)
	}
	if alloc.Memory > 0 && (g.Memory == 0 || alloc.Memory < g.Memory) {
		narrowed.limitMemory(alloc.Memory)
	}
	narrowed.GPUs = alloc.GPUs
	if len(narrowed.GPUs) < len(g.GPUs) {
		if err := narrowed.denyOtherGPUs(); err != nil {
			return nil, err
		}
	}
	return &narrowed, nil
}

// narrowCPUs keeps only these CPUs, in a copy of a job's grant.
func (g *Grant) narrowCPUs(wanted []int) {
	g.allocCPUs = slices.DeleteFunc(slices.Clone(g.allocCPUs), func(i int) bool { return !slices.Contains(wanted, i) })
	isAllocated := func(cpu topology.CPU) bool {
		return slices.ContainsFunc(g.allocCPUs, func(i int) bool {
			offered := &g.host.Hardware.CPUs[i]
			return offered.Core == cpu.Core && offered.Threads[0] == cpu.Threads[0]
		})
	}
	kept := slices.DeleteFunc(slices.Clone(g.cpus), func(cpu topology.CPU) bool { return !isAllocated(cpu) })
	// A job that is limited to its request may have a step wholly beyond that. Such a step gets what the job has.
	if len(kept) > 0 {
		g.cpus = kept
	}
	if threads := threadsOf(g.cpus); !slices.Equal(threads, g.Threads) {
		g.Threads = threads
		g.Limits.Threads = threads
	}
}

// CPUCount is the number of its CPUs, as $SLURM_CPUS_ON_NODE gives it.
func (g *Grant) CPUCount() int { return len(g.allocCPUs) }

func (g *Grant) limitMemory(limit job.Bytes) {
	g.Memory = limit
	g.Limits.Memory = limit
	g.Limits.Swap = limit / 100 * job.Bytes(g.host.SwapPercent)
}

// activeCPUs leaves out the CPUs that an alloc only keeps from other jobs.
func activeCPUs(alloc *job.NodeAlloc) []int {
	return slices.DeleteFunc(slices.Clone(alloc.CPUs), func(i int) bool { return slices.Contains(alloc.Idle, i) })
}

func threadsOf(cpus []topology.CPU) []int {
	var threads []int
	for i := range cpus {
		threads = append(threads, cpus[i].Threads...)
	}
	slices.Sort(threads)
	return slices.Compact(threads)
}

// allBelow reports whether all indexes are valid in a list of that length.
func allBelow(indexes []int, length int) bool {
	return !slices.ContainsFunc(indexes, func(i int) bool { return i < 0 || i >= length })
}

func isSubset(part, whole []int) bool {
	return !slices.ContainsFunc(part, func(i int) bool { return !slices.Contains(whole, i) })
}

// CommaList writes numbers, such as those of CPUs or GPUs, as Slurm's variables have them.
func CommaList(numbers []int) string {
	words := make([]string, len(numbers))
	for i, number := range numbers {
		words[i] = strconv.Itoa(number)
	}
	return strings.Join(words, ",")
}

// maxPIDs is how many processes and threads the machine can have.
var maxPIDs = sync.OnceValue(func() int {
	const kernelDefault = 32768
	text, _ := os.ReadFile("/proc/sys/kernel/pid_max") // Without it, the default will do.
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return cmp.Or(limit, kernelDefault)
})
