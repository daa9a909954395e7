package integration

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"skerry/integration/lab"
)

// The Go runtime sends itself this signal, which the kernel answers by giving up a write of a memory limit.
func TestAnArrayOutlastsSignalsToTheSupervisorsThreads(t *testing.T) {
	t.Parallel()
	n1 := lab.Start(t, lab.Options{Hosts: lab.Names(1)}).Host("n1")
	n1.Must("srun true")
	var supervisor int
	for _, pid := range n1.Processes() {
		argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // Others may have exited.
		if bytes.HasPrefix(argv, []byte("skerry-supervisor\x00")) {
			supervisor = pid
		}
	}
	if supervisor == 0 {
		t.Fatal("the node has no supervisor")
	}
	var done atomic.Bool
	var interrupter sync.WaitGroup
	defer interrupter.Wait()
	defer done.Store(true)
	interrupter.Go(func() {
		for !done.Load() {
			threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", supervisor))
			for _, thread := range threads {
				id, _ := strconv.Atoi(thread.Name())
				_ = unix.Tgkill(supervisor, id, unix.SIGURG) // It may have exited.
			}
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil)
		}
	})
	n1.Must("for size in {50..99}; do sbatch -Q -a 1-8 -J element -o /dev/null --mem=${size}M --wrap true; done")
	n1.Must(`until [[ -z $(squeue -h) || $(sinfo -h -o %T) == drain* ]]; do sleep 0.05; done`)
	n1.Prints("sinfo -h -R -o %E", "")
	n1.Becomes("sacct -DXnP -o State --name element | sort | uniq -c | xargs", "400 COMPLETED")
}

func TestAFullNodeIsBlamedForAKillWithinTheJobsLimit(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	const hog = " --wrap 'exec dd if=/dev/zero of=/dev/null bs=100M count=1'"
	n1.Must("srun true")
	limited := false
	for _, dir := range c.Cgroups() {
		if !strings.HasPrefix(filepath.Base(dir), "skerry."+c.Name) {
			continue
		}
		// Each version has one of the first two, and the third keeps the job from swapping.
		for _, setting := range []string{"memory.limit_in_bytes=45M", "memory.max=45M", "memory.swap.max=0"} {
			name, value, _ := strings.Cut(setting, "=")
			if _, err := os.Stat(dir + "/" + name); err == nil {
				n1.Must("echo " + value + " >'" + dir + "/" + name + "'")
				limited = true
			}
		}
	}
	if !limited {
		t.Fatal("the node has no memory cgroup")
	}

	id := n1.Submit("--mem=60M -o full.out" + hog)
	n1.Reaches(id, "OUT_OF_MEMORY")
	n1.Says("skerry why "+id, "on n1", "the node itself had none left")
	told := n1.Must("cat full.out; skerry why " + id + "; skerry show " + id)
	for _, blame := range []string{"exceeded its memory limit", "raise --mem", "Next time"} {
		if strings.Contains(told, blame) {
			t.Errorf("%q is in:\n%s", blame, told)
		}
	}

	id = n1.Submit("--mem=30M -o /dev/null" + hog)
	n1.Reaches(id, "OUT_OF_MEMORY")
	n1.Says("skerry show "+id, "raise --mem above 30M", "--mem=60M")
}
