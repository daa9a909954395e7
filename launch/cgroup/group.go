package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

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
	mark     Mark

	// Make sets the rest.
	limits     Limits
	made       map[string]bool // Its directories. On v1 it has none in a hierarchy where it sets no limit.
	jobOOMs    int64           // On v2, how often its job had run into its limit before this step.
	hugeFaults int64           // On v1, the machine's count before this step.
}

// Job names a job's group, which need not exist. Where the location cannot track processes, mark does.
func (l Location) Job(name string, mark Mark) *Group {
	return &Group{Location: l.child(name), mark: mark}
}

// Step names the group of a step. No two steps of a job may have the same index, counted from 0.
func (g *Group) Step(name string, index int) *Group {
	return &Group{Location: g.child(name), parent: g, mark: g.mark.step(index)}
}

// Make creates the group. If it fails, Remove clears what it made.
func (g *Group) Make(l Limits) error {
	g.limits = l
	g.made = map[string]bool{}
	for _, a := range controllers {
		if !g.needs(a) || g.made[g.Dirs[a]] {
			continue
		}
		if err := g.checkNew(a); err != nil {
			return err
		}
		g.made[g.Dirs[a]] = true
	}
	for _, a := range controllers {
		if !g.needs(a) || !g.onV1(a) {
			continue
		}
		if err := retry(func() error { return g.makeV1(a) }); err != nil {
			return err
		}
	}
	if g.v2Dir() != "" {
		if err := g.makeV2(); err != nil {
			return err
		}
	}
	return g.noteCounters()
}

// needs reports whether the group must have a cgroup of its own for an ability. Every job pays for each.
func (g *Group) needs(a Ability) bool {
	if !g.onV1(a) {
		return g.Can(a)
	}
	switch a {
	case Freezer:
		return g.parent == nil
	case Cpuset:
		return len(g.limits.Threads) > 0
	case Devices:
		return len(g.limits.Denied) > 0
	}
	return true
}

// checkNew guards against the library, which takes over a cgroup that exists, with its limits and its counters.
// Where the tree is gone, it would write the limits to ordinary files and report success.
func (g *Group) checkNew(a Ability) error {
	job := g
	if g.parent != nil {
		job = g.parent
	}
	if err := checkWritable(filepath.Dir(job.Dirs[a])); err != nil {
		return err
	}
	if !isAbsent(g.Dirs[a]) {
		return &os.PathError{Op: "mkdir", Path: g.Dirs[a], Err: fs.ErrExist}
	}
	return nil
}

// Remove deletes the group and all beneath it. It fails with EBUSY while a process is inside.
//
// The library's Delete would not do: it sleeps between tries, and its error does not tell a busy cgroup from a fault.
func (g *Group) Remove() (err error) {
	for _, dir := range g.distinctDirs() {
		err = errors.Join(err, removeTree(dir))
	}
	return err
}

func removeTree(dir string) error {
	if err := rmdir(dir); !errors.Is(err, unix.EBUSY) {
		return err
	}
	children, err := subdirs(dir)
	if err != nil {
		return errors.Join(unix.EBUSY, err)
	}
	for _, child := range children {
		if err := removeTree(child); err != nil {
			return err
		}
	}
	return rmdir(dir)
}
