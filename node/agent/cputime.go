package agent

import (
	"context"
	"time"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/protocol"
)

// meterCPUTime puts in the heartbeats the CPU time of the runs that share a limit on it with other nodes.
// Only the leader sees the sum, and it must hear often enough to stop such a run within a second.
func (a *Agent) meterCPUTime(ctx context.Context) {
	pause := protocol.HeartbeatEvery
	for wake.After(ctx, pause) {
		var runs []job.Run
		a.update(func(time.Duration) { runs = a.core.meteredRuns() })
		used := a.readCPUTime(ctx, runs)
		a.update(func(now time.Duration) {
			a.cpuTime = used
			if len(used) > 0 {
				a.core.sendHeartbeat(now)
			}
			pause = busyTick
			if a.idle {
				pause = protocol.HeartbeatEvery
			}
		})
	}
}

// readCPUTime asks the supervisor, and leaves out a run that has just ended.
func (a *Agent) readCPUTime(ctx context.Context, runs []job.Run) []protocol.CPUTime {
	var used []protocol.CPUTime
	for _, id := range runs {
		if live, err := a.config.Runner.Live(ctx, id); err == nil {
			used = append(used, protocol.CPUTime{Run: id, Used: live.Usage.CPU()})
		}
	}
	return used
}

// meteredRuns lists the live runs that have a limit on CPU time and span several nodes.
func (c *Core) meteredRuns() []job.Run {
	var runs []job.Run
	for _, r := range c.allRuns() {
		if r.alive() && r.job != nil && r.job.Request.CPUTime > 0 && len(r.job.Allocation) > 1 {
			runs = append(runs, r.id)
		}
	}
	return runs
}
