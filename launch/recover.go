package launch

import (
	"maps"
	"slices"
	"sync"
	"time"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
)

// recoverRuns ends what an earlier supervisor left. Nobody can learn how those
// tasks exit or hold them to their limits, so they are killed.
func (s *supervisor) recoverRuns() {
	var cleanups []func()
	var dying sync.WaitGroup
	for id, r := range s.journal.record { // Nothing else uses the journal yet.
		s.runs[id] = nil
		if r.ended != nil {
			continue
		}
		s.cgroups[r.footprint.Cgroup] = true
		open := slices.Sorted(maps.Keys(r.steps))
		open = slices.DeleteFunc(open, func(step job.StepID) bool { return r.steps[step] != nil })
		dying.Add(1)
		cleanups = append(cleanups, func() { s.endLostRun(id, r.footprint, open, dying.Done) })
	}
	for _, tree := range append(s.tree.Forsaken(), s.tree.Location) {
		for _, name := range tree.Jobs() {
			if s.cgroups[name] {
				continue
			}
			s.cgroups[name] = true
			s.log.Warn("clearing a cgroup that is not on record", "cgroup", name)
			dying.Add(1)
			cleanups = append(cleanups, func() {
				defer dying.Done()
				s.destroy(tree.Job(name, 0), name, func(process string) {
					s.log.Error("a process will not die", "cgroup", name, "process", process)
				})
				s.tree.Abandon(tree)
			})
		}
	}
	for _, cleanup := range cleanups {
		s.background(cleanup)
	}
	// If records were lost, the cluster frees all that the node had as soon as it hears from it.
	// So the processes go first. One that outlasts KILL runs no more code.
	gone := make(chan struct{})
	go func() {
		dying.Wait()
		close(gone)
	}()
	select {
	case <-gone:
	case <-time.After(stuckAfter):
	}
}

// endLostRun calls dead once the run has no process, and goes on to clear up after it.
func (s *supervisor) endLostRun(id job.Run, f *footprint, steps []job.StepID, dead func()) {
	emit := func(e contract.Event) {
		s.mu.Lock()
		r, known := s.runs[id]
		s.mu.Unlock()
		if known && r == nil {
			e.Run = id
			s.emit(e, true)
		}
	}
	s.destroy(f.Tree.Job(f.Cgroup, f.Mark), f.Cgroup, func(process string) { emit(contract.Event{Stuck: &process}) })
	dead()
	s.tree.Abandon(f.Tree)
	cause := lostWith(s.node, lostSupervisor)
	if f.ErrorFile != "" && slices.Contains(steps, job.BatchStep) {
		file := errorFile{user: f.Job.User, path: f.ErrorFile, umask: 0o077}
		file.add(cancelledLine(f.Job, job.BatchStep, s.node, cause), sentenceLine(f.Job, cause))
		file.flush()
	}
	for _, step := range steps {
		emit(contract.Event{StepEnded: &contract.StepEnd{Step: step, Result: job.StepResult{Cause: cause}}})
	}
	emit(contract.Event{Ended: &contract.RunResult{Cause: cause, Drain: s.clearFootprint(f)}})
}

func (s *supervisor) destroy(g *cgroup.Group, name string, stuck func(string)) {
	_ = g.Freeze(false) // After a reboot there is nothing to thaw.
	k := killer{group: g, log: s.log, stuck: stuck}
	k.empty()
	k.remove()
	s.update(func() { delete(s.cgroups, name) })
}
