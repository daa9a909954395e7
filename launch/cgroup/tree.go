package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Tree is the cgroup that contains all of one supervisor's jobs. It does not change between Open and Close.
type Tree struct {
	Location
	// Missing has an error for each controller that cannot be used, which says why.
	Missing map[Controller]error

	name   string              // This is the name that Open was given, without any number that it added.
	wanted []Controller        // These are the controllers that it uses, unless they are Missing.
	parent Location            // The tree is directly beneath this cgroup.
	scope  string              // This names the systemd scope that Open moved to, if any.
	locks  map[string]*os.File // Each of the tree's directories is kept open here, with an flock on it.
}

var errTaken = errors.New("another process has this cgroup")

// Options says how to open a tree.
type Options struct {
	// Root says that the caller is root.
	Root bool
	// YieldCPU gives the tree's jobs only the CPU time that nothing else wants.
	YieldCPU bool
}

// Open creates a tree beneath the caller's cgroup. If a living process has a tree of that name, the name gets a number.
// Under systemd, a caller that is root first moves to a scope of its own, which outlives the unit that it came from.
func Open(name string, options Options) *Tree {
	t := newTree(name)
	if options.YieldCPU {
		t.wanted = controllers
	}
	var err error
	if options.Root && underSystemd() {
		t.scope, err = enterScope(name, options.YieldCPU)
		if err != nil {
			t.Missing[Restart] = err
		}
	}
	t.parent, err = ownLocation(t.wanted)
	if err != nil {
		t.disable(err, t.wanted...)
		return t
	}
	t.create()
	return t
}

func newTree(name string) *Tree {
	return &Tree{
		Missing: map[Controller]error{},
		name:    name,
		wanted:  usualControllers,
		locks:   map[string]*os.File{},
	}
}

// create makes the tree's directories beneath t.parent, and disables each controller that turns out not to work.
func (t *Tree) create() {
	name := t.name
	for number := 2; !t.claim(name); number++ {
		name = fmt.Sprintf("%s.%d", t.name, number)
	}
	for _, controller := range t.wanted {
		if !t.onV1(controller) {
			continue
		}
		if err := prepareTreeV1(controller, t.Dirs[controller]); err != nil {
			t.disable(err, controller)
		}
	}
	t.delegate()
	t.probeMemory()
	t.probeDevices()
	t.lowerCPUWeight()

	inUse := t.distinctDirs()
	for dir := range t.locks {
		if !slices.Contains(inUse, dir) {
			logFailure("removing a cgroup that is of no use", t.removeAndUnlock(dir))
		}
	}
}

// claim creates and locks the tree's directories under this name, and sets t.Location.
// It reports false, and keeps no lock, if another process has any of those directories.
func (t *Tree) claim(name string) bool {
	wanted := t.parent.child(name)
	taken := t.dirsOfLiveSiblings()
	if slices.ContainsFunc(wanted.distinctDirs(), func(dir string) bool { return taken[dir] }) {
		return false
	}
	failures := map[string]error{}
	for _, dir := range wanted.distinctDirs() {
		lock, err := createAndLock(dir, dir == wanted.v2Dir())
		switch {
		case errors.Is(err, errTaken):
			// A directory with the jobs of an earlier process cannot be removed. Orphaned finds it later.
			_ = t.removeAndUnlockAll()
			return false
		case err != nil:
			failures[dir] = err
		default:
			t.locks[dir] = lock
		}
	}

	t.Location = wanted
	for _, controller := range t.wanted {
		if !t.Has(controller) {
			t.disable(errNotMounted(controller), controller)
		} else if err := failures[t.Dirs[controller]]; err != nil {
			t.disable(err, controller)
		}
	}
	return true
}

// createAndLock makes one directory of a tree, or takes over one that an earlier process left.
// It returns errTaken if another process has the lock, or has just removed the directory.
func createAndLock(dir string, isV2 bool) (*os.File, error) {
	if err := checkWritable(filepath.Dir(dir)); err != nil {
		return nil, err
	}
	create := createEmptyV1
	if isV2 {
		create = createEmptyV2
	}
	if err := create(dir); err != nil {
		return nil, err
	}
	lock, err := lockDir(dir)
	if errors.Is(err, unix.EWOULDBLOCK) || isGone(err) {
		return nil, errTaken
	}
	return lock, err
}

// disable gives up on controllers, and records why.
func (t *Tree) disable(why error, unusable ...Controller) {
	for _, controller := range unusable {
		delete(t.Dirs, controller)
		t.Missing[controller] = why
	}
}

// Close removes the tree, which must be empty, and undoes what Open changed in the cgroup above it.
func (t *Tree) Close() error {
	err := t.removeAndUnlockAll()
	if t.v2Dir() != "" {
		errUndelegate := undelegate(t.parent.v2Dir())
		err = errors.Join(err, errUndelegate)
	}
	return err
}

func (t *Tree) removeAndUnlockAll() error {
	var failures []error
	for dir := range t.locks {
		failures = append(failures, t.removeAndUnlock(dir))
	}
	return errors.Join(failures...)
}

// removeAndUnlock gives up one of the tree's directories. The lock goes last, so that no other process can take over
// a directory that is about to be removed.
func (t *Tree) removeAndUnlock(dir string) error {
	errRemove := rmdir(dir)
	errUnlock := t.locks[dir].Close()
	delete(t.locks, dir)
	return errors.Join(errRemove, errUnlock)
}
