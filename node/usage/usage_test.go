package usage

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"skerry/internal/testfields"
	"skerry/job"
	"skerry/topology"
)

func at(hour int) time.Time { return time.Date(2026, 3, 10, hour, 0, 0, 0, time.UTC) }

// run holds 4 CPUs, a GPU and 8 GiB, and uses half of the CPUs and a quarter of the memory.
func run(user string, from, to int) *job.Job {
	return &job.Job{
		User:    job.User{Name: user},
		State:   job.Completed,
		Started: at(from),
		Ended:   at(to),
		Allocation: job.Allocation{{
			Node: "n1", CPUs: []int{0, 1, 2, 3}, GPUs: []int{0}, Memory: 8 * topology.GiB,
			Usage: job.Usage{UserCPU: 2 * at(to).Sub(at(from)), PeakMemory: 2 * topology.GiB},
		}},
	}
}

func TestSumClipsRunsToThePeriod(t *testing.T) {
	live := run("bob", 11, 11)
	live.State = job.Running
	live.Ended = time.Time{}
	live.Allocation[0].Usage = job.Usage{}
	runs := []*job.Job{live, run("ada", 8, 12), run("ada", 1, 2), run("eve", 14, 15), {State: job.Pending}}
	for i, j := range runs {
		j.ID = job.ID(i + 1)
	}
	runs = append(runs, runs[1]) // History repeats a row that was corrected while it was being read.
	sums := NewAccumulator(Period{at(10), at(14)}, []Dimension{User}, time.UTC)
	sums.Add(runs, at(12))
	got, all := sums.Sums()
	want := []Line{
		{Key{User: "ada"}, Total{
			Runs: 1, NodeHours: 2, CPUHours: 8, GPUHours: 2, GiBHours: 16,
			EndedCPUHours: 8, EndedGiBHours: 16, UsedCPUHours: 4, PeakGiBHours: 4,
		}},
		{Key{User: "bob"}, Total{Runs: 1, NodeHours: 1, CPUHours: 4, GPUHours: 1, GiBHours: 8}},
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
	// A run that has yet to report does not drag the efficiency down.
	if all.CPUEfficiency() != 0.5 || all.MemoryEfficiency() != 0.25 {
		t.Errorf("efficiencies %v and %v", all.CPUEfficiency(), all.MemoryEfficiency())
	}
}

func TestAdjoiningPeriodsAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hours := rapid.SliceOfN(rapid.IntRange(0, 23), 3, 3).Draw(t, "hours")
		j := run("ada", min(hours[0], hours[1]), max(hours[0], hours[1]))
		cut := at(hours[2])
		j.SuspendedFor = j.Ended.Sub(j.Started) / 4
		parts := Clip(j, Period{End: cut}, at(24)).Plus(Clip(j, Period{cut, at(24)}, at(24)))
		if want := 4 * j.Elapsed(at(24)).Hours(); math.Abs(parts.CPUHours-want) > 1e-9 {
			t.Fatalf("the parts have %v CPU-hours, and the whole %v", parts.CPUHours, want)
		}
	})
}

func TestEfficiencyCountsStepsUntilANodeReleases(t *testing.T) {
	j := run("ada", 0, 1)
	j.Allocation = append(j.Allocation, job.NodeAlloc{Node: "n2", CPUs: []int{0, 1, 2, 3}, Memory: 8 * topology.GiB})
	result := &job.StepResult{Usage: job.Usage{SystemCPU: 2 * time.Hour, PeakMemory: 6 * topology.GiB}}
	step := &job.Step{Allocs: []job.StepAlloc{{Node: "n1", Result: result}, {Node: "n2", Result: result}}}
	j.Steps = []*job.Step{step, step}
	if e := EfficiencyOf(j, at(5)); e.CPU() != 0.75 || e.Memory() != 0.5 || Of(j).PeakMemory != 6*topology.GiB {
		t.Errorf("got %+v", e)
	}
}

func TestAWideAndLongRunDoesNotOverflow(t *testing.T) {
	const nodes = 3000
	const hours = 14 * 24
	j := run("ada", 0, hours)
	j.Allocation = slices.Repeat(j.Allocation, nodes)
	total := Clip(j, Period{End: at(hours + 1)}, at(hours))
	if cpu := EfficiencyOf(j, at(hours)).CPU(); cpu != 0.5 || total.UsedCPUHours != 2*nodes*hours {
		t.Errorf("the efficiency is %v, with %v CPU-hours used", cpu, total.UsedCPUHours)
	}
}

func TestPlusAddsEveryField(t *testing.T) {
	testfields.Rule[Total]{
		Holds:  func(zero, changed *Total) bool { return zero.Plus(*changed) == *changed },
		Decide: "add it in Total.Plus",
	}.Check(t)
}
