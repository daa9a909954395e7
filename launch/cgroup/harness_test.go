package cgroup

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2"
	"golang.org/x/sys/unix"

	"skerry/internal/testneed"
	"skerry/launch/spawn"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func newName() string { return "skerry.test." + rand.Text()[:8] }

// openTree opens a tree with every controller, which has to be empty when the test ends.
func openTree(t *testing.T, name string) *Tree {
	t.Helper()
	testneed.Root(t)
	return closeAtEnd(t, Open(name, Options{}))
}

func closeAtEnd(t *testing.T, tree *Tree) *Tree {
	t.Helper()
	t.Cleanup(func() { must(t, tree.Close()) })
	for _, controller := range usualControllers {
		if !tree.Has(controller) {
			testneed.Lacks(t, "cgroups: "+tree.Missing[controller].Error())
		}
	}
	return tree
}

// eachLayout runs a test on the machine's own mounts. If those are v1 with a v2 beside them,
// it runs it again with v2 in place of the controllers that every v2 cgroup has.
func eachLayout(t *testing.T, test func(*testing.T, *Tree)) {
	t.Run("as mounted", func(t *testing.T) { test(t, openTree(t, newName())) })
	own, err := ownLocation(usualControllers)
	v2Dir := v2BesideV1()
	if err != nil || own.Unified || v2Dir == "" {
		return
	}
	t.Run("mixed", func(t *testing.T) {
		own.Unified = true
		own.Legacy = delegatedControllers
		for _, controller := range usualControllers {
			if !slices.Contains(delegatedControllers, controller) {
				own.Dirs[controller] = v2Dir
			}
		}
		tree := newTree(newName())
		tree.parent = own
		tree.create()
		test(t, closeAtEnd(t, tree))
	})
}

// v2BesideV1 returns the caller's cgroup in the v2 hierarchy of a machine that mainly uses v1, or else "".
func v2BesideV1() string {
	path, err := cgroup2.NestedGroupPath("")
	dir := filepath.Join("/sys/fs/cgroup/unified", path)
	if err != nil || checkWritable(dir) != nil {
		return ""
	}
	return dir
}

// createStep makes a job with one step, and does away with both when the test ends.
func createStep(t *testing.T, tree *Tree, name string, ofJob, ofStep Limits) *Group {
	t.Helper()
	job := tree.Job(name, NewMark())
	t.Cleanup(func() {
		_ = job.Freeze(false) // The test may have removed it.
		eventually(t, "the job is removed", func() bool { return len(job.Kill()) == 0 && job.Remove() == nil })
	})
	must(t, job.Create(ofJob))
	step := job.Step("step_0", 0)
	must(t, step.Create(ofStep))
	return step
}

// start runs a script in a step, from a directory of its own in which "out" has its output.
func start(t *testing.T, step *Group, script string) (p *spawn.Process, dir string) {
	t.Helper()
	dir = t.TempDir()
	out, err := os.Create(dir + "/out")
	must(t, err)
	defer out.Close()
	fds, err := step.OpenJoinFDs()
	must(t, err)
	defer fds.Close()
	command := &spawn.Command{
		Paths:   []string{"/bin/sh"},
		Argv:    []string{"sh", "-c", script},
		Env:     []string{"PATH=/usr/bin:/bin"},
		Dir:     dir,
		Streams: [3]*os.File{out, out, out},
		Cgroup:  fds.Dir,
		Join:    fds.Files,
	}
	if fds.Mark != 0 {
		command.Rlimits = map[int]unix.Rlimit{MarkLimit: {Cur: uint64(fds.Mark), Max: unix.RLIM_INFINITY}}
	}
	p, err = spawn.Start(command)
	must(t, err)
	return p, dir
}

// run returns the output of a script.
func run(t *testing.T, step *Group, script string) string {
	t.Helper()
	p, dir := start(t, step, script)
	p.Wait()
	out, err := readFile(dir, "out")
	must(t, err)
	return out
}

func firstCPU(t *testing.T) int {
	var allowed unix.CPUSet
	must(t, unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	return cpu
}
