package meter

import (
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/topology"
)

// StepConfig is what a step's meter is made for.
type StepConfig struct {
	ID     job.StepID
	Group  *cgroup.Group
	Limits cgroup.Limits // These are what the step's own cgroup sets.
	GPUs   []int         // These are the step's cards, by the numbers that they have in its job's alloc.
	// OnMemoryKill is called at most once, when processes of the step have been killed for memory.
	OnMemoryKill func(cause *job.Cause, kills int)
	// OnReadError is called for the first reading that fails. The meter keeps its last figures meanwhile.
	OnReadError func(error)
}

// Step is the meter of one step. The lock of its Run guards it.
type Step struct {
	run    *Run
	config StepConfig

	usage    job.Usage
	memory   memoryGauge
	gpus     gpuGauge
	programs programs
	largest  cgroup.Process // It had the most resident memory at the last look.
	exited   counters       // They are the sum of the tasks that have exited.
	// mappedFiles is the most by which the largest process's resident size exceeded the memory of the whole step.
	mappedFiles job.Bytes
	// hugeAtStart is what cgroup.HugePagesFaulted gave as the step started. It is set only without a memory controller.
	hugeAtStart job.Bytes
	memoryKill  *job.Cause
	readFailed  bool
	finished    bool
}

// counters are figures of processes that only ever rise.
type counters struct {
	userCPU   time.Duration
	systemCPU time.Duration
	written   job.Bytes // It is what went into files.
}

// NewStep makes the meter of a step whose cgroup exists. It takes no lock, so a slow reading delays no launch.
func (r *Run) NewStep(config StepConfig) *Step {
	s := &Step{run: r, config: config}
	if !config.Group.Has(cgroup.Memory) {
		s.hugeAtStart = cgroup.HugePagesFaulted()
	}
	return s
}

// detail says whether a reading looks at each process in /proc, which is slow, or only at the cgroup.
type detail bool

const (
	cgroupOnly    detail = false
	withProcesses detail = true
)

// readLocked brings the step's usage up to date. The cgroup's figures replace those of the processes where it has any.
func (s *Step) readLocked(how detail) {
	group := s.config.Group
	total := s.exited
	var use cgroup.MemoryUse
	if how == withProcesses {
		use.Unreclaimable = s.addProcessesLocked(&total)
	}
	var err error
	if group.Has(cgroup.CPUTime) {
		total.userCPU, total.systemCPU, err = group.CPU()
		s.noteReadErrorLocked(err)
	}
	if total.userCPU+total.systemCPU > s.usage.CPU() {
		s.usage.UserCPU = total.userCPU
		s.usage.SystemCPU = total.systemCPU
	}
	if group.Has(cgroup.Memory) {
		use, err = group.MemoryUse()
		if err != nil {
			s.noteReadErrorLocked(err)
			return
		}
	}
	if how == withProcesses {
		s.mappedFiles = max(s.mappedFiles, s.largest.Resident-use.Unreclaimable)
	}
	s.noteMemoryLocked(use, total.written)
}

// addProcessesLocked looks at each living process and adds its counters to total.
// Without a memory controller, it returns the memory that they use.
func (s *Step) addProcessesLocked(total *counters) (memory job.Bytes) {
	group := s.config.Group
	var virtual job.Bytes
	var processes []cgroup.Process
	s.largest = cgroup.Process{}
	for _, pid := range group.Processes() {
		process, alive := cgroup.Inspect(pid)
		if !alive || process.Unreadable {
			continue
		}
		process.Name = fullName(pid, process.Name)
		if group.Has(cgroup.Memory) {
			total.written += process.Written() // It matters only for telling the kernel's peak from page cache.
		} else {
			memory += process.ProportionalMemory()
		}
		if process.Resident >= s.largest.Resident {
			s.largest = process
		}
		total.userCPU += process.User
		total.systemCPU += process.System
		virtual += process.Virtual
		processes = append(processes, process)
	}
	s.programs.add(processes)
	s.usage.PeakVirtual = max(s.usage.PeakVirtual, virtual)
	return memory
}

func (s *Step) noteMemoryLocked(use cgroup.MemoryUse, written job.Bytes) {
	r := s.run
	r.written += max(0, written-s.memory.written)
	r.recentPeak = max(r.recentPeak, s.memory.read(use, written))
	s.usage.Memory = s.memory.now
	s.usage.PeakMemory = s.memory.peak
	s.usage.KernelPeak = s.memory.kernelPeak
	if s.memoryKill == nil && use.OOMKills > 0 {
		s.noteMemoryKillLocked(r.config.Victims.Explain(s.config.Group), use.OOMKills)
	}
}

// noteReadErrorLocked accepts nil.
func (s *Step) noteReadErrorLocked(err error) {
	if err != nil && !s.readFailed {
		s.readFailed = true
		s.config.OnReadError(err)
	}
}

// firstVirtualReading is how long tasks run before their virtual memory is read. Any sooner, they are still loading
// their libraries.
const firstVirtualReading = 10 * time.Millisecond

// TasksStarted has the step's virtual memory read early, and ever less often until the samples take over.
// No cgroup counts it and no exit reports it, so a short step would otherwise have none.
func (s *Step) TasksStarted() { s.readVirtualAfter(firstVirtualReading) }

func (s *Step) readVirtualAfter(delay time.Duration) {
	time.AfterFunc(delay, func() {
		s.run.mu.Lock()
		defer s.run.mu.Unlock()
		if s.finished {
			return
		}
		var virtual job.Bytes
		for _, pid := range s.config.Group.Processes() {
			process, _ := cgroup.Inspect(pid) // One that has gone counts as nothing.
			virtual += process.Virtual
		}
		s.usage.PeakVirtual = max(s.usage.PeakVirtual, virtual)
		if next := 3 * delay; next < sampleInterval/2 {
			s.readVirtualAfter(next)
		}
	})
}

// TaskExited takes from a task's exit what no cgroup can tell.
func (s *Step) TaskExited(usage *unix.Rusage, exit job.Exit) {
	const blockSize = 512 // getrusage(2) counts output in blocks of this size.
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	s.exited.userCPU += time.Duration(usage.Utime.Nano())
	s.exited.systemCPU += time.Duration(usage.Stime.Nano())
	s.exited.written += job.Bytes(usage.Oublock) * blockSize
	if !s.config.Group.Has(cgroup.CPUTime) {
		s.readLocked(withProcesses)
	} else if exit.Status() == 128+int(unix.SIGKILL) {
		// If this was a kill for memory, the user is told before the other tasks fail of it.
		s.readLocked(cgroupOnly)
	}
	s.notePeakOfTaskLocked(usage)
}

// notePeakOfTaskLocked raises the step's peak to that of the task's largest process.
func (s *Step) notePeakOfTaskLocked(usage *unix.Rusage) {
	// A child's figure starts from this process's own, so only a higher one means anything.
	var own unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &own) != nil || usage.Maxrss <= own.Maxrss {
		return
	}
	// The resident size also counts mapped files, so those that were seen come off.
	peak := job.Bytes(usage.Maxrss)*topology.KiB - s.mappedFiles
	if !s.config.Group.Has(cgroup.Memory) {
		// The task's huge pages are among those of the whole machine, which is as close as that can be known here.
		peak = min(peak, faultedMemory(usage, cgroup.HugePagesFaulted()-s.hugeAtStart))
		s.memory.peak = max(s.memory.peak, peak)
		s.judgePeakLocked(peak)
		return
	}
	if s.config.Group.HasPeak() {
		if use, err := s.config.Group.MemoryUse(); err == nil {
			peak = min(peak, faultedMemory(usage, use.Huge), use.Peak)
		}
	}
	s.memory.peak = max(s.memory.peak, peak)
}

// Finish returns the step's totals, and the name of the program that used the most CPU time.
// Its processes must have ended, and its cgroup still exist.
func (s *Step) Finish() (usage job.Usage, busiest string) {
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	s.readLocked(cgroupOnly)
	s.finished = true
	s.usage.Memory = 0
	s.usage.GPU.Memory = 0
	r.endedUsage = r.endedUsage.With(s.usage)
	r.endedSteps++
	return s.usage, s.programs.busiest()
}
