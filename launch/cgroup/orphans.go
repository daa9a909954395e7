package cgroup

// A node may have several trees at once: those of supervisors that were killed, and that of an older release whose
// jobs still run. This file calls them siblings. A sibling is live while its process has it locked, and orphaned once
// that process has died.
//
// Each sibling has a number after its name, or a systemd scope of its own. On v1 a scope exists in only some of the
// hierarchies, so trees in two scopes may have their other directories in common.

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Orphaned returns the node's other trees whose processes have died and left jobs in them.
// It leaves out the directories that a live tree also uses, and those that belong to another user.
func (t *Tree) Orphaned() []Location {
	live := t.dirsOfLiveSiblings()
	var orphaned []Location
	for _, sibling := range t.siblings() {
		sibling = sibling.mapDirs(func(dir string) string {
			if live[dir] || checkWritable(dir) != nil {
				return ""
			}
			return dir
		})
		if len(sibling.Children()) > 0 {
			orphaned = append(orphaned, sibling)
		}
	}
	return orphaned
}

// RemoveOrphaned removes the directories of an earlier process's tree that are empty and not in use.
func (t *Tree) RemoveOrphaned(tree Location) {
	live := t.dirsOfLiveSiblings()
	for _, dir := range tree.distinctDirs() {
		if live[dir] {
			continue
		}
		lock, err := lockDir(dir)
		if err != nil { // The directory is gone, or it is in use, perhaps by t itself.
			continue
		}
		_ = rmdir(dir)   // This fails while another job is left. The caller comes back after clearing that one.
		_ = lock.Close() // Nothing was written.
	}
}

// dirsOfLiveSiblings returns the set of all directories of the live siblings.
func (t *Tree) dirsOfLiveSiblings() map[string]bool {
	dirs := map[string]bool{}
	for _, sibling := range t.siblings() {
		if !t.mayBeLive(sibling) {
			continue
		}
		for _, dir := range sibling.distinctDirs() {
			dirs[dir] = true
		}
	}
	return dirs
}

// mayBeLive reports whether another process has locked any of a sibling's directories, or whether that is unknown.
// One lock stands for the whole tree, since earlier releases lock only its first directory.
func (t *Tree) mayBeLive(sibling Location) bool {
	for _, dir := range sibling.distinctDirs() {
		if t.owns(dir) {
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

func (t *Tree) owns(dir string) bool { return t.locks[dir] != nil }

// siblings lists the node's trees apart from t, live or not.
func (t *Tree) siblings() []Location {
	existsAndIsNotOurs := func(dir string) bool { return !t.owns(dir) && !isAbsent(dir) }
	var siblings []Location
	for _, parent := range t.possibleParents() {
		for _, name := range parent.Children() {
			if !isTreeName(name, t.name) {
				continue
			}
			tree := parent.child(name)
			if slices.ContainsFunc(tree.distinctDirs(), existsAndIsNotOurs) {
				siblings = append(siblings, tree)
			}
		}
	}
	return siblings
}

// isTreeName reports whether a name is base, or base with a number such as Open adds.
func isTreeName(name, base string) bool {
	if name == base {
		return true
	}
	suffix, found := strings.CutPrefix(name, base+".")
	_, err := strconv.ParseUint(suffix, 10, 16)
	return found && err == nil
}

// possibleParents lists the cgroups that the node's trees may be in: t's parent, and the node's other systemd scopes.
func (t *Tree) possibleParents() []Location {
	parents := []Location{t.parent}
	dirs := t.parent.distinctDirs()
	scopeIndex := slices.IndexFunc(dirs, t.isOwnScope)
	if scopeIndex < 0 {
		return parents
	}
	unitDirs, err := childDirs(filepath.Dir(dirs[scopeIndex]))
	logFailure("listing systemd's scopes", err)
	for _, unitDir := range unitDirs {
		unit := filepath.Base(unitDir)
		if unit != t.scope && strings.HasPrefix(unit, scopePrefix(t.name)) {
			parents = append(parents, t.parentInScope(unit))
		}
	}
	return parents
}

// parentInScope returns where t's parent would be if t had been opened in another scope.
func (t *Tree) parentInScope(scope string) Location {
	return t.parent.mapDirs(func(dir string) string {
		if t.isOwnScope(dir) {
			return filepath.Join(filepath.Dir(dir), scope)
		}
		return dir
	})
}

func (t *Tree) isOwnScope(dir string) bool { return filepath.Base(dir) == t.scope }
