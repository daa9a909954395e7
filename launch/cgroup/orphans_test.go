package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestATreeIsOrphanedOnlyWhenItsProcessHasDied(t *testing.T) {
	name := newName()
	first := openTree(t, name)
	second := Open(name, Options{})
	if got := filepath.Base(second.Dirs[Pids]); got != name+".2" {
		t.Fatalf("the second tree is named %s", got)
	}
	job := second.Job("job_1", 0)
	must(t, job.Create(Limits{}))
	if found := first.Orphaned(); len(found) > 0 {
		t.Errorf("a tree in use passes for orphaned: %v", found)
	}

	for _, lock := range second.locks {
		must(t, lock.Close())
	}
	if found := first.Orphaned(); len(found) != 1 || !slices.Equal(found[0].Children(), []string{"job_1"}) {
		t.Errorf("found %v", found)
	}
	must(t, job.Remove())
	first.RemoveOrphaned(second.Location)
	first.RemoveOrphaned(first.Location)
	if !isAbsent(second.Dirs[Pids]) || isAbsent(first.Dirs[Pids]) {
		t.Error("the wrong trees were removed")
	}
}

// On v1, systemd makes its scopes in the pids hierarchy, and not in the freezer's.
func TestATreeInAnotherScopeKeepsTheHierarchiesThatAreShared(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{
		"pids/n-1.scope/n/job_1", "pids/n-2.scope/n/job_2", "pids/n-3.scope/n.2", "freezer/n/job_1", "freezer/n.2",
	} {
		must(t, os.MkdirAll(filepath.Join(top, dir), 0o755))
		for ; dir != "."; dir = filepath.Dir(dir) {
			must(t, os.WriteFile(filepath.Join(top, dir, "cgroup.procs"), nil, 0o644))
		}
	}
	lock, err := lockDir(top + "/pids/n-1.scope/n") // An earlier release locks only this one.
	must(t, err)
	defer lock.Close()

	tree := newTree("n")
	tree.scope = "n-3.scope"
	tree.parent.Dirs = map[Controller]string{Pids: top + "/pids/n-3.scope", Freezer: top + "/freezer"}
	if tree.claim("n") || !tree.claim("n.2") {
		t.Fatalf("the new tree is at %v", tree.Dirs)
	}
	if found := tree.Orphaned(); len(found) != 1 || !slices.Equal(found[0].Children(), []string{"job_2"}) {
		t.Errorf("found %v, want only the dead scope's job", found)
	}
}
