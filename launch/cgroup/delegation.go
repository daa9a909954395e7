package cgroup

// A v2 cgroup has the pids, memory and cpuset controllers only if its parent enables them, and a parent can do so only
// while it has no processes of its own. The parent of a tree is the cgroup that the supervisor was started in. So Open
// first moves that cgroup's processes into a leaf beside the tree, and Close moves them back.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2"
	"golang.org/x/sys/unix"
)

const (
	// hostLeaf is the name of the cgroup that takes the processes of the tree's parent.
	hostLeaf = "skerry-host"
	// parentLockTimeout bounds the wait for another process that is changing the same parent.
	parentLockTimeout = time.Minute
	parentLockPause   = 10 * time.Millisecond
	// maxMoveRounds bounds the chase after processes that fork while they are moved.
	maxMoveRounds = 100
)

// delegatedOnV2 lists the controllers in use that a parent has to enable for its children.
func (l Location) delegatedOnV2() []Controller {
	return slices.DeleteFunc(slices.Clone(delegatedControllers), func(c Controller) bool { return !l.onV2(c) })
}

// delegate passes the v2 controllers down from the tree's parent to its jobs, and disables those that it cannot.
func (t *Tree) delegate() {
	wanted := t.delegatedOnV2()
	if len(wanted) == 0 {
		return
	}
	parentDir := t.parent.v2Dir()
	lock, err := lockParent(parentDir)
	if err != nil {
		t.disable(err, wanted...)
		return
	}
	defer lock.Close()
	available, err := controllersV2(parentDir)
	if err != nil {
		t.disable(err, wanted...)
		return
	}
	for _, controller := range wanted {
		if !slices.Contains(available, string(controller)) {
			t.disable(errNotDelegated(controller, parentDir), controller)
			continue
		}
		if err := enableForJobs(controller, parentDir, t.Dirs[controller]); err != nil {
			t.disable(err, controller)
		}
	}
}

func errNotDelegated(controller Controller, dir string) error {
	return fmt.Errorf("the %s controller is not delegated to %s", controller, dir)
}

// enableForJobs enables a controller for the tree, and then for the tree's children.
func enableForJobs(controller Controller, parentDir, treeDir string) error {
	if err := moveProcessesToLeaf(parentDir); err != nil {
		return err
	}
	names := []string{string(controller)}
	if err := toggleForChildrenV2(parentDir, names, cgroup2.Enable); err != nil {
		return err
	}
	return toggleForChildrenV2(treeDir, names, cgroup2.Enable)
}

// lockParent waits for the lock of a tree's parent, since several nodes of a sandbox may be in one cgroup.
func lockParent(parentDir string) (*os.File, error) {
	deadline := time.Now().Add(parentLockTimeout)
	for {
		lock, err := lockDir(parentDir)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return lock, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("another process keeps %s locked", parentDir)
		}
		time.Sleep(parentLockPause)
	}
}

// moveProcessesToLeaf moves any processes of a cgroup into its hostLeaf.
func moveProcessesToLeaf(parentDir string) error {
	if isRootV2(parentDir) { // The root may have both processes and controllers for its children.
		return nil
	}
	pids, err := listMembersV2(parentDir)
	if err != nil || len(pids) == 0 {
		return err
	}
	leaf := filepath.Join(parentDir, hostLeaf)
	if err := createEmptyV2(leaf); err != nil {
		return err
	}
	return moveProcesses(parentDir, leaf)
}

// moveProcesses empties one cgroup into another. The library's MoveTo would also empty the cgroups beneath.
func moveProcesses(from, to string) error {
	for range maxMoveRounds {
		pids, err := listMembersV2(from)
		if err != nil || len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			if pid == unknownPID {
				return fmt.Errorf("%s holds a process of another PID namespace", from)
			}
			if err := addProcessV2(to, pid); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
		time.Sleep(time.Millisecond) // A process that is exiting cannot be moved, and stays listed until it is gone.
	}
	return fmt.Errorf("processes keep appearing in %s", from)
}

// undelegate moves the processes back from the hostLeaf, unless another tree beside it still needs the controllers.
func undelegate(parentDir string) error {
	lock, err := lockParent(parentDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	leaf := filepath.Join(parentDir, hostLeaf)
	children, err := childDirs(parentDir)
	if err != nil || !slices.Equal(children, []string{leaf}) {
		return err
	}
	enabled, err := controllersV2(leaf)
	if err != nil {
		return err
	}
	if err := toggleForChildrenV2(parentDir, enabled, cgroup2.Disable); err != nil {
		return err
	}
	if err := moveProcesses(leaf, parentDir); err != nil {
		return err
	}
	return rmdir(leaf)
}
