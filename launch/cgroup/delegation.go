package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2"
	"golang.org/x/sys/unix"
)

// hostLeaf takes the processes of the cgroup that a tree is made in, because on
// v2 a cgroup with processes cannot give controllers to its children.
const hostLeaf = "skerry-host"

// delegate hands the v2 controllers down from the caller's cgroup to the tree's jobs.
func (t *Tree) delegate() {
	wanted := slices.DeleteFunc(slices.Clone(delegated), func(a Ability) bool { return !t.onV2(a) })
	if len(wanted) == 0 {
		return
	}
	base := t.parent.v2Dir()
	loseAll := func(why error) {
		for _, a := range wanted {
			t.lose(a, why)
		}
	}
	lock, err := lockShared(base)
	if err != nil {
		loseAll(err)
		return
	}
	defer lock.Close()
	offered, err := offeredV2(base)
	if err != nil {
		loseAll(err)
		return
	}
	for _, a := range wanted {
		err := errNotDelegated(a, base)
		if slices.Contains(offered, string(a)) {
			err = handDown(a, base, t.Dirs[a])
		}
		if err != nil {
			t.lose(a, err)
		}
	}
}

func handDown(a Ability, base, tree string) error {
	if err := vacate(base); err != nil {
		return err
	}
	if err := toggleV2(base, []string{string(a)}, cgroup2.Enable); err != nil {
		return err
	}
	return toggleV2(tree, []string{string(a)}, cgroup2.Enable)
}

// lockShared waits for its turn at a cgroup that several nodes of a sandbox may be in.
func lockShared(base string) (*os.File, error) {
	deadline := time.Now().Add(time.Minute)
	for {
		lock, err := lockDir(base)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return lock, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("another process keeps %s locked", base)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// vacate moves the processes of a cgroup into its hostLeaf.
func vacate(base string) error {
	// Only the true root has no type, and it is exempt from the rule.
	if isAbsent(base + "/cgroup.type") {
		return nil
	}
	pids, err := listV2(base, false)
	if err != nil || len(pids) == 0 {
		return err
	}
	leaf := filepath.Join(base, hostLeaf)
	if err := os.Mkdir(leaf, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return moveAll(base, leaf)
}

// moveAll is not the library's MoveTo, which would also take the processes of the cgroups beneath.
func moveAll(from, to string) error {
	for range 100 { // They may fork meanwhile.
		pids, err := listV2(from, false)
		if err != nil || len(pids) == 0 {
			return err
		}
		for _, pid := range pids {
			if pid == unknownPID {
				return fmt.Errorf("%s holds a process of another PID namespace", from)
			}
			if err := addV2(to, pid); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
		time.Sleep(time.Millisecond) // One that is exiting stays listed until it has.
	}
	return fmt.Errorf("processes keep appearing in %s", from)
}

// undelegate puts the processes back, once no other cgroup needs the controllers.
func undelegate(base string) error {
	lock, err := lockShared(base)
	if err != nil {
		return err
	}
	defer lock.Close()
	leaf := filepath.Join(base, hostLeaf)
	children, err := subdirs(base)
	if err != nil || !slices.Equal(children, []string{leaf}) {
		return err
	}
	enabled, err := read(base, "cgroup.subtree_control")
	if err != nil {
		return err
	}
	if err := toggleV2(base, strings.Fields(enabled), cgroup2.Disable); err != nil {
		return err
	}
	if err := moveAll(leaf, base); err != nil {
		return err
	}
	return rmdir(leaf)
}
