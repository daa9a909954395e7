package agent

import (
	"slices"
	"time"

	"skerry/job"
	"skerry/node/state"
)

// watch is a user's process on this node whose end the leader wants to hear of: an srun, a salloc or an mpirun.
type watch struct {
	process job.Process
	stop    func()
	exit    *state.ProcessExit // This is nil while the process lives.

	// reportedAt is when the exit last went out, and reportDue asks for that again.
	reportedAt time.Duration
	reportDue  bool
}

// setWatches makes the job's watches those of the wanted processes.
func (c *Core) setWatches(id job.ID, wanted []job.Process) {
	var watches []*watch
	for _, w := range c.watches[id] {
		if slices.Contains(wanted, w.process) {
			watches = append(watches, w)
		} else {
			w.stop()
		}
	}
	for _, process := range wanted {
		watched := slices.ContainsFunc(watches, func(w *watch) bool { return w.process == process })
		if !watched {
			watches = append(watches, &watch{process: process, stop: c.driver.Watch(id, process)})
		}
	}
	if len(watches) == 0 {
		delete(c.watches, id)
		return
	}
	c.watches[id] = watches
}

// ProcessExited takes in the end of a watched process.
func (c *Core) ProcessExited(exit state.ProcessExit) {
	for _, w := range c.watches[exit.Job] {
		if w.process == exit.Process && w.exit == nil {
			w.exit = &exit
			w.reportDue = true
			c.unreported[exit.Job] = struct{}{}
		}
	}
}
