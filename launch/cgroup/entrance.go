package cgroup

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// homes lists the directories that a step's processes belong in.
func (g *Group) homes() (dirs []string) {
	if g.Unified {
		return g.distinct()
	}
	for _, a := range controllers {
		holder := g
		for holder != nil && holder.shared[a] {
			holder = holder.parent
		}
		if holder != nil && g.Can(a) {
			dirs = append(dirs, holder.Dirs[a])
		}
	}
	return dirs
}

// Entrance is what a new process needs to start inside a step.
type Entrance struct {
	Dir  *os.File   // A v2 cgroup to be born in,
	Join []*os.File // or files to write 0 to.
	Mark Mark       // If set, the soft limit to give it for MarkLimit.
}

// Entrance opens the way in. The caller closes it.
func (g *Group) Entrance() (e Entrance, err error) {
	if g.tracker() == "" {
		e.Mark = g.mark
	}
	for _, dir := range g.homes() {
		// On v1, moving one thread spares the wait that moving a process has.
		f, err := open(dir+"/"+g.pick("tasks", "cgroup.procs"), unix.O_WRONLY)
		if err == nil {
			if e.Join = append(e.Join, f); g.Unified {
				e.Dir, err = open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
			}
		}
		if err != nil {
			return Entrance{}, errors.Join(err, e.Close())
		}
	}
	return e, nil
}

// Close frees its files.
func (e Entrance) Close() (err error) {
	for _, f := range append(e.Join, e.Dir) {
		if f != nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}

// Add moves a running process into a step.
func (g *Group) Add(pid int) error {
	for _, dir := range g.homes() {
		if err := write(dir, "cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	if g.tracker() == "" {
		return g.mark.put(pid)
	}
	return nil
}
