package topology

import (
	"cmp"
	"slices"
)

// AllGPUs lists the machine's GPUs together with those that it withholds, in the order of [CompareGPUs].
func (m Machine) AllGPUs() []GPU {
	all := slices.Clone(m.GPUs)
	for _, withheld := range m.Withheld {
		all = append(all, withheld.GPU)
	}
	slices.SortStableFunc(all, CompareGPUs)
	return all
}

// CountGPUs is the count by which a card is noticed to have gone. One that is withheld on purpose has not.
func (m Machine) CountGPUs() int {
	count := len(m.GPUs)
	for _, withheld := range m.Withheld {
		if withheld.Reason == BuiltIn || withheld.Reason == InMIGMode {
			count++
		}
	}
	return count
}

// Recalling fills in, from an earlier description of the machine, what this one does not say of its cards yet.
// A daemon that has just started describes them before their vendor's tool has answered. Meanwhile a card must keep
// its size, and one in MIG mode must stay withheld.
func (m Machine) Recalling(earlier Machine) Machine {
	recalled := m
	recalled.GPUs = nil
	recalled.Withheld = slices.Clone(m.Withheld)
	for i, gpu := range m.GPUs {
		if wasRead := gpu.Memory > 0 || gpu.WholeOnly != ""; wasRead {
			recalled.GPUs = append(recalled.GPUs, gpu)
			continue
		}
		id := IdentifyGPU(m.GPUs, i)
		wasInMIGMode := func(w WithheldGPU) bool { return w.Reason == InMIGMode && id.compare(&w.GPU) != differentCard }
		if slices.ContainsFunc(earlier.Withheld, wasInMIGMode) {
			recalled.Withheld = append(recalled.Withheld, WithheldGPU{GPU: gpu, Reason: InMIGMode})
			continue
		}
		if index := id.Find(earlier.GPUs); index >= 0 {
			gpu.UUID = cmp.Or(gpu.UUID, earlier.GPUs[index].UUID)
			gpu.Memory = earlier.GPUs[index].Memory
			gpu.WholeOnly = earlier.GPUs[index].WholeOnly
		}
		recalled.GPUs = append(recalled.GPUs, gpu)
	}
	if !slices.ContainsFunc(m.AllGPUs(), func(gpu GPU) bool { return gpu.Vendor == NVIDIA }) {
		for _, gpu := range earlier.withheldFor(DeviceUnknown) {
			recalled.Withheld = append(recalled.Withheld, WithheldGPU{GPU: gpu, Reason: DeviceUnknown})
		}
	}
	return recalled
}

func (m Machine) withheldFor(reason Withholding) (gpus []GPU) {
	for _, withheld := range m.Withheld {
		if withheld.Reason == reason {
			gpus = append(gpus, withheld.GPU)
		}
	}
	return gpus
}

// CompareGPUs orders cards as the vendors' libraries number them: NVIDIA's and then AMD's, each by PCI address.
// Cards that were not detected come last.
func CompareGPUs(a, b GPU) int {
	return cmp.Or(cmp.Compare(b.Vendor, a.Vendor), cmp.Compare(a.Address, b.Address))
}
