package cgroup

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"skerry/topology"
)

// Limits is what a group may use. Where a field is zero, only the limits of the cgroups above apply.
type Limits struct {
	Threads   []int // These hardware threads make up the cpuset.
	Memory    topology.Bytes
	Swap      topology.Bytes // This is allowed on top of Memory. It applies, even if zero, whenever Memory is set.
	Processes int
	Denied    []Device
}

// Device is a character device.
type Device struct{ Major, Minor int64 }

// Group is the cgroup of a job, or of one of its steps. After Create, its methods may be called from any goroutine.
type Group struct {
	// Location says where the group is in each hierarchy, or would be if it needed a cgroup there.
	Location
	job  *Group // This is the job that a step belongs to. It is nil in the group of a job.
	mark Mark
	// loopingCalls bounds the wait for the library's v2 Freeze, Thaw and Kill.
	loopingCalls timedCalls

	// Create sets the fields below.

	limits      Limits
	createdDirs map[string]bool
	// jobOOMsAtStart is how often the job had run out of memory when this step was created. Only v2 counts that.
	jobOOMsAtStart int64
	// hugeFaultsAtStart is the machine's count of huge page faults when this step was created. Only v1 needs it.
	hugeFaultsAtStart int64
}

// Job returns the group of a job in the tree at this location. The cgroup need not exist yet.
// The mark finds the job's processes if the location has no controller that lists them.
func (l Location) Job(name string, mark Mark) *Group {
	return &Group{Location: l.child(name), mark: mark}
}

// Step returns the group of one of the job's steps. No two steps of a job may have the same index, counted from 0.
func (g *Group) Step(name string, index int) *Group {
	return &Group{Location: g.child(name), job: g, mark: g.mark.forStep(index)}
}

func (g *Group) isStep() bool { return g.job != nil }

// Create makes the group's cgroups and sets their limits. If it fails, Remove clears what it made.
func (g *Group) Create(limits Limits) error {
	g.limits = limits
	g.createdDirs = map[string]bool{}
	for _, controller := range controllers {
		dir := g.Dirs[controller]
		if !g.needsCgroup(controller) || g.createdDirs[dir] {
			continue
		}
		if err := g.checkCanCreate(dir); err != nil {
			return err
		}
		g.createdDirs[dir] = true
	}
	for _, controller := range controllers {
		if !g.needsCgroup(controller) || !g.onV1(controller) {
			continue
		}
		if err := g.createV1(controller); err != nil {
			return err
		}
	}
	if g.v2Dir() != "" {
		if err := g.createV2(); err != nil {
			return err
		}
	}
	return g.recordCountersAtStart()
}

// needsCgroup reports whether the group must have a cgroup of its own for a controller.
// On v1 each is one more directory for every job to create and remove, so those that would do nothing are left out.
func (g *Group) needsCgroup(controller Controller) bool {
	if !g.onV1(controller) {
		return g.Has(controller)
	}
	switch controller {
	case Freezer:
		return !g.isStep() // Only whole jobs are suspended.
	case CPUWeight:
		return !g.isStep() // The weight is the tree's, so its processes only have to be somewhere beneath it.
	case Cpuset:
		return len(g.limits.Threads) > 0
	case Devices:
		return len(g.limits.Denied) > 0
	default:
		return true // The others list, count or measure the processes, with a limit or without.
	}
}

// checkCanCreate makes two checks that the library lacks. It would take over a cgroup that exists, with its limits
// and its counters. And if the tree were unmounted, it would write the limits to ordinary files and report success.
func (g *Group) checkCanCreate(dir string) error {
	treeDir := filepath.Dir(dir)
	if g.isStep() {
		treeDir = filepath.Dir(treeDir)
	}
	if err := checkWritable(treeDir); err != nil {
		return err
	}
	if !isAbsent(dir) {
		return &os.PathError{Op: "mkdir", Path: dir, Err: fs.ErrExist}
	}
	return nil
}

// Remove deletes the group and all beneath it. It fails with EBUSY while a process is inside.
//
// The library's Delete would not do, because its error does not tell a busy cgroup from a fault.
func (g *Group) Remove() error {
	var failures []error
	for _, dir := range g.dirsToRemove() {
		failures = append(failures, removeWithChildren(dir))
	}
	return errors.Join(failures...)
}

// dirsToRemove lists the directories where the group may exist. For a job those are all of them, since a step that
// needs a hierarchy creates its job's directory there too.
func (g *Group) dirsToRemove() []string {
	if g.isStep() && g.createdDirs != nil {
		return slices.Sorted(maps.Keys(g.createdDirs))
	}
	return g.distinctDirs()
}

// removeWithChildren lists a cgroup's children only if it cannot be removed at once, since most have none left.
func removeWithChildren(dir string) error {
	if err := rmdir(dir); !errors.Is(err, unix.EBUSY) {
		return err
	}
	children, err := childDirs(dir)
	if err != nil {
		return errors.Join(unix.EBUSY, err)
	}
	for _, child := range children {
		if err := removeWithChildren(child); err != nil {
			return err
		}
	}
	return rmdir(dir)
}
