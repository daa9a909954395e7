package supervisor

// This file acts on the daemon's readings of the node's GPUs.

import (
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/launch/supervisor/meter"
)

// killWaitOverShare is the time between TERM and KILL for a job that is over its share of a GPU. It is short because
// the memory belongs to the job's neighbours.
const killWaitOverShare = 2 * time.Second

func (s *supervisor) observeGPUs(readings []contract.GPUReading) (owners contract.GPUOwners) {
	for _, r := range s.registry.ownRuns() {
		if r.isStarted() {
			r.observeGPUs(readings, &owners)
		}
	}
	return owners
}

// isStarted reports whether the run has been set up, and may still have processes.
func (r *run) isStarted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hasCgroup && !r.over
}

// observeGPUs meters the run, holds it to its share, and adds what is its own to owners. A job may have processes on a
// card that is not its own, where cgroups cannot keep it off. Those are left to count as outside any job.
func (r *run) observeGPUs(readings []contract.GPUReading, owners *contract.GPUOwners) {
	alloc := r.job.Allocation.On(r.node)
	offered := r.host.Hardware.GPUs
	for i, number := range alloc.GPUs {
		index := alloc.LocateGPU(i, offered)
		for _, reading := range readings {
			if index < 0 || reading.Card.Find(offered) != index {
				continue
			}
			use := r.meter.ObserveGPU(number, &reading)
			owners.PIDs = append(owners.PIDs, use.PIDs...)
			onCard := contract.RunOnGPU{Run: r.id, Load: use.Load, PeakMemory: use.PeakMemory, Idle: use.Idle}
			owners.Holds = append(owners.Holds, contract.GPUHold{Card: reading.Card, Use: onCard})
			if share := alloc.GPUShare(); share != nil {
				r.enforceGPUShare(job.Bytes(share.Amount), use)
			}
		}
	}
}

func (r *run) enforceGPUShare(share job.Bytes, use meter.CardUse) {
	if use.Memory <= share {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if isClosed(r.ending) {
		return
	}
	r.deadlines.killWait = killWaitOverShare
	r.enforceLocked(&job.Cause{
		Kind:    job.ByGPUMemory,
		Node:    r.node,
		Process: use.Largest,
		Limit:   share,
		Peak:    use.Memory,
	})
}

// warnOfIdleGPUsLocked writes a warning to the job's error output, once. The job's first node speaks for all.
func (r *run) warnOfIdleGPUsLocked(warning job.IdleWarning) {
	if warning == r.idleWarning {
		return
	}
	r.idleWarning = warning
	if warning == (job.IdleWarning{}) || r.job.Allocation[0].Node != r.node {
		return
	}
	line := "skerry: warning: " + warning.Sentence(r.job)
	if script := r.steps[job.BatchStep]; script != nil {
		script.notifyLocked(line)
		return
	}
	for _, s := range r.steps {
		s.notifyLocked(line)
	}
}
