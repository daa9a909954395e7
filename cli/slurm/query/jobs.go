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
// picks among their steps with a Selection.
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
