// Package cgroup confines, measures and kills the processes of jobs and steps,
// on cgroup v1 and v2.
//
// [Open] never fails: it takes what the machine grants and lists the rest in
// [Tree.Gaps]. With no cgroups at all, a [Group] still finds and kills its
// processes, by a mark that they inherit.
//
// Every job pays for the operations here, so a group is made only in the
// hierarchies that it needs, and only the files that are used are read.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/cgroups/v3"
	"golang.org/x/sys/unix"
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
)

var controllers = []Ability{Pids, CPUTime, Memory, Cpuset, Freezer, Devices}

// Location is where a node's cgroups are. It can be stored, so that a later process finds them.
type Location struct {
	Unified bool               `json:"unified,omitzero"`
	Dirs    map[Ability]string `json:"dirs,omitzero"`    // On v2 they are all the same.
	NoPeak  bool               `json:"no_peak,omitzero"` // The kernel keeps no peak of memory.
}

// Tree is the cgroup that holds all of one node's jobs.
type Tree struct {
	Location
	Gaps map[Ability]error // Why each missing ability is missing.

	base   string // On v2, the cgroup that the tree is in.
	scope  string // The systemd scope that it is in, if it asked for one.
	lock   *os.File
	spares spares
}

// Open makes the named tree beneath the caller's cgroup. Under systemd, root
// first moves to a scope of its own, which outlives the unit that it came from.
// If a living process has a tree of that name, the name gets a number.
func Open(name string, root bool) *Tree {
	t := &Tree{Gaps: map[Ability]error{}}
	if _, err := os.Stat("/run/systemd/system"); err == nil && root {
		if t.scope, err = enterScope(name); err != nil {
			t.Gaps[Restart] = err
		}
	}
	own, unified, err := ownDirs()
	t.Unified = unified != ""
	for n, unique := 2, name; err == nil; n, unique = n+1, fmt.Sprintf("%s.%d", name, n) {
		t.Dirs = map[Ability]string{}
		if t.Unified {
			err = t.openUnified(unified, unique)
		} else {
			err = t.openLegacy(own, unique)
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
		err = nil
	}
	for _, a := range controllers {
		if err != nil {
			t.lose(a, err)
		}
	}
	t.probe()
	return t
}

// Can reports whether the tree has an ability.
func (l Location) Can(a Ability) bool { return l.Dirs[a] != "" }

func (t *Tree) lose(a Ability, why error) {
	delete(t.Dirs, a)
	t.Gaps[a] = why
}

// ownDirs finds the caller's cgroup in each v1 hierarchy or, with none of those, in v2.
func ownDirs() (legacy map[Ability]string, unified string, err error) {
	paths, unifiedPath, err := cgroups.ParseCgroupFileUnified("/proc/self/cgroup")
	if err != nil {
		return nil, "", err
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, "", err
	}
	legacy = map[Ability]string{}
	for line := range strings.Lines(string(mounts)) {
		before, after, _ := strings.Cut(line, " - ")
		mount, fs := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(fs) < 3 {
			continue
		}
		within := func(path string) string { // A container's mount may start part of the way down.
			if rest, err := filepath.Rel(mount[3], path); err == nil && filepath.IsLocal(rest) {
				return filepath.Join(mount[4], rest)
			}
			return ""
		}
		switch fs[0] {
		case "cgroup2":
			if dir := within(unifiedPath); dir != "" {
				unified = dir
			}
		case "cgroup":
			options := strings.Split(fs[2], ",")
			if i := slices.IndexFunc(controllers, func(a Ability) bool { return slices.Contains(options, string(a)) }); i >= 0 {
				if dir := within(paths[string(controllers[i])]); dir != "" {
					legacy[controllers[i]] = dir
				}
			}
		}
	}
	switch {
	case len(legacy) > 0:
		return legacy, "", nil
	case unified == "":
		return nil, "", errors.New("no cgroup file system is mounted")
	}
	return nil, unified, nil
}

// makeDir makes or takes over one directory of the tree. The lock on the first stands for all.
func (t *Tree) makeDir(dir string) error {
	// Asked first, since a mount that something else now covers is an ordinary directory.
	if err := unix.Access(filepath.Dir(dir)+"/cgroup.procs", unix.W_OK); err != nil {
		return &os.PathError{Op: "write to", Path: filepath.Dir(dir), Err: err}
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if t.lock != nil {
		return nil
	}
	var err error
	t.lock, err = lockDir(dir, unix.LOCK_NB)
	return err
}

func lockDir(dir string, how int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|how); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (t *Tree) openLegacy(own map[Ability]string, name string) error {
	for _, a := range controllers {
		if own[a] == "" {
			t.lose(a, fmt.Errorf("the %s controller has no mount of its own", a))
			continue
		}
		dir := filepath.Join(own[a], name)
		err := t.makeDir(dir)
		if errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		if err == nil {
			if err = prepareLegacy(a, dir); err != nil {
				err = errors.Join(err, os.Remove(dir))
			}
		}
		if t.Dirs[a] = dir; err != nil {
			t.lose(a, err)
		}
	}
	return nil
}

func prepareLegacy(a Ability, dir string) error {
	switch a {
	case Memory:
		return write(dir, "memory.use_hierarchy", "1")
	case Cpuset:
		return errors.Join(
			write(dir, "cpuset.cpus", read(filepath.Dir(dir), "cpuset.effective_cpus")),
			write(dir, "cpuset.mems", read(filepath.Dir(dir), "cpuset.effective_mems")),
			write(dir, "cgroup.clone_children", "1"))
	}
	return nil
}

// probe tries what a controller's presence does not prove.
func (t *Tree) probe() {
	if t.Can(Memory) {
		t.NoPeak = t.Unified && !exists(t.Dirs[Memory]+"/memory.peak")
		if exists(t.Dirs[Memory] + "/" + t.pick("memory.memsw.limit_in_bytes", "memory.swap.max")) {
			t.Dirs[Swap] = t.Dirs[Memory]
		} else if strings.Contains(read("/proc", "swaps"), "\n") {
			t.Gaps[Swap] = errors.New("the kernel does not count swap by cgroup")
		}
	}
	if t.Can(Devices) {
		const unassignedMajor = 60
		g := Location{Unified: t.Unified, Dirs: map[Ability]string{Devices: t.Dirs[Devices]}}.Job("probe", 0)
		if err := errors.Join(g.Make(Limits{Denied: []Device{{Major: unassignedMajor}}}), g.Remove()); err != nil {
			t.lose(Devices, err)
		}
	}
}

func (l Location) pick(legacy, unified string) string {
	if l.Unified {
		return unified
	}
	return legacy
}

// Jobs names the groups in the tree, such as those that an earlier process left.
func (l Location) Jobs() (names []string) {
	for _, dir := range l.distinct() {
		for _, child := range subdirs(dir) {
			names = append(names, filepath.Base(child))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l Location) distinct() (dirs []string) {
	for _, a := range controllers {
		if dir := l.Dirs[a]; dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Close removes the tree, which must be empty, and undoes what Open did around it.
func (t *Tree) Close() (err error) {
	t.spares.clear()
	for _, dir := range t.distinct() {
		err = errors.Join(err, os.Remove(dir))
	}
	if t.base != "" {
		err = errors.Join(err, leaveUnified(t.base))
	}
	if t.lock != nil {
		err = errors.Join(err, t.lock.Close())
	}
	return err
}
