package shmwatch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"skerry/job"
	"skerry/topology"
)

const mib = topology.MiB

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// testNode has a directory and runs that are what the test says.
type testNode struct {
	*Watcher
	t        *testing.T
	files    []file
	unlisted job.Bytes
	runs     []Run
	// duringScan, if set, is called between the listing of the files and the reading of the runs.
	duringScan func()
}

func newTestNode(t *testing.T) *testNode {
	n := &testNode{Watcher: New("/dev/shm"), t: t}
	n.list = func(string, int) []file { return n.files }
	n.used = func(string) job.Bytes {
		used := n.unlisted
		for _, f := range n.files {
			used += f.bytes
		}
		return used
	}
	n.SetOffered(1000 * mib)
	return n
}

func (n *testNode) Runs(context.Context) []Run {
	if n.duringScan != nil {
		n.duringScan()
	}
	return n.runs
}

func (n *testNode) Changed() {}

func (n *testNode) write(name string, uid uint32, bytes job.Bytes, minutesAfterNoon time.Duration) {
	changed := noon.Add(minutesAfterNoon * time.Minute)
	n.files = append(n.files, file{top: name, uid: uid, bytes: bytes, changed: changed})
}

func (n *testNode) start(id job.ID, uid uint32, shared job.Bytes) {
	n.runs = append(n.runs, Run{ID: job.Run{Job: id}, UID: uid, Began: noon, SharedMemory: shared})
}

func (n *testNode) expectAfterScan(want string) {
	n.t.Helper()
	n.measure(n.t.Context(), n)
	if got := fmt.Sprint(n.Held()); got != want {
		n.t.Errorf("got %s, want %s", got, want)
	}
}

func TestARunningJobsOwnFilesDoNotCount(t *testing.T) {
	n := newTestNode(t)
	n.start(1, 4001, 500*mib)
	n.write("own", 4001, 200*mib, 1)
	n.unlisted = 100 * mib // It has deleted a file that it still has open.
	n.expectAfterScan("{0 []}")

	n.write("older", 4001, 50*mib, -1)
	n.write("anothers", 4002, 70*mib, 1)
	n.expectAfterScan("{120M [{/dev/shm/anothers uid 4002 70M} {/dev/shm/older uid 4001 50M}]}")
}

func TestWhatAJobLeavesCountsBesideItsOwnersOtherJobs(t *testing.T) {
	n := newTestNode(t)
	n.start(1, 4001, 30*mib)
	n.write("left", 4001, 300*mib, 1)
	n.write("own", 4001, 30*mib, 2)
	n.expectAfterScan("{300M [{/dev/shm/left uid 4001 300M}]}")
}

func TestFilesCountFromTheEndOfTheirRunWithoutAScan(t *testing.T) {
	n := newTestNode(t)
	n.start(1, 4001, 100*mib)
	n.start(2, 4002, 400*mib)
	n.write("first", 4001, 100*mib, 1)
	n.write("second", 4002, 400*mib, 1)
	n.expectAfterScan("{0 []}")
	n.write("last-moment", 4001, 50*mib, 2)
	if !n.RunEnded(job.Run{Job: 1}) || n.Held().Bytes != 150*mib {
		t.Errorf("after the end it has %v", n.Held())
	}

	// A scan that began before an end must not give the files back to that run.
	n.runs = n.runs[1:]
	n.duringScan = func() { n.RunEnded(job.Run{Job: 2}) }
	n.measure(t.Context(), n)
	if n.Held().Bytes != 550*mib {
		t.Errorf("after the scan it has %v", n.Held())
	}
}

func TestSmallAmountsAndChangesAreNotReported(t *testing.T) {
	n := newTestNode(t)
	for _, c := range []struct{ used, want job.Bytes }{
		{9, 0}, {10, 10}, {9, 10}, {19, 10}, {4, 0}, {200, 200}, {191, 200}, {209, 200}, {210, 210},
	} {
		before := n.Held().Bytes
		n.unlisted = c.used * mib
		changed := n.measure(t.Context(), n)
		if got := n.Held().Bytes; got != c.want*mib || changed != (got != before) {
			t.Errorf("with %dM in use it reports %s, and changed is %t", c.used, got, changed)
		}
	}
}

func TestAScanNamesOnlyWhatEveryoneCanList(t *testing.T) {
	dir := t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(name string, kibibytes int, dirMode os.FileMode) {
		name = filepath.Join(dir, name)
		must(os.MkdirAll(filepath.Dir(name), 0o755))
		must(os.Chmod(filepath.Dir(name), dirMode))
		must(os.WriteFile(name, fmt.Appendf(nil, "%*s", kibibytes<<10, ""), 0o600))
	}
	write("plain", 512, 0o755)
	write("open/one", 384, 0o755)
	write("closed/secret", 256, 0o700)
	for i := range 100 {
		write(fmt.Sprint("many/", i), 4, 0o755)
	}
	must(os.Link(filepath.Join(dir, "plain"), filepath.Join(dir, "many", "link")))
	must(os.Symlink("/usr", filepath.Join(dir, "elsewhere")))
	must(os.WriteFile(filepath.Join(dir, "sparse"), nil, 0o600))
	must(os.Truncate(filepath.Join(dir, "sparse"), 1<<30))

	names := func(budget int) (list []string) {
		for _, h := range largestHolders(scan(dir, budget), 10) {
			list = append(list, h.name)
		}
		return list
	}
	if got := fmt.Sprint(names(maxScanned)); got != "[plain many open/one closed]" {
		t.Errorf("it names %s", got)
	}
	if got := fmt.Sprint(names(30)); got != "[plain open/one closed many]" || len(scan(dir, 30)) > 30 {
		t.Errorf("with a small budget it names %s", got)
	}
	must(os.Chmod(dir, 0o733))
	if got := names(maxScanned); len(got) != 1 || got[0] != "" {
		t.Errorf("in a directory that cannot be listed it names %q", got)
	}
}
