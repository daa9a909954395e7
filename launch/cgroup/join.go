package cgroup

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// home is the cgroup that a step's processes belong in, in one hierarchy.
type home struct {
	controller Ability // One of those that the hierarchy has.
	dir        string
}

// homes has the step's own cgroups and, in a hierarchy where it has none, that of its job.
func (g *Group) homes() (homes []home) {
	for _, a := range controllers {
		holder := g
		for holder != nil && !holder.made[holder.Dirs[a]] {
			holder = holder.parent
		}
		if holder != nil && !slices.ContainsFunc(homes, func(h home) bool { return h.dir == holder.Dirs[a] }) {
			homes = append(homes, home{a, holder.Dirs[a]})
		}
	}
	return homes
}

// Entrance is what a new process needs to start inside a step.
// The library can only move a process that already runs, and which may have forked by then.
type Entrance struct {
	Dir  *os.File   // A v2 cgroup to be born in, if the step has no other,
	Join []*os.File // or files to write 0 to.
	Mark Mark       // If set, the soft limit to give it for MarkLimit.
}

// Entrance opens the way in. The caller closes it.
func (g *Group) Entrance() (Entrance, error) {
	var e Entrance
	if g.tracker() == "" {
		e.Mark = g.mark
	}
	homes := g.homes()
	for _, h := range homes {
		name := "tasks" // On v1, moving one thread spares the wait that moving a process has.
		if g.onV2(h.controller) {
			name = "cgroup.procs"
		}
		f, err := open(h.dir+"/"+name, unix.O_WRONLY)
		if err != nil {
			return Entrance{}, errors.Join(err, e.Close())
		}
		e.Join = append(e.Join, f)
	}
	if len(homes) == 1 && g.onV2(homes[0].controller) {
		dir, err := open(homes[0].dir, unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			return Entrance{}, errors.Join(err, e.Close())
		}
		e.Dir = dir
	}
	return e, nil
}

// Close frees its files.
func (e Entrance) Close() (err error) {
	for _, f := range e.Join {
		err = errors.Join(err, f.Close())
	}
	if e.Dir != nil {
		err = errors.Join(err, e.Dir.Close())
	}
	return err
}

// Add moves a running process into a step.
func (g *Group) Add(pid int) error {
	for _, h := range g.homes() {
		var err error
		if g.onV2(h.controller) {
			err = addV2(h.dir, pid)
		} else {
			err = addV1(h.controller, h.dir, pid)
		}
		if err != nil {
			return err
		}
	}
	if g.tracker() == "" {
		return g.mark.put(pid)
	}
	return nil
}
