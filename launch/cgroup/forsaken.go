package cgroup

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Forsaken finds the trees of the same name in the systemd scopes of processes that have died.
func (t *Tree) Forsaken() (found []Location) {
	if t.scope == "" || t.distinct() == nil {
		return nil
	}
	parent, rest, _ := strings.Cut(t.distinct()[0], "/"+t.scope+"/")
	prefix := t.scope[:strings.LastIndexByte(t.scope, '-')+1]
	for _, dir := range subdirs(parent) {
		scope := filepath.Base(dir)
		if scope == t.scope || !strings.HasPrefix(scope, prefix) || len(subdirs(dir+"/"+rest)) == 0 {
			continue
		}
		if lock, err := lockDir(dir+"/"+rest, unix.LOCK_NB); err != nil || lock.Close() != nil {
			continue
		}
		l := Location{Unified: t.Unified, Dirs: map[Ability]string{}}
		for a, own := range t.Dirs {
			l.Dirs[a] = strings.Replace(own, "/"+t.scope+"/", "/"+scope+"/", 1)
		}
		found = append(found, l)
	}
	return found
}

// Abandon removes a tree that an earlier process made elsewhere, unless it is in use.
func (t *Tree) Abandon(l Location) {
	dirs := l.distinct()
	if len(dirs) == 0 {
		return
	}
	lock, err := lockDir(dirs[0], unix.LOCK_NB)
	if err != nil {
		return
	}
	defer lock.Close()
	for _, dir := range dirs {
		if !slices.Contains(t.distinct(), dir) { // On v1, systemd's scopes reach only some hierarchies.
			_ = unix.Rmdir(dir) // It fails while another job is left, whose turn comes later.
		}
	}
}
