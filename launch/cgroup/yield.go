package cgroup

// This file makes a tree yield the CPU, as on a workstation. A weight counts only among the children of one cgroup, so
// under systemd the scope gets one too, and is put beside user.slice and not within system.slice.

import (
	"strconv"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// These are the least that the kernel takes. Other cgroups have 100 and 1,024.
const (
	leastWeightV2 = 1
	leastSharesV1 = 2
)

func yieldingScopeProperties() []systemd.Property {
	const rootSlice = "-.slice"
	return []systemd.Property{
		systemd.PropSlice(rootSlice),
		{Name: "CPUWeight", Value: dbus.MakeVariant(uint64(leastWeightV2))}, // On v1, systemd turns it into shares.
	}
}

// lowerCPUWeight does nothing to a tree without that controller. It writes the file itself, since the library would
// add nothing to one write.
func (t *Tree) lowerCPUWeight() {
	var err error
	switch dir := t.Dirs[CPUWeight]; {
	case t.onV1(CPUWeight):
		err = writeFile(dir, "cpu.shares", strconv.Itoa(leastSharesV1))
	case t.onV2(CPUWeight):
		err = writeFile(dir, "cpu.weight", strconv.Itoa(leastWeightV2))
	}
	if err != nil {
		t.disable(err, CPUWeight)
	}
}
