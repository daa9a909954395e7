package meter

import (
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/cgroup"
)

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

func TestGaugeSeesSpikesAndNotCache(t *testing.T) {
	var g memoryGauge
	equal(t, "a reading with much cache", g.read(cgroup.MemoryUse{Unreclaimable: 20, Cache: 300, Peak: 320}, 0), 20)
	equal(t, "one after a spike", g.read(cgroup.MemoryUse{Unreclaimable: 20, Cache: 300, Peak: 520}, 0), 220)
	equal(t, "one after the cache was dropped", g.read(cgroup.MemoryUse{Unreclaimable: 30, Peak: 520}, 0), 30)
	afterDeletion := cgroup.MemoryUse{Unreclaimable: 30, Peak: 930}
	equal(t, "one after a file was written and deleted", g.read(afterDeletion, 900), 30)
	equal(t, "the peak", g.peak, 220)
}

func TestSeriesIsBoundedEvenAndKeepsItsPeak(t *testing.T) {
	var s series
	const readings = 5000
	for i := range readings {
		sample := job.Sample{At: time.Duration(i + 1), Memory: 1}
		if i == 1234 {
			sample.Memory = 99
		}
		s.add(sample)
	}
	n := len(s.points)
	peak := job.Bytes(0)
	if n > job.MaxSamples || n <= job.MaxSamples/2 || s.points[n-1].At != readings {
		t.Fatalf("the series is %v", s.points)
	}
	for i, p := range s.points[:n-1] {
		equal(t, "a point's time", p.At, time.Duration(i+1)*s.points[0].At)
		peak = max(peak, p.Memory)
	}
	equal(t, "the peak", peak, 99)
}

func TestBusiestProgramSumsItsProcesses(t *testing.T) {
	var p programs
	p.add([]cgroup.Process{
		{PID: 1, Name: "mpirun", OwnCPU: 50},
		{PID: 2, Name: "setup", OwnCPU: 9},
		{PID: 3, Name: "ring", OwnCPU: 4},
	})
	p.add([]cgroup.Process{{PID: 2, Name: "setup", OwnCPU: 9}, {PID: 3, Name: "ring", OwnCPU: 6}})
	equal(t, "the busiest so far", p.busiest(), "setup")
	p.add([]cgroup.Process{{PID: 3, Started: 7, Name: "ring", OwnCPU: 4}})
	equal(t, "the busiest once a pid is reused", p.busiest(), "ring")
}
