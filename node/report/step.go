package report

import (
	"cmp"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/usage"
)

// Step is one step in the report of a job. For a step that mpirun started, it describes the user's program and not
// the helpers that mpirun launches.
type Step struct {
	// ID is a number, "batch" or "extern".
	ID    string    `json:"id"`
	Name  string    `json:"name"`
	State job.State `json:"state"`
	Progress
	Extent
	Usage *Usage `json:"usage,omitzero"`
	// Command is empty for a job that has been through [Public].
	Command []string `json:"command,omitzero"`
	// Busiest is the program with the most CPU time in a batch script, launchers and shells aside.
	Busiest string `json:"busiest,omitzero"`
	// Unverified marks the step of an mpirun whose own status is not known. Exit is then that of its helpers.
	Unverified bool `json:"unverified,omitzero"`
}

// newStep reports on a step. Live holds, by node, what has been measured of the steps that still run there.
func newStep(j *job.Job, s *job.Step, now time.Time, live map[string]contract.LiveUsage) Step {
	elapsed := max(0, cmp.Or(s.Ended, now).Sub(s.Started))
	r := Step{
		ID:    s.ID.String(),
		Name:  cmp.Or(s.Name, s.ID.String()),
		State: s.State,
		Progress: Progress{
			Started: s.Started,
			Ended:   s.Ended,
			Elapsed: elapsed.Seconds(),
			Cause:   causeOfStep(j, s),
		},
		Extent:  newExtent(j.StepExtent(s)),
		Usage:   newUsage(usageOfStep(s, live), elapsed),
		Command: s.Command,
	}
	if s.State.Ended() {
		r.Exit = new(Exit(s.Exit))
		r.Unverified = s.Launcher != nil && s.Launcher.Exit == nil
	}
	if s.ID == job.BatchStep && len(s.Allocs) > 0 && s.Allocs[0].Result != nil {
		r.Busiest = s.Allocs[0].Result.Busiest
	}
	return r
}

// usageOfStep takes the final figures from the nodes where the step has ended, and the live ones from the others.
func usageOfStep(s *job.Step, live map[string]contract.LiveUsage) usage.Combined {
	var used usage.Combined
	for _, alloc := range s.Allocs {
		if alloc.Result != nil {
			used.Add(alloc.Result.Usage)
		} else {
			used.Add(live[alloc.Node].Steps[s.ID])
		}
	}
	return used
}
