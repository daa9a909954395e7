package cgroup

import (
	"path/filepath"
	"slices"
)

// Controller is the name of a cgroup controller, as v1 spells it.
type Controller string

// These are the kernel's controllers that jobs use.
const (
	Pids    Controller = "pids"
	CPUTime Controller = "cpuacct"
	Memory  Controller = "memory"
	Cpuset  Controller = "cpuset"
	Freezer Controller = "freezer"
	Devices Controller = "devices"
	// CPUWeight is used only by a tree that yields the CPU.
	CPUWeight Controller = "cpu"
)

// These two are not controllers of the kernel, but a machine may lack them in the same way.
const (
	// Swap is the part of the memory controller that counts and limits swap.
	Swap Controller = "swap"
	// Restart is the systemd scope that lets jobs outlive a restart of the daemon's unit.
	Restart Controller = "restart"
)

var (
	// controllers are those of the kernel, and usualControllers are those of them that every tree wants.
	controllers      = []Controller{Pids, CPUTime, Memory, Cpuset, Freezer, Devices, CPUWeight}
	usualControllers = []Controller{Pids, CPUTime, Memory, Cpuset, Freezer, Devices}
	// delegatedControllers are those that a v2 cgroup has only if its parent enables them. It always has the others.
	delegatedControllers = []Controller{Pids, Memory, Cpuset, CPUWeight}
)

// Location says where one cgroup is in each hierarchy. The supervisor stores that of its tree in its journal, so that
// a later process can find the jobs.
type Location struct {
	// Unified says that the controllers are on v2, where they have one directory, except for those in Legacy.
	Unified bool `json:"unified,omitzero"`
	// Legacy lists the controllers that are on v1 although Unified is set.
	Legacy []Controller `json:"legacy,omitzero"`
	// Dirs has the cgroup's directory for each controller that can be used.
	Dirs map[Controller]string `json:"dirs,omitzero"`
	// NoPeak says that the kernel does not record a cgroup's peak of memory, as on v2 before Linux 5.19.
	NoPeak bool `json:"no_peak,omitzero"`
}

// Has reports whether a controller can be used.
func (l Location) Has(controller Controller) bool { return l.Dirs[controller] != "" }

// HasPeak reports whether [Group.MemoryUse] knows the peak.
func (l Location) HasPeak() bool { return l.Has(Memory) && !l.NoPeak }

func (l Location) onV2(controller Controller) bool {
	return l.Has(controller) && l.Unified && !slices.Contains(l.Legacy, controller)
}

func (l Location) onV1(controller Controller) bool { return l.Has(controller) && !l.onV2(controller) }

// v2Dir returns the directory in the v2 hierarchy, or "" if no controller is on v2.
func (l Location) v2Dir() string {
	for _, controller := range controllers {
		if l.onV2(controller) {
			return l.Dirs[controller]
		}
	}
	return ""
}

// distinctDirs returns one directory for each hierarchy, however many controllers are mounted there.
func (l Location) distinctDirs() []string {
	var dirs []string
	for _, controller := range controllers {
		if l.Has(controller) && !slices.Contains(dirs, l.Dirs[controller]) {
			dirs = append(dirs, l.Dirs[controller])
		}
	}
	return dirs
}

// mapDirs returns a copy with each directory changed. A directory that change turns into "" is left out.
func (l Location) mapDirs(change func(dir string) string) Location {
	dirs := make(map[Controller]string, len(l.Dirs))
	for controller, dir := range l.Dirs {
		if changed := change(dir); changed != "" {
			dirs[controller] = changed
		}
	}
	l.Dirs = dirs
	return l
}

// child returns the location of a cgroup directly beneath this one, which need not exist.
func (l Location) child(name string) Location {
	return l.mapDirs(func(dir string) string { return filepath.Join(dir, name) })
}

// Children returns the sorted names of the cgroups directly beneath this one, in any hierarchy.
// The children of a tree are its jobs, including those that an earlier process left there.
func (l Location) Children() []string {
	var names []string
	for _, dir := range l.distinctDirs() {
		children, err := childDirs(dir)
		logFailure("listing cgroups", err)
		for _, child := range children {
			names = append(names, filepath.Base(child))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
