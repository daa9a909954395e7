package grant

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"skerry/launch/cgroup"
	"skerry/topology"
)

const (
	// nvidiaMajor is the major number of NVIDIA's cards, which is fixed in its driver.
	nvidiaMajor = 195
	// amdComputeDevice is opened by every program that computes on one of AMD's cards.
	amdComputeDevice = "/dev/kfd"
)

// GPUDevices lists the device files that a program needs for the grant's GPUs.
func (g *Grant) GPUDevices() (paths []string) {
	for i, gpu := range g.machineGPUs {
		if !g.isAmong(i, g.GPUs) {
			continue
		}
		paths = append(paths, gpu.Path)
		if gpu.Vendor == topology.AMD {
			paths = append(paths, amdComputeDevice)
		}
	}
	return paths
}

// futureDevice returns the numbers that a card's device file will have once it is made. NVIDIA's are made at first use,
// by any user, so a job must be kept from one that does not exist yet.
func futureDevice(gpu topology.GPU) (device cgroup.Device, known bool) {
	minor, err := strconv.ParseInt(strings.TrimPrefix(gpu.Path, "/dev/nvidia"), 10, 64)
	if gpu.Vendor != topology.NVIDIA || err != nil {
		return cgroup.Device{}, false
	}
	return cgroup.Device{Major: nvidiaMajor, Minor: minor}, true
}

// isVisible reports whether a vendor's library counts a card. It passes over a detected one without a device file, as
// are a container's other cards.
func isVisible(gpu topology.GPU) bool {
	return gpu.Address == "" || !errors.Is(unix.Access(gpu.Path, unix.F_OK), unix.ENOENT)
}

// HasGPUsOf reports whether any of the GPUs is of this vendor.
func (g *Grant) HasGPUsOf(vendor string) bool {
	for i, gpu := range g.machineGPUs {
		if g.isAmong(i, g.GPUs) && gpu.Vendor == vendor {
			return true
		}
	}
	return false
}
