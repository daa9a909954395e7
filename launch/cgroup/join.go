package cgroup

// This file has the two ways into a step: a new process starts inside it, and a running one is moved there.

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// JoinFDs is what package spawn needs to start a process inside a step.
// The library can only move a process that already runs, and which may have forked by then.
type JoinFDs struct {
	// Files has a file of each cgroup that the process belongs in. The process joins by writing "0" to each.
	Files []*os.File
	// Dir is set if the only such cgroup is on v2. The kernel can then create the process there, without Files.
	Dir *os.File
	// Mark is set if no cgroup will list the process. It must become the process's soft limit for MarkLimit.
	Mark Mark
}

// OpenJoinFDs opens the files by which new processes join a step. The caller must close the result.
func (g *Group) OpenJoinFDs() (JoinFDs, error) {
	var fds JoinFDs
	if g.usesMark() {
		fds.Mark = g.mark
	}
	dirs := g.dirsToJoin()
	for _, dir := range dirs {
		// A new process has one thread, and on v1 moving a thread spares the wait that moving a process has.
		name := "tasks"
		if dir == g.v2Dir() {
			name = "cgroup.procs"
		}
		file, err := openFile(filepath.Join(dir, name), unix.O_WRONLY)
		if err != nil {
			return JoinFDs{}, errors.Join(err, fds.Close())
		}
		fds.Files = append(fds.Files, file)
	}
	if len(dirs) == 1 && dirs[0] == g.v2Dir() {
		dir, err := openDir(dirs[0])
		if err != nil {
			return JoinFDs{}, errors.Join(err, fds.Close())
		}
		fds.Dir = dir
	}
	return fds, nil
}

// Close closes all of the files.
func (fds JoinFDs) Close() error {
	var failures []error
	for _, file := range fds.Files {
		failures = append(failures, file.Close())
	}
	if fds.Dir != nil {
		failures = append(failures, fds.Dir.Close())
	}
	return errors.Join(failures...)
}

// Add moves a running process into a step.
func (g *Group) Add(pid int) error {
	for _, dir := range g.dirsToJoin() {
		add := addProcessV1
		if dir == g.v2Dir() {
			add = addProcessV2
		}
		if err := add(dir, pid); err != nil {
			return err
		}
	}
	if g.usesMark() {
		return g.mark.applyTo(pid)
	}
	return nil
}

// dirsToJoin lists the cgroups that a step's processes belong in, at most one for each hierarchy.
// Where the step has no cgroup of its own they belong in that of its job, and where neither has one they stay put.
func (g *Group) dirsToJoin() []string {
	var dirs []string
	for _, controller := range controllers {
		owner := g
		if g.isStep() && !g.createdDirs[g.Dirs[controller]] {
			owner = g.job
		}
		dir := owner.Dirs[controller]
		if owner.createdDirs[dir] && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
