package gpuwatch

// This file decides what the node says of its GPUs in its hello.

import (
	"cmp"
	"slices"

	"skerry/topology"
)

// abilities remembers, by a card's address, what its readings have shown to be possible since the daemon started.
type abilities map[string]ability

type ability struct {
	listed  bool // Its processes have been listed.
	sized   bool // A process has been listed with its memory.
	unsized bool // A process has been listed without.
}

// learn takes in a report. One success outweighs any failure, since a process that is dying has no size on any card.
func (a abilities) learn(found *report) {
	for _, c := range found.cards {
		if c.fault != "" {
			continue
		}
		known := a[c.gpu.Address]
		known.listed = known.listed || c.unlisted == ""
		known.unsized = known.unsized || c.unsized
		for _, process := range c.processes {
			known.sized = known.sized || process.Memory > 0
		}
		a[c.gpu.Address] = known
	}
}

func (a ability) readsByProcess() bool { return a.listed && (a.sized || !a.unsized) }

// describe adds to the detected GPUs what their vendors' sources say. It leaves a card on which they are silent as it
// was detected, so that [topology.Machine.Recalling] can fill that in.
func describe(detected topology.Machine, byVendor map[string]*report, known abilities) topology.Machine {
	machine := detected
	machine.GPUs = nil
	machine.Withheld = slices.Clone(detected.Withheld)
	for _, gpu := range detected.GPUs {
		found := byVendor[gpu.Vendor]
		c := found.find(gpu)
		switch {
		case found.absent:
			gpu.WholeOnly = topology.Unreadable
		case c == nil || c.fault != "":
		case c.inMIGMode:
			machine.Withheld = append(machine.Withheld, topology.WithheldGPU{GPU: gpu, Reason: topology.InMIGMode})
			continue
		default:
			gpu = withReading(gpu, c, known)
		}
		machine.GPUs = append(machine.GPUs, gpu)
	}
	if len(cardsOf(detected, topology.NVIDIA)) == 0 {
		machine.Withheld = append(machine.Withheld, withoutDevices(byVendor[topology.NVIDIA], known)...)
	}
	return machine
}

func withReading(gpu topology.GPU, c *card, known abilities) topology.GPU {
	gpu.UUID = cmp.Or(gpu.UUID, c.gpu.UUID)
	gpu.Memory = c.gpu.Memory
	switch {
	case gpu.Memory == 0 || !known[c.gpu.Address].readsByProcess():
		gpu.WholeOnly = topology.Unreadable
	case c.oneProcess:
		gpu.WholeOnly = topology.OneProcess
	}
	return gpu
}

// withoutDevices describes the cards of a machine on which only the tool lists any. One that has stopped answering
// keeps its place, since the settings name their devices by their order.
func withoutDevices(found *report, known abilities) (withheld []topology.WithheldGPU) {
	if slices.ContainsFunc(found.cards, func(c card) bool { return c.fault != "" }) {
		return nil // The earlier description is recalled.
	}
	for _, c := range found.cards {
		reason := topology.DeviceUnknown
		if c.inMIGMode {
			reason = topology.InMIGMode
		}
		withheld = append(withheld, topology.WithheldGPU{GPU: withReading(c.gpu, &c, known), Reason: reason})
	}
	return withheld
}

// cardsOf lists a vendor's cards, the withheld ones too.
func cardsOf(machine topology.Machine, vendor string) []topology.GPU {
	return slices.DeleteFunc(machine.AllGPUs(), func(gpu topology.GPU) bool { return gpu.Vendor != vendor })
}
