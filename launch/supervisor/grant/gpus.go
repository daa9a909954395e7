package grant

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// machineGPU is a GPU that a program could find, whether or not the node offers it.
type machineGPU struct {
	topology.GPU
	// isStandIn says that its device file is no card's own: it is /dev/null, or stands for several pretend cards.
	// Such a device is never denied, so a filter does not change the numbers of the cards either.
	isStandIn bool
}

// mergeGPUs appends the GPUs that only the node's settings name to those that were detected. They come last, so that
// no pretend card has the number of a real one. It also returns the index in that list of each offered GPU.
func mergeGPUs(detected, offered []topology.GPU) (all []machineGPU, indexOfOffered []int) {
	for _, gpu := range detected {
		all = append(all, machineGPU{GPU: gpu})
	}
	timesListed := map[string]int{}
	for _, gpu := range offered {
		timesListed[gpu.Path]++
	}
	for _, gpu := range offered {
		index := slices.IndexFunc(detected, func(other topology.GPU) bool { return other.Path == gpu.Path })
		if index < 0 {
			index = len(all)
			all = append(all, machineGPU{GPU: gpu, isStandIn: gpu.Path == os.DevNull || timesListed[gpu.Path] > 1})
		}
		indexOfOffered = append(indexOfOffered, index)
	}
	return all, indexOfOffered
}

// locateGPUs returns the machine's GPUs and, by its number, the index among them of each of an alloc's GPUs.
// The node's list may have shifted since the alloc was made, so a number need not be the card's index any more.
func locateGPUs(alloc *job.NodeAlloc, detected, offered []topology.GPU) ([]machineGPU, map[int]int, error) {
	located, err := alloc.LocateGPUs(offered)
	if err != nil {
		return nil, nil, err
	}
	all, indexOfOffered := mergeGPUs(detected, offered)
	indexes := map[int]int{}
	for i, number := range alloc.GPUs {
		indexes[number] = indexOfOffered[located[i]]
	}
	return all, indexes, nil
}

// isAmong reports whether the machine's GPU at an index is one of the job's with these numbers.
func (g *Grant) isAmong(index int, numbers []int) bool {
	return slices.ContainsFunc(numbers, func(number int) bool { return g.gpuIndexes[number] == index })
}

// denyOtherGPUs has the cgroup deny the device of every GPU that is not the grant's. It fails if one of its own is
// unusable, or if root cannot tell which device another is.
func (g *Grant) denyOtherGPUs() error {
	for i, gpu := range g.machineGPUs {
		if gpu.isStandIn {
			continue
		}
		var stat unix.Stat_t
		err := eintr.Retry(func() error { return unix.Stat(gpu.Path, &stat) })
		switch {
		case g.isAmong(i, g.GPUs):
			if err != nil && !g.host.Hardware.Pretend {
				return fmt.Errorf("its GPU %s is unusable: %w", gpu.Path, err)
			}
		case errors.Is(err, fs.ErrNotExist):
			if device, known := futureDevice(gpu.GPU); known {
				g.Limits.Denied = append(g.Limits.Denied, device)
			}
		case err != nil:
			if identity.Privileged() {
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
	for i, gpu := range g.machineGPUs {
		name := cudaVariable
		if gpu.Vendor == topology.AMD {
			name = rocmVariable
		}
		if g.isAmong(i, shown) {
			numbers[name] = append(numbers[name], strconv.Itoa(nextNumber[name]))
		}
		if !filtered && isVisible(gpu.GPU) || gpu.isStandIn || g.isAmong(i, g.GPUs) {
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
