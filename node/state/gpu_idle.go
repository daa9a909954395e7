package state

import "skerry/job"

// IdleWarned gives a run a warning about its idle GPUs. With no Warning, it withdraws the one that the run has.
type IdleWarned struct {
	Run     job.Run          `json:"run"`
	Warning *job.IdleWarning `json:"warning,omitzero"`
}

func (s *State) warnOfIdleGPUs(warned *IdleWarned) {
	j := s.findRun(warned.Run)
	if j == nil || j.State != job.Running {
		return
	}
	j = copyJob(j)
	j.IdleWarning = warned.Warning
	s.put(j)
}
