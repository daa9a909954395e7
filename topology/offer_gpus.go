package topology

// This file works out which GPUs a node offers, from those that it has detected and its settings.

import (
	"fmt"
	"slices"
	"strings"
)

// PretendGPUMemory is the size of a pretend card for whose type the settings give none.
const PretendGPUMemory = 80 * GiB

// TypeMemory says how much memory the cards of one type have.
type TypeMemory struct {
	Type   string `json:"type"`
	Memory Bytes  `json:"memory"`
}

// offerGPUs fails if the settings list a device twice, which only a test may do.
func offerGPUs(machine Machine, overrides Overrides) ([]GPU, error) {
	gpus := slices.Clone(machine.GPUs)
	if overrides.GPUs != nil {
		gpus = listedGPUs(overrides, machine)
	}
	seen := map[string]bool{}
	for i := range gpus {
		gpu := &gpus[i]
		if seen[gpu.Path] && overrides.GPUs != nil && !overrides.Pretend {
			return nil, fmt.Errorf("gpus lists %s twice, which would give it to two jobs at once; "+
				"list each device once", gpu.Path)
		}
		seen[gpu.Path] = true
		gpu.overrideMemory(overrides.GPUMemory)
		if overrides.GPUSharing != nil && !*overrides.GPUSharing {
			gpu.WholeOnly = SharingOff
		}
	}
	return gpus, nil
}

// listedGPUs reads [Overrides.GPUs]. A card that was also detected keeps what is known about it, except that a type in
// the list replaces its model. Listing a withheld card offers it, unless it is in MIG mode. Devices that were not
// detected are taken to be the cards whose devices are unknown, in the same order.
func listedGPUs(overrides Overrides, machine Machine) []GPU {
	var gpus []GPU
	withoutDevice := machine.withheldFor(DeviceUnknown)
	for _, item := range overrides.GPUs {
		model := ""
		path := item
		if !strings.HasPrefix(item, "/") {
			model, path, _ = strings.Cut(item, ":")
		}
		gpu, withheld, found := machine.findGPU(path)
		if withheld == InMIGMode {
			continue
		}
		switch {
		case found:
		case len(withoutDevice) > 0:
			gpu = withoutDevice[0]
			gpu.Path = path
			withoutDevice = withoutDevice[1:]
		case overrides.Pretend:
			gpu = GPU{Path: path, NUMA: UnknownNUMA, Memory: PretendGPUMemory, Pretend: true}
		default:
			gpu = GPU{Path: path, NUMA: UnknownNUMA}
		}
		if model != "" {
			gpu.Model = ModelName(model)
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}

// findGPU looks for the card with a device file, among the withheld ones too.
func (m *Machine) findGPU(path string) (gpu GPU, withheld Withholding, found bool) {
	for _, gpu := range m.GPUs {
		if gpu.Path == path {
			return gpu, "", true
		}
	}
	for _, w := range m.Withheld {
		if w.GPU.Path == path {
			return w.GPU, w.Reason, true
		}
	}
	return GPU{}, "", false
}

// overrideMemory gives the card the size of its type, if the list has one. A card that could not tell its own size
// cannot tell that of a process either.
func (g *GPU) overrideMemory(sizes []TypeMemory) {
	for _, size := range slices.Backward(sizes) {
		if !g.Is(size.Type) {
			continue
		}
		if g.Memory == 0 {
			g.WholeOnly = Unreadable
		}
		g.Memory = size.Memory
		return
	}
}
