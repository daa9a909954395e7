// Package cgroup confines, measures and kills the processes of jobs and steps.
//
// A [Tree] holds a node's jobs, and a [Group] is a job or one of its steps. Each controller is used in the hierarchy
// where it is mounted, v1 or v2. containerd/cgroups does the work, in v1.go and v2.go, and a comment says why wherever
// a file is used directly.
//
// [Open] never fails: it takes what the machine grants and lists the rest in [Tree.Gaps]. With no cgroups at all, a
// Group still finds and kills its processes, by a mark that they inherit.
//
// These must always hold:
//   - A call that a signal interrupts is made again, and none waits without a bound.
//   - What cannot be read is never taken for empty or gone.
//   - A living process locks its tree, and no other removes or lists anything in it.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Tree is the cgroup that holds all of one node's jobs.
type Tree struct {
	Location
	Gaps map[Ability]error // Why each missing ability is missing.

	name   string              // As it was asked for, without a number.
	parent Location            // The cgroups that the tree is in.
	scope  string              // The systemd scope that it is in, if it asked for one.
	locks  map[string]*os.File // Of each of its directories.
}

// errTaken says that another process has a tree of the same name.
var errTaken = errors.New("another process has this cgroup")

// Open makes the named tree beneath the caller's cgroup. Under systemd, root
// first moves to a scope of its own, which outlives the unit that it came from.
// If a living process has a tree of that name, the name gets a number.
func Open(name string, root bool) *Tree {
	t := &Tree{Gaps: map[Ability]error{}, name: name, locks: map[string]*os.File{}}
	var err error
	if root && underSystemd() {
		t.scope, err = enterScope(name)
		if err != nil {
			t.Gaps[Restart] = err
		}
	}
	t.parent, err = ownLocation()
	if err != nil {
		for _, a := range controllers {
			t.lose(a, err)
		}
		return t
	}
	t.create()
	return t
}

func (t *Tree) create() {
	name := t.name
	for number := 2; !t.claim(name); number++ {
		name = fmt.Sprintf("%s.%d", t.name, number)
	}
	for _, a := range controllers {
		if !t.onV1(a) {
			continue
		}
		if err := prepareV1(a, t.Dirs[a]); err != nil {
			t.lose(a, err)
		}
	}
	t.delegate()
	t.probeMemory()
	t.probeDevices()
	for dir := range t.locks {
		if !slices.Contains(t.distinctDirs(), dir) {
			logFailure("removing a cgroup that is of no use", t.release(dir))
		}
	}
}

// claim makes and locks the tree's directories under this name. It reports false if another process has any of them.
func (t *Tree) claim(name string) bool {
	wanted := t.parent.child(name)
	others := t.dirsOfOthers()
	if slices.ContainsFunc(wanted.distinctDirs(), func(dir string) bool { return others[dir] }) {
		return false
	}
	failures := map[string]error{}
	for _, dir := range wanted.distinctDirs() {
		err := t.claimDir(dir)
		if errors.Is(err, errTaken) {
			for held := range t.locks {
				_ = t.release(held) // One that holds an earlier process's jobs stays, for Forsaken to find.
			}
			return false
		}
		failures[dir] = err
	}
	t.Location = wanted
	for _, a := range controllers {
		if !t.Can(a) {
			t.lose(a, errNotMounted(a))
		} else if err := failures[t.Dirs[a]]; err != nil {
			t.lose(a, err)
		}
	}
	return true
}

// claimDir makes one directory of the tree, or takes over one that an earlier process left.
func (t *Tree) claimDir(dir string) error {
	if err := checkWritable(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	lock, err := lockDir(dir)
	if errors.Is(err, unix.EWOULDBLOCK) || isGone(err) {
		return errTaken
	}
	if err != nil {
		return err
	}
	t.locks[dir] = lock
	return nil
}

func (t *Tree) release(dir string) error {
	lock := t.locks[dir]
	delete(t.locks, dir)
	return errors.Join(rmdir(dir), lock.Close())
}

func (t *Tree) lose(a Ability, why error) {
	delete(t.Dirs, a)
	t.Gaps[a] = why
}

// probeMemory finds out which of the memory controller's files this kernel has.
func (t *Tree) probeMemory() {
	if !t.Can(Memory) {
		return
	}
	dir := t.Dirs[Memory]
	swapLimit := "memory.memsw.limit_in_bytes"
	if t.onV2(Memory) {
		swapLimit = "memory.swap.max"
		t.NoPeak = isAbsent(dir + "/memory.peak")
	}
	if !isAbsent(dir + "/" + swapLimit) {
		t.Dirs[Swap] = dir
		return
	}
	// The file has a heading, and then a line for each area.
	if areas, err := read("/proc", "swaps"); strings.Contains(areas, "\n") || err != nil && !isGone(err) {
		t.Gaps[Swap] = errors.New("the kernel does not count swap by cgroup")
	}
}

// probeDevices denies a device once, since that takes rights which making a cgroup does not.
func (t *Tree) probeDevices() {
	if !t.Can(Devices) {
		return
	}
	const unassignedMajor = 60
	only := Location{Unified: t.Unified, Legacy: t.Legacy, Dirs: map[Ability]string{Devices: t.Dirs[Devices]}}
	g := only.Job("probe", 0)
	// A process that was killed here has left one behind.
	err := errors.Join(g.Remove(), g.Make(Limits{Denied: []Device{{Major: unassignedMajor}}}), g.Remove())
	if err != nil {
		t.lose(Devices, err)
	}
}

// Close removes the tree, which must be empty, and undoes what Open did around it.
func (t *Tree) Close() (err error) {
	for dir := range t.locks {
		err = errors.Join(err, t.release(dir))
	}
	if t.v2Dir() != "" {
		err = errors.Join(err, undelegate(t.parent.v2Dir()))
	}
	return err
}
