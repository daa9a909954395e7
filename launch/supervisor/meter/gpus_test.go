package meter

import (
	"testing"
	"time"

	"skerry/job"
	"skerry/launch/contract"
)

func TestACardsLoadCountsOnlyWhileTheJobMayBeOnIt(t *testing.T) {
	own := contract.GPUProcess{PID: 1, Name: "train", Memory: 100}
	neighbour := contract.GPUProcess{PID: 2, Memory: 900}
	reading := func(load *int, processes ...contract.GPUProcess) contract.GPUReading {
		return contract.GPUReading{Load: load, Processes: processes}
	}
	var gauge gpuGauge
	for i, step := range []struct {
		reading            contract.GPUReading
		wantBusy, wantIdle time.Duration
	}{
		{reading(new(100)), 0, 10},
		{reading(new(100), neighbour), 0, 20},
		{reading(new(0), own), 0, 0}, // Taking memory is a use.
		{reading(new(0), own), 0, 10},
		{reading(new(50), own, neighbour), 5, 0},
		{reading(nil, own), 5, 0},
		{reading(new(0)), 5, 0},
		{contract.GPUReading{Load: new(100), Opaque: true}, 15, 0},
	} {
		use := gauge.add(0, &step.reading, []int{1}, 10*time.Second)
		if gauge.usage.Busy != step.wantBusy*time.Second || use.Idle != step.wantIdle*time.Second {
			t.Errorf("after reading %d, it was busy for %v and is idle for %v", i, gauge.usage.Busy, use.Idle)
		}
	}
	want := job.GPUUsage{Watched: 70 * time.Second, Busy: 15 * time.Second, PeakMemory: 100}
	if gauge.usage != want {
		t.Errorf("got %+v, want %+v", gauge.usage, want)
	}
}

func TestAGapInTheReadingsIsNotIdleTime(t *testing.T) {
	var gauge gpuGauge
	first := gauge.sinceLastReading(0, 2*time.Second)
	afterGap := gauge.sinceLastReading(0, time.Hour)
	whileSuspended := gauge.sinceLastReading(0, time.Hour)
	if first != 2*time.Second || afterGap != maxGPUReadingGap || whileSuspended != 0 {
		t.Errorf("got %v, %v and %v", first, afterGap, whileSuspended)
	}
}
