package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"skerry/topology"
)

func TestLimitsOfJobAndStepBothHold(t *testing.T) {
	eachLayout(t, func(t *testing.T, tree *Tree) {
		const major = 60 // No driver has it, so opening a device that is allowed gives ENXIO.
		cpu := firstCPU(t)
		ofJob := Limits{Memory: 40 * topology.MiB, Processes: 4, Denied: []Device{{major, 0}}}
		step := createStep(t, tree, "job_1", ofJob, Limits{Threads: []int{cpu}, Denied: []Device{{major, 1}}})
		dir := t.TempDir()
		for minor := range uint32(3) {
			must(t, unix.Mknod(fmt.Sprint(dir, "/", minor), unix.S_IFCHR|0o600, int(unix.Mkdev(major, minor))))
		}
		for _, c := range []struct{ script, want string }{
			{"grep Cpus_allowed_list /proc/self/status", fmt.Sprint(":\t", cpu)},
			{"cat " + dir + "/0", "not permitted"},
			{"cat " + dir + "/1", "not permitted"},
			{"cat " + dir + "/2", "No such device or address"},
			{"dd if=/dev/zero of=/dev/null bs=80M count=1; echo $?", "137"},
			{"for i in 1 2 3 4; do sleep 600 & done", "fork"},
		} {
			if got := run(t, step, c.script); !strings.HasSuffix(got, c.want) {
				t.Errorf("%s: got %q, want %q", c.script, got, c.want)
			}
		}
	})
}

func TestUsageCountsSharedMemoryAndOrphans(t *testing.T) {
	eachLayout(t, func(t *testing.T, tree *Tree) {
		step := createStep(t, tree, "job_1", Limits{}, Limits{})
		file := "/dev/shm/" + newName()
		defer os.Remove(file) //nolint:errcheck // It only tidies up.
		run(t, step, "dd if=/dev/zero of="+file+" bs=1M count=30; setsid -f sh -c 'while :; do :; done'")
		eventually(t, "30M are in use", func() bool { // The kernel brings its figures up to date lazily.
			use, err := step.MemoryUse()
			must(t, err)
			isAbout30M := use.Unreclaimable > 28*topology.MiB && use.Unreclaimable < 34*topology.MiB
			return isAbout30M && use.Cache < 10*topology.MiB
		})
		before, _, err := step.CPU()
		must(t, err)
		eventually(t, "the orphan's time is counted", func() bool {
			user, _, err := step.CPU()
			must(t, err)
			return user > before+5*clockTick
		})
	})
}

func TestAFrozenJobThatKeepsForkingIsKilled(t *testing.T) {
	eachLayout(t, func(t *testing.T, tree *Tree) {
		step := createStep(t, tree, "job_1", Limits{Processes: 100}, Limits{})
		job := step.job
		start(t, step, "for i in 1 2 3; do setsid -f sh -c 'while :; do /bin/true; done'; done; exec sleep 600")
		eventually(t, "the loops run", func() bool { return len(job.Processes()) > 4 })
		eventually(t, "the job is frozen", func() bool {
			must(t, job.Freeze(true)) // Its own wait may be too short for a busy machine.

			v1, _ := readFile(job.Dirs[Freezer], "freezer.state") // Each version has one of the two.
			v2, _ := readFile(job.Dirs[Freezer], "cgroup.events")
			return v1 == "FROZEN" || sumCounters(v2, "frozen") == 1
		})
		if err := job.Remove(); !errors.Is(err, unix.EBUSY) {
			t.Errorf("removing a job with processes gave %v", err)
		}
		must(t, job.Freeze(false))
		eventually(t, "the job is empty", func() bool { return len(job.Kill()) == 0 })
		eventually(t, "the job is removed", func() bool { return job.Remove() == nil })
		if left := append(job.Processes(), step.Kill()...); len(left) > 0 || len(tree.Children()) > 0 {
			t.Errorf("%v and %v are left", left, tree.Children())
		}
	})
}

func TestAProcessIsAddedAndAnUnrelatedOneIsNotSignalled(t *testing.T) {
	eachLayout(t, func(t *testing.T, tree *Tree) {
		step := createStep(t, tree, "job_1", Limits{}, Limits{})
		other := createStep(t, tree, "job_2", Limits{}, Limits{})
		p, _ := start(t, other, "exec sleep 600")
		pids := other.Processes()
		step.SignalListed(pids, unix.SIGKILL) // As if the pid had been that of one of its own.
		must(t, step.Add(pids[0]))
		if got := step.Processes(); !slices.Equal(got, pids) || len(other.Processes()) > 0 {
			t.Fatalf("the step has %v, want %v", got, pids)
		}
		step.Signal(unix.SIGTERM)
		if status, _ := p.Wait(); status.Signal() != unix.SIGTERM {
			t.Errorf("it ended by %v", status.Signal())
		}
	})
}

func TestSignalsDoNotFailTheMakingOfGroups(t *testing.T) {
	tree := openTree(t, newName())
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread := unix.Gettid()
	var done atomic.Bool
	var interrupter sync.WaitGroup
	defer interrupter.Wait()
	defer done.Store(true)
	interrupter.Go(func() {
		for !done.Load() {
			_ = unix.Tgkill(os.Getpid(), thread, unix.SIGURG) // The thread outlasts this loop.
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil)
		}
	})
	limits := Limits{Memory: topology.GiB, Processes: 10, Threads: []int{firstCPU(t)}}
	for range 200 {
		job := tree.Job("job_1", 0)
		must(t, errors.Join(job.Create(limits), job.Remove()))
	}
}

func TestWhatCannotBeReadIsNotTakenForGone(t *testing.T) {
	step := createStep(t, openTree(t, newName()), "job_1", Limits{}, Limits{})
	start(t, step, "exec sleep 600")
	pid := step.Processes()[0]

	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
	listed := step.Processes()
	marked := Location{}.Job("job_1", NewMark()).Processes()
	p, found := Inspect(pid)
	_, errMemory := step.MemoryUse()
	_, _, errCPU := step.CPU()
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))

	if len(listed) == 0 || len(marked) == 0 {
		t.Errorf("a group passes for empty: %v by its cgroup, %v by its mark", listed, marked)
	}
	if !found || !p.Unreadable {
		t.Errorf("the process is %+v (found: %v)", p, found)
	}
	if !errors.Is(errMemory, unix.EMFILE) || !errors.Is(errCPU, unix.EMFILE) {
		t.Errorf("its usage gave %v and %v", errMemory, errCPU)
	}
}

func TestAGroupIsMadeOnlyAnewAndInACgroup(t *testing.T) {
	tree := openTree(t, newName())
	createStep(t, tree, "job_1", Limits{}, Limits{})
	if err := tree.Job("job_1", 0).Create(Limits{}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("making a job again gave %v", err)
	}
	dir := t.TempDir()
	unmounted := tree.mapDirs(func(string) string { return dir })
	err := unmounted.Job("job_1", 0).Create(Limits{Memory: topology.GiB})
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("making a job in an ordinary directory gave %v, and left %v", err, left)
	}
}

func TestAStepThatNeedsAHierarchyWhichItsJobDoesNotLeavesNothingBehind(t *testing.T) {
	tree := openTree(t, newName())
	step := createStep(t, tree, "job_1", Limits{}, Limits{Threads: []int{firstCPU(t)}})
	must(t, step.Remove())
	if left := step.job.Children(); len(left) > 0 {
		t.Errorf("the job still has %v", left)
	}
	must(t, step.job.Remove())
	if left := tree.Children(); len(left) > 0 {
		t.Errorf("the tree still has %v", left)
	}
}

func TestThePredictionAgreesWithATreeThatLacksNothing(t *testing.T) {
	openTree(t, newName())
	if missing := PredictMissing(); len(missing) > 0 {
		t.Errorf("it predicts %v", missing)
	}
}
