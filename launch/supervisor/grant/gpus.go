package grant

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/identity"
	"skerry/topology"
)

// These variables tell each vendor's library which GPUs to use.
const (
	cudaVariable = "CUDA_VISIBLE_DEVICES"
	rocmVariable = "ROCR_VISIBLE_DEVICES"
)

// mergeGPUs appends the GPUs that only the node's settings name to those that were detected.
func mergeGPUs(detected, offered []topology.GPU) []topology.GPU {
	all := slices.Clone(detected)
	for _, gpu := range offered {
		if !slices.ContainsFunc(all, func(other topology.GPU) bool { return other.Path == gpu.Path }) {
			all = append(all, gpu)
		}
	}
	return all
}

// locateGPUs returns the device file of each of an alloc's GPUs, by its number.
// The node's list may have shifted since the alloc was made, so a number need not be the card's index any more.
func locateGPUs(alloc *job.NodeAlloc, offered []topology.GPU) (map[int]string, error) {
	indexes, err := alloc.LocateGPUs(offered)
	if err != nil {
		return nil, err
	}
	paths := map[int]string{}
	for i, number := range alloc.GPUs {
		paths[number] = offered[indexes[i]].Path
	}
	return paths, nil
}

// isAmong reports whether a GPU of the machine is one of the job's with these numbers.
func (g *Grant) isAmong(gpu topology.GPU, numbers []int) bool {
	return slices.ContainsFunc(numbers, func(number int) bool { return g.gpuPaths[number] == gpu.Path })
}

// denyOtherGPUs has the cgroup deny the device of every GPU that is not the grant's. It fails if one of its own is
// unusable, or if root cannot tell which device another is.
func (g *Grant) denyOtherGPUs() error {
	for _, gpu := range g.machineGPUs {
		var stat unix.Stat_t
		err := eintr.Retry(func() error { return unix.Stat(gpu.Path, &stat) })
		switch {
		case g.isAmong(gpu, g.GPUs):
			if err != nil && !g.host.Hardware.Pretend {
				return fmt.Errorf("its GPU %s is unusable: %w", gpu.Path, err)
			}
		case err != nil:
			if identity.Privileged() && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("it cannot keep the job off the GPU %s: %w", gpu.Path, err)
			}
		case stat.Mode&unix.S_IFMT == unix.S_IFCHR:
			device := cgroup.Device{Major: int64(unix.Major(stat.Rdev)), Minor: int64(unix.Minor(stat.Rdev))}
			g.Limits.Denied = append(g.Limits.Denied, device)
		}
	}
	return nil
}

// DecidesVariable reports whether a variable must not be inherited, because only GPUVariables may set it here.
func (g *Grant) DecidesVariable(name string) bool {
	return len(g.machineGPUs) > 0 && (name == cudaVariable || name == rocmVariable)
}

// GPUVariables returns the NAME=VALUE pairs that show a task these of the grant's GPUs. A vendor's library numbers
// only the devices that it can open, so if the cgroup filters devices, the numbers skip those that it denies.
func (g *Grant) GPUVariables(shown []int, filtered bool) []string {
	nextNumber := map[string]int{} // Both maps go by the vendor's variable.
	numbers := map[string][]string{}
	for _, gpu := range g.machineGPUs {
		name := cudaVariable
		if gpu.Vendor == "amd" {
			name = rocmVariable
		}
		if g.isAmong(gpu, shown) {
			numbers[name] = append(numbers[name], strconv.Itoa(nextNumber[name]))
		}
		if !filtered || g.isAmong(gpu, g.GPUs) {
			nextNumber[name]++
		}
	}
	var pairs []string
	for name := range nextNumber {
		pairs = append(pairs, name+"="+strings.Join(numbers[name], ","))
	}
	if len(numbers[cudaVariable]) > 0 {
		pairs = append(pairs, "CUDA_DEVICE_ORDER=PCI_BUS_ID") // CUDA would otherwise number the fastest first.
	}
	slices.Sort(pairs)
	return pairs
}
