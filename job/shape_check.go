package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"skerry/topology"
)

// Counts lists the shape's numbers of nodes, tasks, CPUs and the like, for code that treats them all alike.
func (s *Shape) Counts() [16]int {
	return [...]int{
		s.MinNodes, s.MaxNodes, s.Tasks, s.TasksPerNode, s.TasksPerCore, s.TasksPerSock, s.TasksPerGPU, s.CPUsPerTask,
		s.CPUsPerGPU, s.MinCPUs, s.ThreadsPerCore, s.GPUs, s.GPUsPerNode, s.GPUsPerTask, s.Switches, s.Layout.Plane,
	}
}

// MemorySizes lists the shape's three ways to ask for a size of memory.
func (s *Shape) MemorySizes() [3]Bytes { return [...]Bytes{s.MemPerNode, s.MemPerCPU, s.MemPerGPU} }

// Equal reports whether two shapes ask for the same in the same way.
func (s *Shape) Equal(other *Shape) bool {
	return s.Counts() == other.Counts() && s.MemorySizes() == other.MemorySizes() &&
		s.Overcommit == other.Overcommit && s.AllMemory == other.AllMemory &&
		s.SpanIslands == other.SpanIslands && s.Spread == other.Spread && s.SwitchWait == other.SwitchWait &&
		s.GPUType == other.GPUType && s.Constraint == other.Constraint && s.Exclusive == other.Exclusive &&
		slices.Equal(s.Resources, other.Resources) &&
		slices.Equal(s.Nodes, other.Nodes) && slices.Equal(s.Exclude, other.Exclude) &&
		s.Layout.Kind == other.Layout.Kind && s.Layout.Suffix == other.Layout.Suffix &&
		slices.Equal(s.Layout.Hosts, other.Layout.Hosts)
}

// CheckRanges refuses numbers whose products could overflow, and options for memory that exclude each other.
func (s *Shape) CheckRanges() error {
	for _, count := range s.Counts() {
		if count < 0 || count > MaxTasks {
			return countOutOfRange(count)
		}
	}
	gpus := max(s.GPUs, s.GPUsPerNode*max(1, s.MinNodes))
	for _, tasks := range [...]int{s.MinNodes * s.TasksPerNode, gpus * s.TasksPerGPU, len(s.Layout.Hosts)} {
		if tasks > MaxTasks {
			return countOutOfRange(tasks)
		}
	}
	ways := 0
	if s.AllMemory {
		ways++
	}
	for _, size := range s.MemorySizes() {
		if size < 0 || size > topology.PiB {
			return fmt.Errorf("%d bytes is out of range: memory is at most %s", size, topology.PiB)
		}
		if size > 0 {
			ways++
		}
	}
	if ways > 1 {
		return errors.New("--mem, --mem-per-cpu and --mem-per-gpu exclude each other; give one")
	}
	return s.Resources.Check(1)
}

func countOutOfRange(count int) error {
	return fmt.Errorf("%d is out of range: a count of nodes, tasks, CPUs or GPUs is at most %d", count, MaxTasks)
}

// ArbitraryHosts is the node of each rank under --distribution=arbitrary.
func (s *Shape) ArbitraryHosts() ([]string, error) {
	hosts := s.Layout.Hosts
	tasks := max(1, s.Tasks)
	if len(hosts) < tasks {
		return nil, fmt.Errorf("an arbitrary distribution names a node for each of %s, but the list has %d; "+
			"lengthen --nodelist or SLURM_HOSTFILE", Counted(tasks, "task"), len(hosts))
	}
	return hosts[:cmp.Or(s.Tasks, len(hosts))], nil
}
