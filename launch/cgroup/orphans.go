package cgroup

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A node may have several trees at once: those of supervisors that were killed, and that of an older release whose
// jobs still run. Each has a number after its name, or a systemd scope of its own. On v1 a scope reaches only some
// hierarchies, so trees in two scopes may share their other directories.

// Forsaken finds the trees of the same name, with or without a number, whose processes have died and left jobs.
func (t *Tree) Forsaken() (found []Location) {
	others := t.dirsOfOthers()
	for _, l := range t.namesakes() {
		l = l.mapDirs(func(dir string) string {
			if others[dir] || checkWritable(dir) != nil { // The second may be another user's.
				return ""
			}
			return dir
		})
		if len(l.Jobs()) > 0 {
			found = append(found, l)
		}
	}
	return found
}

// Abandon removes a tree that an earlier process made elsewhere, unless it is in use.
func (t *Tree) Abandon(l Location) {
	others := t.dirsOfOthers()
	for _, dir := range l.distinctDirs() {
		if others[dir] {
			continue
		}
		lock, err := lockDir(dir)
		if err != nil { // It is gone, or in use, perhaps by the caller.
			continue
		}
		_ = rmdir(dir)   // It fails while another job is left, whose turn comes later.
		_ = lock.Close() // Nothing was written.
	}
}

// dirsOfOthers has the directories of the namesakes that are in use.
// One lock stands for all of a tree, since earlier releases lock only its first directory.
func (t *Tree) dirsOfOthers() map[string]bool {
	dirs := map[string]bool{}
	for _, l := range t.namesakes() {
		if !t.isInUse(l) {
			continue
		}
		for _, dir := range l.distinctDirs() {
			dirs[dir] = true
		}
	}
	return dirs
}

// isInUse is true as well if it cannot tell.
func (t *Tree) isInUse(l Location) bool {
	for _, dir := range l.distinctDirs() {
		if t.locks[dir] != nil {
			continue
		}
		lock, err := lockDir(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return true
		}
		_ = lock.Close() // Nothing was written.
	}
	return false
}

// namesakes lists the node's trees, apart from the caller's.
func (t *Tree) namesakes() (found []Location) {
	for _, parent := range t.scopes() {
		for _, name := range parent.Jobs() {
			if !isNumbered(name, t.name) {
				continue
			}
			l := parent.child(name)
			isAnothers := func(dir string) bool { return t.locks[dir] == nil && !isAbsent(dir) }
			if slices.ContainsFunc(l.distinctDirs(), isAnothers) {
				found = append(found, l)
			}
		}
	}
	return found
}

// isNumbered reports whether a name is the base, or the base with a number as Open gives it.
func isNumbered(name, base string) bool {
	suffix, found := strings.CutPrefix(name, base+".")
	_, err := strconv.ParseUint(suffix, 10, 16)
	return name == base || found && err == nil
}

// scopes lists the cgroups that the node's trees may be in: the caller's, and the node's other systemd scopes.
func (t *Tree) scopes() []Location {
	found := []Location{t.parent}
	dirs := t.parent.distinctDirs()
	scoped := slices.IndexFunc(dirs, func(dir string) bool { return filepath.Base(dir) == t.scope })
	if scoped < 0 {
		return found
	}
	siblings, err := subdirs(filepath.Dir(dirs[scoped]))
	logFailure("listing systemd's scopes", err)
	for _, sibling := range siblings {
		scope := filepath.Base(sibling)
		if scope == t.scope || !strings.HasPrefix(scope, scopePrefix(t.name)) {
			continue
		}
		found = append(found, t.parent.mapDirs(func(dir string) string {
			if filepath.Base(dir) == t.scope {
				return filepath.Join(filepath.Dir(dir), scope)
			}
			return dir
		}))
	}
	return found
}
