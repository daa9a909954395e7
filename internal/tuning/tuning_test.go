package tuning

import (
	"runtime"
	"testing"
)

func TestThreadsFollowTheLoadWithoutFlapping(t *testing.T) {
	threads := 1
	for _, sample := range []struct {
		cores float64
		heap  uint64
		want  int
	}{{0.01, 0, 1}, {0.5, 0, 1}, {0.9, 0, 8}, {0.5, 0, 8}, {0.1, 0, 1}, {0, 2 * largeHeap, 8}} {
		threads = threadsFor(load{cores: sample.cores, liveHeap: sample.heap}, threads, 8)
		if threads != sample.want {
			t.Fatalf("%d threads at %+v", threads, sample)
		}
	}
}

func TestAMappedFileIsNotReadOnTheOnlyThread(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	_ = ReadMapped(func() error {
		setThreads(1)
		if runtime.GOMAXPROCS(0) == 1 {
			t.Error("there is one thread during the read")
		}
		return nil
	})
	setThreads(1)
	if runtime.GOMAXPROCS(0) != 1 {
		t.Error("the threads stay after the read")
	}
}

func TestALargeHeapKeepsLittleGarbage(t *testing.T) {
	for megabytes, want := range map[uint64]int{8: 100, 14: 100, 28: 50, 140: 10, 2000: 5} {
		if got := gcPercentFor(load{cores: 1, liveHeap: megabytes << 20}); got != want {
			t.Errorf("a heap of %d MiB gets a GOGC of %d, not %d", megabytes, got, want)
		}
	}
}
