package launch

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/topology"
)

// sampleEvery is also how long a job lives before it is first looked at.
const sampleEvery = time.Second

// runMeter has a lock of its own, taken before the run's, so that a slow reading delays no deadline.
type runMeter struct {
	sync.Mutex
	timer  *time.Timer
	memory memoryGauge
	ended  job.Usage // Of the steps that are over.
	steps  int
	series series
	spike  job.Bytes // The most since the last sample.
	done   bool
	// written is what all its steps have written to files.
	written job.Bytes
}

// stepMeter is guarded by its run's meter.
type stepMeter struct {
	usage    job.Usage
	memory   memoryGauge
	programs programs
	largest  cgroup.Process
	// The CPU time of tasks that have exited, which counts where no cgroup does.
	exitedUser, exitedSystem time.Duration
	exitedWritten            job.Bytes
	// mappedFiles is the most by which its largest process outweighed all that it held.
	mappedFiles job.Bytes
	kill        *job.Cause // For memory.
	warned      bool       // A reading has failed.
	done        bool
}

func (r *run) startMetering() {
	r.meter.Lock()
	defer r.meter.Unlock()
	r.meter.timer = time.AfterFunc(sampleEvery, func() {
		used := r.measure(true).Usage.CPU()
		if limit := r.job.Request.CPUTime; limit > 0 && used >= limit {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.enforce(&job.Cause{Kind: job.ByCPUTime, Node: r.node, Time: limit})
		}
	})
}

// measure looks at every step. A sample also goes into the series, and sets the timer for the next.
func (r *run) measure(sample bool) contract.LiveUsage {
	m := &r.meter
	m.Lock()
	defer m.Unlock()
	r.mu.Lock()
	steps := slices.Collect(maps.Values(r.steps))
	elapsed := r.watch.elapsed()
	suspended := r.suspended
	r.mu.Unlock()

	live := contract.LiveUsage{Usage: m.ended, Steps: map[job.StepID]job.Usage{}}
	steps = slices.DeleteFunc(steps, func(s *step) bool { return !isClosed(s.made) || s.meter.done })
	var held, virtual job.Bytes
	for _, s := range steps {
		s.read(true)
		u := s.meter.usage
		live.Steps[s.spec.ID], live.Usage = u, live.Usage.With(u)
		held = held + u.Memory
		virtual = virtual + u.PeakVirtual
	}
	if m.timer != nil && !m.done {
		r.readMemory(held)
		m.ended.PeakVirtual = max(m.ended.PeakVirtual, virtual)
		if !r.group.Can(cgroup.Memory) {
			r.killForMemory(steps, held)
		}
		if sample && !suspended {
			m.series.add(job.Sample{At: elapsed, Memory: m.spike, CPU: live.Usage.CPU()})
			m.spike = 0
		}
		if sample {
			m.timer.Reset(sampleEvery)
		}
	}
	live.Usage = r.withMemory(live.Usage)
	live.Samples = slices.Clone(m.series.points)
	return live
}

func (r *run) readMemory(held job.Bytes) {
	use := cgroup.MemoryUse{Held: held}
	if r.group.Can(cgroup.Memory) {
		var err error
		use, err = r.group.MemoryUse()
		if err != nil { // Its steps have their own readings, and the kernel's peak keeps until the next.
			return
		}
	}
	r.meter.spike = max(r.meter.spike, r.meter.memory.read(use, r.meter.written))
}

func (r *run) withMemory(u job.Usage) job.Usage {
	m := &r.meter
	return u.With(job.Usage{PeakMemory: m.memory.peak, KernelPeak: m.memory.kernelPeak, Memory: m.memory.now, PeakVirtual: m.ended.PeakVirtual})
}

func (r *run) finishMetering() (job.Usage, []job.Sample) {
	m := &r.meter
	m.Lock()
	defer m.Unlock()
	m.done = true
	if m.timer != nil {
		m.timer.Stop()
	}
	if m.steps > 1 { // A lone step's figures are the job's.
		r.readMemory(0)
	}
	m.memory.now = 0
	if len(m.series.points) > 0 {
		r.mu.Lock()
		m.series.add(job.Sample{At: r.watch.elapsed(), Memory: m.spike, CPU: m.ended.CPU()})
		r.mu.Unlock()
	}
	return r.withMemory(m.ended), m.series.points
}

// read brings a step's meter up to date. It needs the lock of the run's meter.
func (s *step) read(inspect bool) {
	m := &s.meter
	g := s.group
	user := m.exitedUser
	system := m.exitedSystem
	written := m.exitedWritten
	var use cgroup.MemoryUse
	if inspect {
		var virtual job.Bytes
		var processes []cgroup.Process
		m.largest = cgroup.Process{}
		for _, pid := range g.Processes() {
			p, alive := cgroup.Inspect(pid)
			if !alive || p.Unreadable {
				continue
			}
			if len(p.Name) == maxComm {
				executable, _ := os.Readlink("/proc/" + strconv.Itoa(pid) + "/exe") // Without it the short name stays.
				p.Name = fullName(p.Name, executable)
			}
			if !g.Can(cgroup.Memory) {
				use.Held += p.Share()
			} else {
				written += p.Written()
			}
			if p.Resident >= m.largest.Resident {
				m.largest = p
			}
			processes = append(processes, p)
			user = user + p.User
			system = system + p.System
			virtual = virtual + p.Virtual
		}
		m.programs.add(processes)
		m.usage.PeakVirtual = max(m.usage.PeakVirtual, virtual)
	}
	if g.Can(cgroup.CPUTime) {
		var err error
		user, system, err = g.CPU()
		s.warnUnread(err)
	}
	if user+system > m.usage.CPU() {
		m.usage.UserCPU = user
		m.usage.SystemCPU = system
	}
	if g.Can(cgroup.Memory) {
		var err error
		use, err = g.MemoryUse()
		if err != nil {
			s.warnUnread(err)
			return
		}
	}
	if inspect {
		m.mappedFiles = max(m.mappedFiles, m.largest.Resident-use.Held)
	}
	s.run.meter.written += max(0, written-m.memory.written)
	s.run.meter.spike = max(s.run.meter.spike, m.memory.read(use, written))
	m.usage.Memory, m.usage.PeakMemory, m.usage.KernelPeak = m.memory.now, m.memory.peak, m.memory.kernelPeak
	if m.kill == nil && use.Kills > 0 {
		s.noteMemoryKill(s.run.victims.Explain(g), use.Kills)
	}
}

// warnUnread tells once of a reading that failed, and accepts nil. The meter keeps its last figures meanwhile.
func (s *step) warnUnread(err error) {
	if err == nil || s.meter.warned {
		return
	}
	s.meter.warned = true
	s.run.log.Warn("a step's usage could not be read", "job", s.run.id.Job, "step", s.spec.ID, "error", err)
	line := fmt.Sprintf("skerry: %s could not read the usage of step %s, so a kill for memory may go unreported: %v",
		s.run.node, s.spec.ID, err)
	s.change(func() { s.notice(line) })
}

// firstGlance is how long a step's tasks run before its first glance. Any sooner, they are still loading their libraries.
const firstGlance = 10 * time.Millisecond

// glanceAfter reads the virtual memory of a young step, ever less often until the samples take over.
// No cgroup counts it and no exit reports it, so a short step would otherwise have none.
func (s *step) glanceAfter(wait time.Duration) {
	time.AfterFunc(wait, func() {
		s.run.meter.Lock()
		defer s.run.meter.Unlock()
		if s.meter.done {
			return
		}
		var virtual job.Bytes
		for _, pid := range s.group.Processes() {
			p, _ := cgroup.Inspect(pid) // One that has gone counts as nothing.
			virtual += p.Virtual
		}
		s.meter.usage.PeakVirtual = max(s.meter.usage.PeakVirtual, virtual)
		if next := 3 * wait; next < sampleEvery/2 {
			s.glanceAfter(next)
		}
	})
}

// countExit takes from a task's exit what no cgroup can tell.
func (s *step) countExit(usage *unix.Rusage, exit job.Exit) {
	m := &s.meter
	s.run.meter.Lock()
	defer s.run.meter.Unlock()
	m.exitedUser += time.Duration(usage.Utime.Nano())
	m.exitedSystem += time.Duration(usage.Stime.Nano())
	const block = 512
	m.exitedWritten += job.Bytes(usage.Oublock) * block
	// A kill for memory is told before the others fail of it. Counters outlast the task, but not the cgroup.
	if killed := exit.Status() == 128+int(unix.SIGKILL); killed || !s.group.Can(cgroup.CPUTime) {
		s.read(!s.group.Can(cgroup.CPUTime))
	}
	// A child's figure starts from this process's own, so only a higher one means anything.
	var own unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &own) != nil || usage.Maxrss <= own.Maxrss {
		return
	}
	largest := job.Bytes(usage.Maxrss)*topology.KiB - m.mappedFiles
	if s.group.HasPeak() {
		if use, err := s.group.MemoryUse(); err == nil {
			largest = largestProcess(usage, m.mappedFiles, use)
		}
	}
	m.memory.peak = max(m.memory.peak, largest)
}

func (s *step) finishMetering() (usage job.Usage, busiest string) {
	m := &s.run.meter
	m.Lock()
	defer m.Unlock()
	s.read(false)
	s.meter.done = true
	s.meter.usage.Memory = 0
	m.ended, m.steps = m.ended.With(s.meter.usage), m.steps+1
	return s.meter.usage, s.meter.programs.busiest()
}
