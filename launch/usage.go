package launch

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/topology"
)

// memoryGauge estimates a peak without page cache, which the kernel's own peak includes.
type memoryGauge struct {
	now, peak, kernelPeak, cache, written job.Bytes
}

// read takes a reading and returns the most that was held since the last. A rise
// of the kernel's peak betrays a spike between readings, less what may have been
// cache. Written is all that has gone into files so far, which may be deleted again.
func (m *memoryGauge) read(use cgroup.MemoryUse, written job.Bytes) job.Bytes {
	most := use.Held
	if use.Peak > m.kernelPeak {
		most = max(most, use.Peak-max(m.cache+max(0, written-m.written), use.Cache))
	}
	*m = memoryGauge{
		now: use.Held, peak: max(m.peak, most), kernelPeak: max(m.kernelPeak, use.Peak),
		cache: use.Cache, written: max(m.written, written),
	}
	return most
}

// largestProcess estimates the most that any one process of a task held, from the task's exit.
// It finds the spike that page cache hides from the gauge. The resident size also counts mapped files,
// so those that were seen come off. The count of faults bounds the rest: files map many pages to a fault.
func largestProcess(exit *unix.Rusage, mappedFiles job.Bytes, use cgroup.MemoryUse) job.Bytes {
	faulted := job.Bytes(exit.Minflt)*job.Bytes(os.Getpagesize()) + use.Huge
	return min(job.Bytes(exit.Maxrss)*topology.KiB-mappedFiles, faulted, use.Peak)
}

// series keeps at most job.MaxSamples points of any length of time, by halving their rate as it fills.
type series struct {
	points []job.Sample
	stride int // Readings to a point, less one.
	taken  int // Readings in the last point.
}

func (s *series) add(p job.Sample) {
	if n := len(s.points); n > 0 && s.taken <= s.stride {
		p.Memory = max(p.Memory, s.points[n-1].Memory)
		s.points[n-1] = p
		s.taken++
		return
	}
	if len(s.points) == job.MaxSamples {
		for i := range job.MaxSamples / 2 {
			first := s.points[2*i]
			second := s.points[2*i+1]
			second.Memory = max(first.Memory, second.Memory)
			s.points[i] = second
		}
		s.points, s.stride = s.points[:job.MaxSamples/2], 2*s.stride+1
	}
	s.points = append(s.points, p)
	s.taken = 1
}

// maxPrograms bounds the names that a step's CPU time is sorted into. Later ones are left out.
const maxPrograms = 1024

// programs sums CPU time by program, from one look at a step's processes to the next.
type programs struct {
	last  map[int]cgroup.Process
	times map[string]time.Duration
}

func (p *programs) add(processes []cgroup.Process) {
	if p.times == nil {
		p.times = map[string]time.Duration{}
	}
	now := make(map[int]cgroup.Process, len(processes))
	for _, process := range processes {
		now[process.PID] = process
		used := process.Own
		if before := p.last[process.PID]; before.Started == process.Started {
			used -= before.Own
		}
		if _, known := p.times[process.Name]; !scaffolding(process.Name) && (known || len(p.times) < maxPrograms) {
			p.times[process.Name] += used
		}
	}
	p.last = now
}

func (p *programs) busiest() (busiest string) {
	for _, name := range slices.Sorted(maps.Keys(p.times)) {
		if busiest == "" || p.times[name] > p.times[busiest] {
			busiest = name
		}
	}
	return busiest
}

// scaffolding reports whether a program only starts others.
func scaffolding(name string) bool {
	switch name {
	case "sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "srun", "skerry", "prterun", "prted", "orterun", "orted",
		SupervisorName, SupervisorName[:maxComm]: // A task on its way to its program.
		return true
	}
	return strings.HasPrefix(name, "mpirun") || strings.HasPrefix(name, "mpiexec") || strings.HasPrefix(name, "hydra_")
}

// maxComm is where the kernel cuts a process's name.
const maxComm = 15

// fullName restores a name that the kernel cut, from the path of the process's executable.
func fullName(name, executable string) string {
	if base := filepath.Base(executable); strings.HasPrefix(base, name) {
		return base
	}
	return name
}
