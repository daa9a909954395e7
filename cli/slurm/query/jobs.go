package query

import (
	"fmt"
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

// CheckUsers refuses the names in a filter that no user has. It is for a filter that has matched no job, since the
// look-up is slow, and since the jobs of a user who has left are still to be found.
func CheckUsers(inv *command.Invocation, filter *api.JobFilter) error {
	const maxLookups = 10
	for _, name := range filter.Users[:min(len(filter.Users), maxLookups)] {
		if name != inv.Getenv("USER") && inv.LacksUser != nil && inv.LacksUser(name) {
			return fmt.Errorf("Invalid user: %.60s; check the name", name)
		}
	}
	return nil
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
