package cgroup

import (
	"path/filepath"
	"slices"
)

// Ability is something that cgroups can do for a job. On v1 each is a controller.
type Ability string

// The abilities.
const (
	Pids    Ability = "pids"
	CPUTime Ability = "cpuacct"
	Memory  Ability = "memory"
	Cpuset  Ability = "cpuset"
	Freezer Ability = "freezer"
	Devices Ability = "devices"
	Swap    Ability = "swap" // Part of the memory controller, on kernels that count it.
	// Restart is the ability of jobs to outlive a restart of the daemon's systemd unit.
	Restart Ability = "restart"
)

var (
	controllers = []Ability{Pids, CPUTime, Memory, Cpuset, Freezer, Devices}
	// delegated are the controllers that a v2 cgroup has only if its parent enables them. It always has the others.
	delegated = []Ability{Pids, Memory, Cpuset}
)

// Location is where a node's cgroups are. It can be stored, so that a later process finds them.
type Location struct {
	// Unified says that the abilities are on v2, where they share one directory, except for those in Legacy.
	Unified bool               `json:"unified,omitzero"`
	Legacy  []Ability          `json:"legacy,omitzero"`
	Dirs    map[Ability]string `json:"dirs,omitzero"`
	NoPeak  bool               `json:"no_peak,omitzero"` // The kernel keeps no peak of memory.
}

// Can reports whether the tree has an ability.
func (l Location) Can(a Ability) bool { return l.Dirs[a] != "" }

// HasPeak reports whether MemoryUse knows the peak.
func (l Location) HasPeak() bool { return l.Can(Memory) && !l.NoPeak }

func (l Location) onV2(a Ability) bool {
	return l.Can(a) && l.Unified && !slices.Contains(l.Legacy, a)
}

func (l Location) onV1(a Ability) bool { return l.Can(a) && !l.onV2(a) }

// v2Dir is empty if no ability is on v2.
func (l Location) v2Dir() string {
	for _, a := range controllers {
		if l.onV2(a) {
			return l.Dirs[a]
		}
	}
	return ""
}

// distinctDirs has one directory for each hierarchy, however many controllers are mounted there.
func (l Location) distinctDirs() (dirs []string) {
	for _, a := range controllers {
		if l.Can(a) && !slices.Contains(dirs, l.Dirs[a]) {
			dirs = append(dirs, l.Dirs[a])
		}
	}
	return dirs
}

// mapDirs returns a copy with each directory changed. One that becomes empty is left out.
func (l Location) mapDirs(change func(dir string) string) Location {
	dirs := make(map[Ability]string, len(l.Dirs))
	for a, dir := range l.Dirs {
		if changed := change(dir); changed != "" {
			dirs[a] = changed
		}
	}
	l.Dirs = dirs
	return l
}

func (l Location) child(name string) Location {
	return l.mapDirs(func(dir string) string { return filepath.Join(dir, name) })
}

// Jobs names the groups in the tree, such as those that an earlier process left.
func (l Location) Jobs() (names []string) {
	for _, dir := range l.distinctDirs() {
		children, err := subdirs(dir)
		logFailure("listing cgroups", err)
		for _, child := range children {
			names = append(names, filepath.Base(child))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
