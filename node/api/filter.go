package api

import (
	"slices"

	"skerry/job"
)

// Passes applies every part of the filter but its Refs.
func (f *JobFilter) Passes(j *job.Job) bool {
	anyUser := len(f.UIDs) == 0 && len(f.Users) == 0
	return (anyUser || slices.Contains(f.UIDs, j.User.UID) || slices.Contains(f.Users, j.User.Name)) &&
		allows(f.States, j.State) && allows(f.Names, j.Request.Name) && allows(f.Accounts, j.Request.Account) &&
		(allows(f.Partitions, j.Partition) || j.State == job.Pending && overlap(f.Partitions, j.Request.Partitions)) &&
		(len(f.Nodes) == 0 || overlap(f.Nodes, j.Allocation.Nodes()))
}

func allows[T comparable](list []T, value T) bool {
	return len(list) == 0 || slices.Contains(list, value)
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}
