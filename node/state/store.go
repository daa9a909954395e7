package state

// This file is the table of jobs, and the one way to change it.

import (
	"skerry/job"
)

// copyJob copies a job for changing. The copy shares its slices and pointers with the original, so those must be
// replaced and not changed in place.
func copyJob(j *job.Job) *job.Job { return new(*j) }

// findRun finds a job that is still in the given attempt, or returns nil.
func (s *State) findRun(run job.Run) *job.Job {
	if j := s.jobs[run.Job]; j != nil && j.Attempt == run.Attempt {
		return j
	}
	return nil
}

// put stores a new or changed job, which must not be changed afterwards.
// Every change goes through here, so indexes, history and dependencies cannot fall behind.
func (s *State) put(j *job.Job) {
	old := s.jobs[j.ID]
	s.store(old, j)
	if !j.Allocation.Booked() {
		delete(s.signals, j.ID)
	}
	s.noteArrayResult(old, j)
	s.count(old, j)
	s.effects.Changes = append(s.effects.Changes, Change{Old: old, New: j})
	if j.State.Ended() {
		s.addRow(j, false)
	}
	if old == nil || old.State != j.State {
		s.queueDependents(old, j)
	}
}

// addRow gives history an ended run. Rerun says that another run of the job follows.
func (s *State) addRow(j *job.Job, rerun bool) {
	s.LastRow++
	row := Row{Number: s.LastRow, Rerun: rerun, Job: j}
	if !rerun {
		row.Program = s.keptProgramOf(j)
	}
	s.effects.Rows = append(s.effects.Rows, row)
}

// store replaces old with j in the table and in the derived indexes. Either may be nil.
func (s *State) store(old, j *job.Job) {
	s.recount(old, j)
	if old != nil {
		s.index(old, false)
		if j == nil || s.listOf(old) != s.listOf(j) {
			s.listOf(old).remove(old.ID)
		}
		delete(s.jobs, old.ID)
	}
	if j != nil {
		j.IndexOpenSteps()
		s.index(j, true)
		s.listOf(j).set(j)
		s.jobs[j.ID] = j
		if j.Array != nil {
			s.arrays[j.Array.ID].noteProgress(old, j)
		}
	}
	s.indexConditions(old, j)
}

func (s *State) listOf(j *job.Job) *jobList {
	switch {
	case j.State == job.Pending:
		return &s.pending
	case j.Allocation.Booked():
		return &s.booked
	}
	return &s.ended
}

// index adds a job to the indexes by node, array and name, or removes it from them.
func (s *State) index(j *job.Job, present bool) {
	for _, node := range Involved(j) {
		setMember(s.involved, node, j.ID, present)
	}
	if j.Array != nil {
		s.arrayStateOf(j.Array.ID).index(j, present)
	}
	s.indexSingleton(j, present)
}

// forget drops ended jobs, which history has by now. It passes over one that has been requeued meanwhile.
func (s *State) forget(ids []job.ID) {
	for _, id := range ids {
		j := s.jobs[id]
		if j == nil || s.listOf(j) != &s.ended {
			continue
		}
		s.store(j, nil)
		if j.Array != nil && len(s.arrays[j.Array.ID].records) == 0 {
			delete(s.arrays, j.Array.ID)
		}
		s.effects.Changes = append(s.effects.Changes, Change{Old: j})
	}
}
