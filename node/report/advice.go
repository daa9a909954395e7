package report

// This file works out the line "Next time" of `skerry show`: the memory and the time limit to ask for.
//
// Only a run that completed shows how much is enough. A run that hit a limit shows that the limit is too low. Any
// other run, such as a cancelled one, is no ground for advice, but advice is never less than what such a run used.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// Advice says what to ask for the next time that a job is submitted.
type Advice struct {
	// Memory is the value of the memory option in Options, which may be for a node, a CPU or a GPU.
	Memory job.Bytes `json:"memory,omitzero"`
	Time   float64   `json:"time_seconds,omitzero"`
	// GPUMemory is the value of --gpu-mem in Options.
	GPUMemory job.Bytes `json:"gpu_memory,omitzero"`
	// Options gives the advice as sbatch takes it.
	Options string `json:"options"`
	// GPU is advice that takes an option away, and so cannot be in Options.
	GPU string `json:"gpu,omitzero"`
}

const (
	// headroomFactor puts a quarter on top of what a run used, since the next will differ a little.
	headroomFactor = 1.25
	// exceededFactor doubles a limit that was hit, since nothing shows by how much it fell short.
	exceededFactor = 2
	// minAdvisedMemory leaves room for the shell and the launcher of the smallest job.
	minAdvisedMemory = 50 * topology.MiB
)

// Advise takes the latest runs of one job or of an array's elements, and all the runs before those. It returns nil if
// they show nothing, and also if some earlier runs are missing, since those may have needed the most.
func Advise(latest, earlier []*job.Job) *Advice {
	var a advisor
	for _, j := range latest {
		a.addLatest(j)
	}
	for _, j := range earlier {
		a.addEarlier(j)
	}
	return a.advice()
}

// advisor is what advice needs of any number of runs.
type advisor struct {
	// missingRuns counts the earlier runs that the latest ones have had, less those that were added.
	missingRuns int
	// neededMemory is a value of memoryOption. Each needed value is zero while no run is ground for advice.
	memoryOption string
	neededMemory job.Bytes
	neededTime   time.Duration
	// usedMemory and usedTime are the most that a run which has ended used, with headroom.
	usedMemory job.Bytes
	usedTime   time.Duration
	gpus       gpuAdvisor
}

func (a *advisor) addLatest(j *job.Job) {
	if !j.Array.Shared() { // The waiting elements of an array have never run.
		a.missingRuns += j.Attempt
	}
	a.addMemory(j)
	a.addTime(j)
	a.gpus.add(j)
}

func (a *advisor) addEarlier(j *job.Job) {
	a.missingRuns--
	a.addMemory(j)
	a.addTime(j)
	a.gpus.add(j)
}

func (a *advisor) advice() *Advice {
	if a.missingRuns > 0 {
		return nil
	}
	var advice Advice
	var options []string
	if a.neededMemory > 0 {
		advice.Memory = roundUpMemory(max(a.neededMemory, a.usedMemory))
		options = append(options, a.memoryOption+"="+formatMemoryOption(advice.Memory))
	}
	if a.neededTime > 0 {
		timeLimit := roundUpTime(max(a.neededTime, a.usedTime))
		advice.Time = timeLimit.Seconds()
		options = append(options, "--time="+job.FormatDuration(timeLimit))
	}
	advice.GPUMemory, advice.GPU = a.gpus.advice()
	if advice.GPUMemory > 0 {
		options = append(options, "--gpu-mem="+formatMemoryOption(advice.GPUMemory))
	}
	if len(options) == 0 && advice.GPU == "" {
		return nil
	}
	advice.Options = strings.Join(options, " ")
	return &advice
}

// ranToCompletion reports whether a run did all its work. A script may succeed though one of its steps was killed.
func ranToCompletion(j *job.Job) bool {
	ranOutOfMemory := func(s *job.Step) bool { return s.State == job.OutOfMemory }
	return j.State == job.Completed && !slices.ContainsFunc(j.Steps, ranOutOfMemory)
}

func (a *advisor) addMemory(j *job.Job) {
	used := peakWithHeadroom(j)
	if !j.Ended.IsZero() {
		a.usedMemory = max(a.usedMemory, used)
	}
	needed := raisedMemoryLimit(j)
	if ranToCompletion(j) {
		needed = max(needed, used)
	}
	if needed > a.neededMemory {
		a.neededMemory = needed
		a.memoryOption = memoryOption(j)
	}
}

// memoryOption names the option with which a job asked for memory. Advice keeps to it, as sbatch takes only one.
func memoryOption(j *job.Job) string {
	switch {
	case j.Request.Shape().MemPerCPU > 0:
		return "--mem-per-cpu"
	case j.Request.Shape().MemPerGPU > 0:
		return "--mem-per-gpu"
	}
	return "--mem"
}

// asOptionValue turns the memory of a whole alloc into a value of the job's memoryOption.
func asOptionValue(j *job.Job, alloc *job.NodeAlloc, memory job.Bytes) job.Bytes {
	// The option counts the CPUs or GPUs that the job asked for, and not those that --exclusive added.
	asked := cmp.Or(alloc.Asked, alloc)
	units := 1
	switch {
	case j.Request.Shape().MemPerCPU > 0:
		units = len(asked.CPUs) - len(asked.Idle)
	case j.Request.Shape().MemPerGPU > 0:
		units = len(asked.GPUs)
	}
	return memory / job.Bytes(max(1, units))
}

// peakWithHeadroom returns the value of the memory option that covers a run's peak on each of its nodes.
func peakWithHeadroom(j *job.Job) job.Bytes {
	var most job.Bytes
	for i := range j.Allocation {
		alloc := &j.Allocation[i]
		peak := job.Bytes(float64(alloc.Usage.PeakMemory) * headroomFactor)
		most = max(most, asOptionValue(j, alloc, peak))
	}
	return most
}

// raisedMemoryLimit returns the value of the memory option to try after a run that hit its limit, or else zero.
func raisedMemoryLimit(j *job.Job) job.Bytes {
	if !j.State.Ended() {
		return 0
	}
	var most job.Bytes
	for _, s := range j.Steps {
		if !s.Cause.WantsMoreMemory(j) {
			continue
		}
		if alloc := j.Allocation.On(s.Cause.Node); alloc != nil {
			most = max(most, asOptionValue(j, alloc, exceededFactor*s.Cause.Limit))
		}
	}
	return most
}

func (a *advisor) addTime(j *job.Job) {
	used := time.Duration(float64(j.Elapsed(j.Ended)) * headroomFactor)
	if !j.Ended.IsZero() {
		a.usedTime = max(a.usedTime, used)
	}
	switch {
	case ranToCompletion(j):
		a.neededTime = max(a.neededTime, used, time.Second) // Even a run that took no time is ground for advice.
	case hitOwnTimeLimit(j):
		a.neededTime = max(a.neededTime, exceededFactor*j.TimeLimit)
	}
}

// hitOwnTimeLimit reports whether a longer --time would have let a run go on, which is not so at its deadline
// or at a reservation.
func hitOwnTimeLimit(j *job.Job) bool {
	wasCut := j.CutByDeadline() || j.CutBy != ""
	return j.State == job.Timeout && j.Cause != nil && j.Cause.Kind == job.ByTimeLimit && !wasCut
}

// roundUpMemory rounds to a figure that a person would write, which is coarser for a larger size.
func roundUpMemory(size job.Bytes) job.Bytes {
	switch {
	case size <= 500*topology.MiB:
		return max(minAdvisedMemory, roundUp(size, 10*topology.MiB))
	case size > 4*topology.GiB || size%topology.GiB == 0:
		return roundUp(size, topology.GiB)
	}
	return roundUp(size, 100*topology.MiB)
}

func roundUpTime(duration time.Duration) time.Duration {
	if duration > time.Hour {
		return roundUp(duration, 15*time.Minute)
	}
	return roundUp(duration, time.Minute)
}

func roundUp[N ~int64](value, unit N) N {
	return (value + unit - 1) / unit * unit
}

// formatMemoryOption writes a size without a fraction, which sbatch would not take.
func formatMemoryOption(size job.Bytes) string {
	if size%topology.GiB == 0 {
		return fmt.Sprintf("%dG", size/topology.GiB)
	}
	return fmt.Sprintf("%dM", size.MiB())
}
