package launch

import (
	"maps"
	"slices"

	"skerry/job"
	"skerry/launch/cgroup"
)

// recoverRuns ends what an earlier supervisor left. Nobody can learn how those
// tasks exit or hold them to their limits, so they are killed.
func (s *supervisor) recoverRuns() {
	var cleanups []func()
	for id, r := range s.journal.record { // Nothing else uses the journal yet.
		if s.runs[id] = nil; r.ended != nil {
			continue
		}
		s.cgroups[r.footprint.Cgroup] = true
		open := slices.DeleteFunc(slices.Sorted(maps.Keys(r.steps)), func(step job.StepID) bool { return r.steps[step] != nil })
		cleanups = append(cleanups, func() { s.endLostRun(id, r.footprint, open) })
	}
	for _, name := range s.tree.Jobs() {
		if !s.cgroups[name] {
			s.cgroups[name] = true
			s.log.Warn("clearing a cgroup that is not on record", "cgroup", name)
			cleanups = append(cleanups, func() { s.destroy(s.tree.Job(name, 0), name, func(string) {}) })
		}
	}
	for _, cleanup := range cleanups {
		s.background(cleanup)
	}
}

func (s *supervisor) endLostRun(id job.Run, f *footprint, steps []job.StepID) {
	emit := func(e Event) {
		s.mu.Lock()
		r, known := s.runs[id]
		s.mu.Unlock()
		if e.Run = id; known && r == nil {
			s.emit(e, true)
		}
	}
	s.destroy(f.Tree.Job(f.Cgroup, f.Mark), f.Cgroup, func(process string) { emit(Event{Stuck: &process}) })
	f.Tree.Abandon()
	cause := lostWith(s.node, lostSupervisor)
	if f.ErrorFile != "" && slices.Contains(steps, job.BatchStep) {
		file := errorFile{user: f.Job.User, path: f.ErrorFile, umask: 0o077}
		file.add(cancelledLine(f.Job, job.BatchStep, s.node, cause), sentenceLine(f.Job, cause))
		file.flush()
	}
	for _, step := range steps {
		emit(Event{StepEnded: &StepEnd{Step: step, Result: job.StepResult{Cause: cause}}})
	}
	emit(Event{Ended: &RunResult{Cause: cause, Drain: s.clearFootprint(f)}})
}

func (s *supervisor) destroy(g *cgroup.Group, name string, stuck func(string)) {
	_ = g.Freeze(false) // After a reboot there is nothing to thaw.
	k := killer{group: g, log: s.log, stuck: stuck}
	k.empty()
	k.remove()
	s.update(func() { delete(s.cgroups, name) })
}
