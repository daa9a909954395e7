package agent

import (
	"context"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/shmwatch"
	"skerry/topology"
)

// sharedMemoryTimeout is how long a scan of /dev/shm waits for the supervisor, for all runs together.
const sharedMemoryTimeout = time.Second

// shmNode is the agent as package shmwatch sees it.
type shmNode struct{ agent *Agent }

// Runs gives each run the shared memory that the kernel has charged to it. Where that is not known, as without a
// memory controller or under an older supervisor, it takes all that the run has booked.
func (n shmNode) Runs(ctx context.Context) []shmwatch.Run {
	var runs []shmwatch.Run
	n.agent.update(func(now time.Duration) { runs = n.agent.core.runsForShm(time.Now().Add(-now)) })
	ctx, cancel := context.WithTimeout(ctx, sharedMemoryTimeout)
	defer cancel()
	for i := range runs {
		if ctx.Err() != nil {
			break
		}
		if live, err := n.agent.config.Runner.Live(ctx, runs[i].ID); err == nil && live.SharedMemory != nil {
			runs[i].SharedMemory = *live.SharedMemory
		}
	}
	return runs
}

func (n shmNode) Changed() { n.agent.update(n.agent.core.sendHeartbeat) }

// runsForShm lists the live runs. The core's clock was zero at the time that it is given.
func (c *Core) runsForShm(clockZero time.Time) []shmwatch.Run {
	var runs []shmwatch.Run
	for _, r := range c.allRuns() {
		if r.alive() {
			began := clockZero.Add(r.beganAt)
			runs = append(runs, shmwatch.Run{ID: r.id, UID: r.uid, Began: began, SharedMemory: c.bookedMemory(r)})
		}
	}
	return runs
}

// bookedMemory is more than any node has for a run that has booked none, or of which the leader has not spoken yet.
func (c *Core) bookedMemory(r *run) job.Bytes {
	if r.job != nil {
		if alloc := r.job.Allocation.On(c.hello.Name); alloc != nil && alloc.Memory > 0 {
			return alloc.Memory
		}
	}
	return topology.PiB
}

// takeEvent gives the core an event. If a run has ended and left files behind, the report of its end has a heartbeat
// that says so, or the leader would book that memory again at once. It needs the lock.
func (a *Agent) takeEvent(now time.Duration, event contract.Event) {
	if event.Ended != nil && a.shm.RunEnded(event.Run) {
		a.core.sendHeartbeat(now)
	}
	a.core.Event(now, event)
}
