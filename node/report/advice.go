package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// Advice is what to ask for next time. Only a run that completed shows what
// the job needs; one that hit a limit shows only that it needs more.
type Advice struct {
	Memory  job.Bytes `json:"memory,omitzero"` // The value of the memory option in Options.
	Time    float64   `json:"time_seconds,omitzero"`
	Options string    `json:"options"` // As sbatch takes them.
}

const (
	// A completed run's figures get a quarter on top, and a limit that was hit is doubled.
	headroom    = 1.25
	afterLimit  = 2
	leastMemory = 50 * topology.MiB
)

// Advise covers the latest runs of one job or of an array's elements, and all the runs before those.
// It is nil when they show nothing, and when some are missing, since those may have needed the most.
func Advise(latest, earlier []*job.Job) *Advice {
	requeues := 0
	for _, j := range latest {
		if !j.Array.Shared() {
			requeues += j.Attempt
		}
	}
	if len(earlier) < requeues {
		return nil
	}
	var memory, mostMemory job.Bytes
	var length, longest time.Duration
	flag := ""
	for _, j := range slices.Concat(latest, earlier) {
		if option, needed := memoryNeeded(j, j.State == job.Completed && !hasStarvedStep(j)); needed > memory {
			flag = option
			memory = needed
		}
		length = max(length, timeNeeded(j))
		if !j.Ended.IsZero() {
			_, used := memoryNeeded(j, true)
			mostMemory = max(mostMemory, used)
			longest = max(longest, time.Duration(float64(j.Elapsed(j.Ended))*headroom))
		}
	}
	// A run that was cut short does not show what is enough, but it does show what is too little.
	if memory > 0 {
		memory = max(memory, mostMemory)
	}
	if length > 0 {
		length = max(length, longest)
	}
	var a Advice
	var options []string
	if memory > 0 {
		a.Memory = roundMemory(memory)
		size := fmt.Sprintf("%dM", a.Memory.MiB())
		if a.Memory%topology.GiB == 0 {
			size = fmt.Sprintf("%dG", a.Memory/topology.GiB)
		}
		options = append(options, flag+"="+size)
	}
	if length > 0 {
		length = roundTime(length)
		a.Time = length.Seconds()
		options = append(options, "--time="+job.FormatDuration(length))
	}
	a.Options = strings.Join(options, " ")
	if a.Options == "" {
		return nil
	}
	return &a
}

// memoryNeeded answers in the option that the job used, since sbatch takes only one of them.
// It counts the limits that were hit and, withPeaks, what was used.
func memoryNeeded(j *job.Job, withPeaks bool) (flag string, most job.Bytes) {
	flag = "--mem"
	shape := &j.Request.Shape
	consider := func(share *job.NodeAlloc, needed job.Bytes) {
		units := 1
		if asked := cmp.Or(share.Asked, share); shape.MemPerCPU > 0 {
			flag = "--mem-per-cpu"
			units = len(asked.CPUs) - len(asked.Idle)
		} else if shape.MemPerGPU > 0 {
			flag = "--mem-per-gpu"
			units = len(asked.GPUs)
		}
		most = max(most, needed/job.Bytes(max(1, units)))
	}
	for _, s := range j.Steps {
		if s.Cause.WantsMoreMemory(j) && j.State.Ended() && j.Allocation.On(s.Cause.Node) != nil {
			consider(j.Allocation.On(s.Cause.Node), afterLimit*s.Cause.Limit)
		}
	}
	if withPeaks {
		for i, share := range j.Allocation {
			consider(&j.Allocation[i], job.Bytes(float64(share.Usage.PeakMemory)*headroom))
		}
	}
	return flag, most
}

func hasStarvedStep(j *job.Job) bool {
	return slices.ContainsFunc(j.Steps, func(s *job.Step) bool { return s.State == job.OutOfMemory })
}

func timeNeeded(j *job.Job) time.Duration {
	switch {
	case j.State == job.Completed && !hasStarvedStep(j):
		return max(time.Second, time.Duration(float64(j.Elapsed(j.Ended))*headroom))
	case j.State == job.Timeout && j.Cause != nil && j.Cause.Kind == job.ByTimeLimit && !j.CutByDeadline():
		return afterLimit * j.TimeLimit
	}
	return 0
}

func roundMemory(b job.Bytes) job.Bytes {
	switch {
	case b > 4*topology.GiB:
		return roundUp(b, topology.GiB)
	case b > 500*topology.MiB && b%topology.GiB != 0:
		return roundUp(b, 100*topology.MiB)
	case b > 500*topology.MiB:
		return b
	}
	return max(leastMemory, roundUp(b, 10*topology.MiB))
}

func roundTime(d time.Duration) time.Duration {
	if d > time.Hour {
		return roundUp(d, 15*time.Minute)
	}
	return roundUp(d, time.Minute)
}

func roundUp[N ~int64](n, unit N) N { return (n + unit - 1) / unit * unit }
