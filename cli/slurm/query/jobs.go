package query

import (
	"slices"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/job"
	"skerry/node/api"
)

// Jobs asks for the jobs in the queue that pass a filter.
func Jobs(inv *command.Invocation, filter api.JobFilter) (api.JobList, error) {
	list, err := api.Jobs.Do(inv.Ctx, inv.Client, filter)
	return list, LoadError("jobs", err)
}

// JobFormatter makes the formatter for the rows of a list of jobs.
func JobFormatter(inv *command.Invocation, list api.JobList) *format.Formatter {
	formatter := NewFormatter(inv, list.Now)
	formatter.Cluster = list.Cluster
	return formatter
}

// Allows reports whether a value passes an option that filters, such as --qos. An empty list allows every value.
func Allows(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }

// WholeJobs widens a filter's references from steps to their jobs. The cluster sends whole jobs, and the command then
// picks among their steps with SelectsStep.
func WholeJobs(filter api.JobFilter) api.JobFilter {
	filter.Refs = slices.Clone(filter.Refs)
	for i := range filter.Refs {
		filter.Refs[i].Step = nil
	}
	return filter
}

// AnyStep reports whether any of the references names a step.
func AnyStep(refs []job.Ref) bool {
	return slices.ContainsFunc(refs, func(ref job.Ref) bool { return ref.Step != nil })
}

// SelectsWholeJob reports whether the user meant a job itself, and not only some of its steps.
// The job must be one that the cluster sent for these references.
func SelectsWholeJob(refs []job.Ref, j *job.Job) bool {
	if !AnyStep(refs) {
		return true
	}
	return slices.ContainsFunc(refs, func(ref job.Ref) bool { return ref.Step == nil && ref.Select(j) != nil })
}

// SelectsStep reports whether the user named a step, or its whole job.
func SelectsStep(refs []job.Ref, j *job.Job, s *job.Step) bool {
	if SelectsWholeJob(refs, j) {
		return true
	}
	return slices.ContainsFunc(refs, func(ref job.Ref) bool {
		return ref.Step != nil && *ref.Step == s.ID && ref.Select(j) != nil
	})
}

// RunningSteps makes a row for each running step of a job that the references select.
// The numbered steps come first, as in Slurm's squeue and sstat.
func RunningSteps(row format.JobRow, refs []job.Ref) []format.JobRow {
	var numbered, others []format.JobRow
	for _, s := range row.Steps {
		if s.State.Ended() || !SelectsStep(refs, row.Job, s) {
			continue
		}
		if format.IsNumbered(s) {
			numbered = append(numbered, row.ForStep(s))
		} else {
			others = append(others, row.ForStep(s))
		}
	}
	return append(numbered, others...)
}
