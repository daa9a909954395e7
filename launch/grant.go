package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/topology"
)

// processesPerCPU sets the limit on processes and threads where the node's settings give none.
const processesPerCPU = 4096

// grant is a job's or a step's share in the kernel's terms.
type grant struct {
	// Limits is what its own cgroup sets. A step leaves out what its job's already does.
	cgroup.Limits
	host    *contract.HostSettings
	machine []topology.GPU // Every GPU that a program could find, in the order that it would.

	booked  []int          // Its CPUs that tasks may run on, as indexes.
	cpus    []topology.CPU // The same less any that it is held off, each with the threads that it may use.
	threads []int          // Of all cpus. Empty when it is not held to any.
	memory  job.Bytes      // The tightest limit on it.
	gpus    []int
}

func grantJob(j *job.Job, node string, host *contract.HostSettings, detected []topology.GPU) (grant, error) {
	share := j.Allocation.On(node)
	if share == nil {
		return grant{}, fmt.Errorf("the job has no share of %s", node)
	}
	hardware := &host.Hardware
	if !within(share.CPUs, len(hardware.CPUs)) || !within(share.GPUs, len(hardware.GPUs)) {
		return grant{}, fmt.Errorf("the job was given CPUs or GPUs that %s no longer offers", node)
	}
	g := grant{host: host, machine: slices.Clone(detected), booked: usable(share), memory: share.Memory, gpus: share.GPUs}
	for _, gpu := range hardware.GPUs {
		if !slices.ContainsFunc(g.machine, func(other topology.GPU) bool { return other.Path == gpu.Path }) {
			g.machine = append(g.machine, gpu)
		}
	}

	shape := &j.Request.Shape
	held := g.booked
	policy := choose(shape.Exclusive == job.ExclusiveNode, cmp.Or(host.ExclusiveLimits, "node"), "")
	switch policy {
	case "request":
		if share.Asked != nil && within(share.Asked.CPUs, len(hardware.CPUs)) {
			held = usable(share.Asked)
			g.memory = share.Asked.Memory
		}
	case "node":
		g.memory = hardware.Memory
	case "none":
		g.memory = 0
	}
	for _, i := range held {
		cpu := hardware.CPUs[i]
		if shape.ThreadsPerCore == 1 {
			cpu.Threads = cpu.Threads[:1]
		} else if policy != "" {
			cpu.Threads = slices.Concat(cpu.Threads, cpu.Spare)
		}
		g.cpus = append(g.cpus, cpu)
	}
	g.Processes = host.MaxProcesses
	if policy != "none" {
		g.threads = threadsOf(g.cpus)
		g.Processes = cmp.Or(g.Processes, min(processesPerCPU*len(share.CPUs), maxPIDs()/2))
	}
	g.Threads = g.threads
	g.limitMemory(g.memory)
	var err error
	g.Denied, err = g.denied()
	return g, err
}

// step narrows a job's grant. The batch script and logins get all of it.
func (g grant) step(spec *job.Step, node string) (grant, error) {
	whole := g
	g.Limits = (cgroup.Limits{})
	if spec.ID < 0 {
		return g, nil
	}
	share := spec.On(node)
	if share == nil || !within(share.CPUs, len(g.host.Hardware.CPUs)) || !subset(share.GPUs, whole.gpus) {
		return g, fmt.Errorf("step %s has no share of %s within its job's", spec.ID, node)
	}
	if len(share.CPUs) > 0 && !subset(whole.booked, share.CPUs) {
		g.booked = slices.DeleteFunc(slices.Clone(whole.booked), func(i int) bool { return !slices.Contains(share.CPUs, i) })
		g.cpus = slices.DeleteFunc(slices.Clone(whole.cpus), func(cpu topology.CPU) bool {
			return !slices.ContainsFunc(g.booked, func(i int) bool {
				other := &g.host.Hardware.CPUs[i]
				return other.Core == cpu.Core && other.Threads[0] == cpu.Threads[0]
			})
		})
		if len(g.cpus) == 0 { // Its CPUs are all among those that the job is held off.
			g.cpus = whole.cpus
		}
		g.threads = threadsOf(g.cpus)
		if !slices.Equal(g.threads, whole.threads) {
			g.Threads = g.threads
		}
	}
	if share.Memory > 0 && (whole.memory == 0 || share.Memory < whole.memory) {
		g.limitMemory(share.Memory)
	}
	var err error
	g.gpus = share.GPUs
	if len(g.gpus) < len(whole.gpus) {
		g.Denied, err = g.denied()
	}
	return g, err
}

func (g *grant) limitMemory(limit job.Bytes) {
	g.memory, g.Memory, g.Swap = limit, limit, limit/100*job.Bytes(g.host.SwapPercent)
}

func (g *grant) holds(gpu topology.GPU) bool {
	return slices.ContainsFunc(g.gpus, func(i int) bool { return g.host.Hardware.GPUs[i].Path == gpu.Path })
}

// denied lists the devices of every GPU that is not its own.
func (g *grant) denied() (devices []cgroup.Device, err error) {
	for _, gpu := range g.machine {
		var stat unix.Stat_t
		switch err := eintr.Retry(func() error { return unix.Stat(gpu.Path, &stat) }); {
		case g.holds(gpu) && err != nil && !g.host.Hardware.Pretend:
			return nil, fmt.Errorf("its GPU %s is unusable: %w", gpu.Path, err)
		case !g.holds(gpu) && unlessMissing(err) != nil && privileged():
			return nil, fmt.Errorf("it cannot keep the job off the GPU %s: %w", gpu.Path, err)
		case !g.holds(gpu) && err == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR:
			devices = append(devices, cgroup.Device{Major: int64(unix.Major(stat.Rdev)), Minor: int64(unix.Minor(stat.Rdev))})
		}
	}
	return devices, nil
}

// gpuVariables shows a task these of the grant's GPUs. A vendor's library numbers
// the devices that it can open, so under a filter the count skips the others.
func (g *grant) gpuVariables(gpus []int, filtered bool) (env []string) {
	task := grant{host: g.host, gpus: gpus}
	counts := map[string]int{}
	lists := map[string][]string{}
	for _, gpu := range g.machine {
		name := choose(gpu.Vendor == "amd", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
		if task.holds(gpu) {
			lists[name] = append(lists[name], strconv.Itoa(counts[name]))
		}
		if !filtered || g.holds(gpu) {
			counts[name]++
		}
	}
	for name := range counts {
		env = append(env, name+"="+strings.Join(lists[name], ","))
	}
	if len(lists["CUDA_VISIBLE_DEVICES"]) > 0 {
		env = append(env, "CUDA_DEVICE_ORDER=PCI_BUS_ID")
	}
	slices.Sort(env)
	return env
}

func usable(share *job.NodeAlloc) []int {
	return slices.DeleteFunc(slices.Clone(share.CPUs), func(i int) bool { return slices.Contains(share.Idle, i) })
}

func threadsOf(cpus []topology.CPU) (threads []int) {
	for i := range cpus {
		threads = append(threads, cpus[i].Threads...)
	}
	slices.Sort(threads)
	return slices.Compact(threads)
}

func within(indexes []int, length int) bool {
	return !slices.ContainsFunc(indexes, func(i int) bool { return i < 0 || i >= length })
}

func subset(part, whole []int) bool {
	return !slices.ContainsFunc(part, func(i int) bool { return !slices.Contains(whole, i) })
}

func joinNumbers(numbers []int) string {
	words := make([]string, len(numbers))
	for i, n := range numbers {
		words[i] = strconv.Itoa(n)
	}
	return strings.Join(words, ",")
}

var maxPIDs = sync.OnceValue(func() int {
	const usual = 32768
	text, _ := os.ReadFile("/proc/sys/kernel/pid_max") // Without it, the kernel's default will do.
	n, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return cmp.Or(n, usual)
})
