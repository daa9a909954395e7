package meter

import (
	"slices"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/supervisor/grant"
)

// sampleInterval is also how long a run lives before its first sample.
const sampleInterval = time.Second

// RunConfig is what a run's meter is made for.
type RunConfig struct {
	Node    string
	Group   *cgroup.Group
	Victims *cgroup.OOMLog
	// Status is called for every reading.
	Status func() RunStatus
	// OnSample is called after each sample with the CPU time so far.
	OnSample func(cpu time.Duration)
}

// RunStatus is what a meter has to know of its run at the time of a reading.
type RunStatus struct {
	Steps     []*Step // These are the meters of the steps that have a cgroup.
	Elapsed   time.Duration
	Suspended bool
}

// Run is the meter of one run.
type Run struct {
	config RunConfig

	mu       sync.Mutex   // It guards the fields below, and those of each Step.
	grant    *grant.Grant // Start sets it.
	timer    *time.Timer  // It takes the next sample, and is nil before Start.
	finished bool

	endedUsage job.Usage // It is the sum of the steps that have ended. Its PeakVirtual covers the others too.
	endedSteps int
	memory     memoryGauge
	shared     *job.Bytes // It is the cgroup's shared memory at the last reading, or nil if there has been none.
	gpus       gpuGauge
	written    job.Bytes // It is what all steps have written to files.
	series     series
	recentPeak job.Bytes // It is the most memory that was in use since the last sample.
}

// NewRun makes a meter that reads nothing until Start.
func NewRun(config RunConfig) *Run { return &Run{config: config} }

// Start begins the samples. The run's cgroup must exist.
func (r *Run) Start(g *grant.Grant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.grant = g
	r.timer = time.AfterFunc(sampleInterval, func() { r.config.OnSample(r.sample()) })
}

// Live measures the run now.
func (r *Run) Live() contract.LiveUsage {
	r.mu.Lock()
	defer r.mu.Unlock()
	live := r.measureLocked(r.config.Status().Steps)
	live.Samples = slices.Clone(r.series.points)
	live.SharedMemory = r.shared
	return live
}

// sample adds a point to the series, sets the timer for the next, and returns the CPU time so far.
func (r *Run) sample() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := r.config.Status()
	cpu := r.measureLocked(status.Steps).Usage.CPU()
	if r.finished {
		return cpu
	}
	if !status.Suspended {
		r.series.add(job.Sample{At: status.Elapsed, Memory: r.recentPeak, CPU: cpu})
		r.recentPeak = 0
	}
	r.timer.Reset(sampleInterval)
	return cpu
}

// measureLocked reads every step that has not finished, and then the run's own cgroup.
func (r *Run) measureLocked(steps []*Step) contract.LiveUsage {
	steps = slices.DeleteFunc(steps, func(s *Step) bool { return s.finished })
	live := contract.LiveUsage{Usage: r.endedUsage, Steps: map[job.StepID]job.Usage{}}
	var memory, virtual job.Bytes
	for _, s := range steps {
		s.readLocked(withProcesses)
		live.Steps[s.config.ID] = s.usage
		live.Usage = live.Usage.With(s.usage)
		memory += s.usage.Memory
		virtual += s.usage.PeakVirtual
	}
	if r.timer != nil && !r.finished {
		r.readMemoryLocked(memory)
		r.endedUsage.PeakVirtual = max(r.endedUsage.PeakVirtual, virtual)
		if !r.config.Group.Has(cgroup.Memory) {
			r.enforceMemoryLocked(steps, memory)
		}
	}
	live.Usage = r.withOwnFiguresLocked(live.Usage)
	return live
}

// readMemoryLocked reads the run's memory from its cgroup. Without a memory controller, it takes the sum of its steps.
func (r *Run) readMemoryLocked(sumOfSteps job.Bytes) {
	use := cgroup.MemoryUse{Unreclaimable: sumOfSteps}
	if r.config.Group.Has(cgroup.Memory) {
		var err error
		use, err = r.config.Group.MemoryUse()
		if err != nil { // Its steps have their own readings, and the kernel's peak keeps until the next.
			return
		}
		r.shared = new(use.Shared)
	}
	r.recentPeak = max(r.recentPeak, r.memory.read(use, r.written))
}

// withOwnFiguresLocked adds the run's own figures of memory to the sum of its steps. Its figures of GPUs replace
// theirs, since steps overlap on a card.
func (r *Run) withOwnFiguresLocked(usage job.Usage) job.Usage {
	usage.GPU = r.gpus.usage
	return usage.With(job.Usage{
		Memory:      r.memory.now,
		PeakMemory:  r.memory.peak,
		KernelPeak:  r.memory.kernelPeak,
		PeakVirtual: r.endedUsage.PeakVirtual,
	})
}

// Finish ends the samples and returns the run's totals. Its steps must have finished, and its cgroup still exist.
func (r *Run) Finish() (job.Usage, []job.Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
	if r.timer != nil {
		r.timer.Stop()
	}
	if r.endedSteps > 1 { // A lone step's figures are the run's.
		r.readMemoryLocked(0)
	}
	r.memory.now = 0
	r.gpus.usage.Memory = 0
	if len(r.series.points) > 0 {
		r.series.add(job.Sample{At: r.config.Status().Elapsed, Memory: r.recentPeak, CPU: r.endedUsage.CPU()})
	}
	return r.withOwnFiguresLocked(r.endedUsage), r.series.points
}
