package accounting

import (
	"skerry/cli/slurm/format"
	"skerry/job"
)

// Slurm's accounting has its own idea of a job's state, which differs from that of squeue. This file translates.

// accountedState is a state as accounting has it, where a job runs until it has ended.
func accountedState(state job.State) job.State {
	if state == job.Completing {
		return job.Running
	}
	return state
}

// stateText is the State column of a job or a step. A cancellation names who asked for it: "CANCELLED by 1000".
func stateText(r jobRow) string {
	state := r.State
	cause := r.Cause
	if r.Step != nil {
		state = stepState(r.Step)
		cause = r.Step.Cause
		// Slurm names the user only on a step that was cancelled by itself.
		if !format.IsNumbered(r.Step) || r.State == job.Cancelled {
			cause = nil
		}
	}
	if state == job.Cancelled && cause != nil && cause.Kind == job.ByCancel {
		return "CANCELLED by " + format.Int(cause.ByUID)
	}
	return string(accountedState(state))
}

// stepState judges a batch script by its exit alone, as Slurm does, which calls death by any signal a cancellation.
func stepState(s *job.Step) job.State {
	endedBadly := s.State == job.Cancelled || s.State == job.Failed
	if s.ID != job.BatchStep || !endedBadly || len(s.Allocs) == 0 || s.Allocs[0].Result == nil {
		return s.State
	}
	result := s.Allocs[0].Result
	switch {
	case result.Exit.Signal != 0:
		return job.Cancelled
	case result.Exit.Code != 0:
		return job.Failed
	case s.State == job.Cancelled && result.Elapsed > 0: // The script caught the signal, and exited with 0.
		return job.Completed
	}
	return s.State
}

// waitReason is the Reason column, which in accounting says only why a job waits, and never why it failed.
func waitReason(r jobRow) string {
	if r.State != job.Pending {
		return "None"
	}
	return r.Reason()
}
