package cgroup

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"skerry/internal/testneed"
)

// groupWithMaskedFreezer returns a stand-in for a v2 cgroup whose cgroup.freeze never reads back what is written, so
// that the library's loops never end. Its cgroup.kill cannot be written, so the library's Kill gets into them too.
func groupWithMaskedFreezer(t *testing.T) *Group {
	usual := callTimeout
	callTimeout = 20 * time.Millisecond
	t.Cleanup(func() { callTimeout = usual })

	dir := filepath.Join(t.TempDir(), "job_1")
	must(t, os.MkdirAll(dir+"/cgroup.kill", 0o755))
	must(t, os.Symlink(os.DevNull, dir+"/cgroup.freeze"))
	g := &Group{Location: Location{Unified: true, Dirs: map[Controller]string{CPUTime: dir, Freezer: dir}}}
	t.Cleanup(func() {
		must(t, os.Rename(dir, dir+".removed"))
		<-g.loopingCalls.lastDone
	})
	return g
}

func TestFreezingAndThawingOnV2GiveUp(t *testing.T) {
	for _, frozen := range []bool{true, false} {
		if err := groupWithMaskedFreezer(t).Freeze(frozen); !errors.Is(err, errCallTimeout) {
			t.Errorf("Freeze(%v) gave %v", frozen, err)
		}
	}
}

func TestAKillOnV2ThatGetsStuckFallsBackOnSignals(t *testing.T) {
	g := groupWithMaskedFreezer(t)
	p, _ := start(t, createStep(t, newTree("none"), "job_1", Limits{}, Limits{}), "exec sleep 600")
	must(t, os.WriteFile(g.v2Dir()+"/cgroup.procs", []byte(strconv.Itoa(p.PID())), 0o644))
	if found := g.Kill(); !slices.Equal(found, []int{p.PID()}) {
		t.Errorf("it found %v", found)
	}
	if status, _ := p.Wait(); status.Signal() != unix.SIGKILL {
		t.Errorf("the process ended as %#x", status)
	}
}

func TestACallThatTimesOutIsNotOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls timedCalls
		var finished []string
		unblock := make(chan struct{})
		errFirst := calls.run(func() error {
			<-unblock
			finished = append(finished, "first")
			return nil
		})
		errSecond := calls.run(func() error {
			finished = append(finished, "second")
			return nil
		})
		close(unblock)
		must(t, calls.run(func() error { return nil }))
		if !errors.Is(errFirst, errCallTimeout) || !errors.Is(errSecond, errCallTimeout) {
			t.Errorf("the calls gave %v and %v", errFirst, errSecond)
		}
		if !slices.Equal(finished, []string{"first", "second"}) {
			t.Errorf("they finished as %v", finished)
		}
	})
}

func TestThawingAJobBeneathAFrozenCgroupDoesNotWait(t *testing.T) {
	eachLayout(t, func(t *testing.T, tree *Tree) {
		job := createStep(t, tree, "job_1", Limits{}, Limits{}).job
		above := &Group{Location: tree.Location}
		must(t, above.Freeze(true))
		must(t, job.Freeze(false))
		must(t, above.Freeze(false))
	})
}

func TestTheKernelKillsAFrozenJobOnV2(t *testing.T) {
	testneed.Root(t)
	own, err := ownLocation(usualControllers)
	must(t, err)
	parentDir := cmp.Or(own.v2Dir(), v2BesideV1())
	if parentDir == "" {
		t.Skip("this machine has only cgroup v1")
	}
	tree := newTree(newName())
	tree.parent = Location{Unified: true, Dirs: map[Controller]string{CPUTime: parentDir, Freezer: parentDir}}
	tree.create()
	t.Cleanup(func() { must(t, tree.Close()) })

	step := createStep(t, tree, "job_1", Limits{}, Limits{})
	p, _ := start(t, step, "sleep 600 & wait")
	must(t, step.job.Freeze(true))
	eventually(t, "the job is empty", func() bool { return len(step.job.Kill()) == 0 })
	if status, _ := p.Wait(); status.Signal() != unix.SIGKILL {
		t.Errorf("the process ended as %#x", status)
	}
}
