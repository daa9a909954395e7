package cgroup

import (
	"crypto/rand"
	"os"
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

// openTree opens a tree with every ability, which has to be empty when the test ends.
func openTree(t *testing.T, name string) *Tree {
	t.Helper()
	testneed.Root(t)
	return keep(t, Open(name, false))
}

func keep(t *testing.T, tree *Tree) *Tree {
	t.Helper()
	t.Cleanup(func() { must(t, tree.Close()) })
	for _, a := range controllers {
		if !tree.Can(a) {
			testneed.Lacks(t, "cgroups: "+tree.Gaps[a].Error())
		}
	}
	return tree
}

// eachLayout runs a test on the machine's own mounts. If those are v1 with a v2 beside them,
// it runs it again with v2 in place of the controllers that every v2 cgroup has.
func eachLayout(t *testing.T, test func(*testing.T, *Tree)) {
	t.Run("as mounted", func(t *testing.T) { test(t, openTree(t, newName())) })
	own, err := ownLocation()
	v2Path, errPath := cgroup2.NestedGroupPath("")
	v2Dir := "/sys/fs/cgroup/unified" + v2Path
	if err != nil || errPath != nil || own.Unified || checkWritable(v2Dir) != nil {
		return
	}
	t.Run("mixed", func(t *testing.T) {
		own.Unified = true
		own.Legacy = delegated
		for _, a := range controllers {
			if !slices.Contains(delegated, a) {
				own.Dirs[a] = v2Dir
			}
		}
		tree := &Tree{Gaps: map[Ability]error{}, name: newName(), parent: own, locks: map[string]*os.File{}}
		tree.create()
		test(t, keep(t, tree))
	})
}

// makeStep makes a job with one step, and does away with both when the test ends.
func makeStep(t *testing.T, tree *Tree, name string, ofJob, ofStep Limits) *Group {
	t.Helper()
	job := tree.Job(name, 0)
	t.Cleanup(func() {
		_ = job.Freeze(false) // The test may have removed it.
		eventually(t, "the job is removed", func() bool { return len(job.Kill()) == 0 && job.Remove() == nil })
	})
	must(t, job.Make(ofJob))
	step := job.Step("step_0", 0)
	must(t, step.Make(ofStep))
	return step
}

// start runs a script in a step, from a directory of its own in which "out" has its output.
func start(t *testing.T, step *Group, script string) (p *spawn.Process, dir string) {
	t.Helper()
	dir = t.TempDir()
	out, err := os.Create(dir + "/out")
	must(t, err)
	defer out.Close()
	entrance, err := step.Entrance()
	must(t, err)
	defer entrance.Close()
	p, err = spawn.Start(&spawn.Command{
		Paths: []string{"/bin/sh"}, Argv: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: dir,
		Streams: [3]*os.File{out, out, out}, Cgroup: entrance.Dir, Join: entrance.Join,
	})
	must(t, err)
	return p, dir
}

// run returns the output of a script.
func run(t *testing.T, step *Group, script string) string {
	t.Helper()
	p, dir := start(t, step, script)
	p.Wait()
	out, err := read(dir, "out")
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
