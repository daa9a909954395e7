package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/topology"
)

// Limits holds a group in. A zero field leaves that to its parent.
type Limits struct {
	Threads   []int // The cpuset.
	Memory    topology.Bytes
	Swap      topology.Bytes // On top of Memory. It counts, zero or not, whenever Memory is set.
	Processes int
	Denied    []Device
}

// Device is a character device.
type Device struct{ Major, Minor int64 }

// Group is the processes of a job, or of one of its steps. Only steps hold
// processes themselves. After Make, its methods may be called from any goroutine.
type Group struct {
	Location        // Where it is, or would be, in each hierarchy.
	parent   *Group // Nil for a job.
	name     string
	mark     Mark
	lease    *lease
	marred   atomic.Bool // It has had a kill, a freeze or, as a step, limits, which all leave traces.
	// shared is the v1 hierarchies in which it has no limit to set, and so no directory.
	shared map[Ability]bool
}

// Job names a job's group, which need not exist. Where the location cannot track processes, mark does.
func (l Location) Job(name string, mark Mark) *Group {
	g := &Group{Location: l, name: name, mark: mark}
	g.Dirs = make(map[Ability]string, len(l.Dirs))
	for a, dir := range l.Dirs {
		g.Dirs[a] = dir + "/" + name
	}
	return g
}

// Step names the group of a step. No two steps of a job may have the same index, counted from 0,
// and calls for one job must not overlap.
func (g *Group) Step(name string, index int) *Group {
	step := g.Job(name, g.mark.step(index))
	if step.parent = g; g.lease != nil {
		g.lease.steps++
	}
	return step
}

// Make creates the group. If it fails, Remove clears what it made.
func (g *Group) Make(l Limits) error {
	if g.Unified {
		return g.makeUnified(l)
	}
	g.shared = map[Ability]bool{Freezer: g.parent != nil, Cpuset: len(l.Threads) == 0, Devices: len(l.Denied) == 0}
	if g.lease != nil {
		if reused, err := g.reuse(l); reused {
			return err
		}
	}
	reused := g.leased() != nil && g.leased().reused
	if g.parent != nil && !reflect.ValueOf(l).IsZero() {
		g.marred.Store(true)
	} else if reused {
		return nil
	}
	for _, a := range controllers {
		if !g.Can(a) || g.shared[a] {
			continue
		}
		if g.parent != nil && g.parent.shared[a] { // The job had no limit of this kind, and the step has.
			if err := os.Mkdir(g.parent.Dirs[a], 0o755); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		}
		if err := os.Mkdir(g.Dirs[a], 0o755); err != nil && (!reused || !errors.Is(err, os.ErrExist)) {
			return err
		}
		if err := g.limitLegacy(a, l); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) limitLegacy(a Ability, l Limits) (err error) {
	dir := g.Dirs[a]
	switch {
	case a == Pids && l.Processes > 0:
		return write(dir, "pids.max", strconv.Itoa(l.Processes))
	case a == Cpuset:
		return write(dir, "cpuset.cpus", job.Spans(l.Threads))
	case a == Memory && l.Memory > 0:
		err = write(dir, "memory.limit_in_bytes", fmt.Sprint(int64(l.Memory)))
		if g.Can(Swap) {
			err = errors.Join(err, write(dir, "memory.memsw.limit_in_bytes", fmt.Sprint(int64(l.Memory+l.Swap))))
		} else if l.Swap == 0 {
			err = errors.Join(err, write(dir, "memory.swappiness", "0"))
		}
	case a == Devices:
		for _, d := range l.Denied {
			err = errors.Join(err, write(dir, "devices.deny", fmt.Sprintf("c %d:%d rwm", d.Major, d.Minor)))
		}
	}
	return err
}

func (g *Group) makeUnified(l Limits) error {
	dir := g.unifiedDir()
	if dir == "" {
		return nil
	}
	err := os.Mkdir(dir, 0o755)
	if err == nil && g.Can(Memory) && l.Memory > 0 {
		if err = write(dir, "memory.max", fmt.Sprint(int64(l.Memory))); err == nil && g.Can(Swap) {
			err = write(dir, "memory.swap.max", fmt.Sprint(int64(l.Swap)))
		}
	}
	if err == nil && g.Can(Pids) && l.Processes > 0 {
		err = write(dir, "pids.max", strconv.Itoa(l.Processes))
	}
	if err == nil && g.Can(Devices) && len(l.Denied) > 0 {
		err = denyUnified(dir, l.Denied)
	}
	if err == nil && g.Can(Cpuset) && len(l.Threads) > 0 {
		err = write(dir, "cpuset.cpus", job.Spans(l.Threads))
	}
	var enable []string
	for _, a := range delegated {
		if g.parent == nil && g.Can(a) {
			enable = append(enable, "+"+string(a))
		}
	}
	if err == nil && len(enable) > 0 {
		err = write(dir, "cgroup.subtree_control", strings.Join(enable, " "))
	}
	return err
}

func (l Location) unifiedDir() string { return cmp.Or(l.Dirs[CPUTime], l.Dirs[Devices]) }

// Remove deletes the group and all beneath it. It fails with EBUSY while a process is inside.
func (g *Group) Remove() error {
	if g.retire() {
		return nil
	}
	return g.removeAll()
}

func (g *Group) removeAll() (err error) {
	for _, dir := range g.distinct() {
		err = errors.Join(err, removeDir(dir))
	}
	return err
}

func removeDir(dir string) error {
	err := unix.Rmdir(dir)
	if errors.Is(err, unix.EBUSY) {
		for _, child := range subdirs(dir) {
			if err := removeDir(child); err != nil {
				return err
			}
		}
		err = unix.Rmdir(dir)
	}
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return &os.PathError{Op: "remove", Path: dir, Err: err}
	}
	return nil
}
