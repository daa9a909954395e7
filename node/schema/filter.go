package schema

import (
	"slices"

	"skerry/job"
)

// JobFilter picks jobs. A job must match every list that is not empty, by any one value in that list.
type JobFilter struct {
	// Refs names jobs, elements or steps by their ids.
	Refs []job.Ref `json:"refs,omitzero"`
	// UIDs and Users count as one list: a job matches by its owner's id or by its owner's name.
	UIDs       []uint32    `json:"uids,omitzero"`
	Users      []string    `json:"users,omitzero"`
	States     []job.State `json:"states,omitzero"`
	Names      []string    `json:"names,omitzero"`
	Partitions []string    `json:"partitions,omitzero"`
	Accounts   []string    `json:"accounts,omitzero"`
	// Nodes matches a job whose allocation includes any of them.
	Nodes []string `json:"nodes,omitzero"`

	// The remaining fields pick nothing. They say how much a listing tells of each job.

	// Steps includes the job's steps.
	Steps bool `json:"steps,omitzero"`
	// Estimates works out a start time for as many waiting jobs as possible.
	Estimates bool `json:"estimates,omitzero"`
	// Brief keeps only what the default listings need: no paths, files, groups, command or samples.
	Brief bool `json:"brief,omitzero"`
}

// Passes reports whether a job matches every list except Refs, which the caller looks up itself.
func (f *JobFilter) Passes(j *job.Job) bool {
	return f.matchesOwner(j) &&
		emptyOrContains(f.States, j.State) &&
		emptyOrContains(f.Names, j.Request.Name) &&
		emptyOrContains(f.Accounts, j.Request.Account) &&
		f.matchesPartition(j) &&
		f.matchesNodes(j)
}

func (f *JobFilter) matchesOwner(j *job.Job) bool {
	if len(f.UIDs) == 0 && len(f.Users) == 0 {
		return true
	}
	return slices.Contains(f.UIDs, j.User.UID) || slices.Contains(f.Users, j.User.Name)
}

// matchesPartition counts a waiting job as being in every partition that it asked for.
func (f *JobFilter) matchesPartition(j *job.Job) bool {
	if emptyOrContains(f.Partitions, j.Partition) {
		return true
	}
	return j.State == job.Pending && overlap(f.Partitions, j.Request.Partitions)
}

func (f *JobFilter) matchesNodes(j *job.Job) bool {
	return len(f.Nodes) == 0 || overlap(f.Nodes, j.Allocation.Nodes())
}

func emptyOrContains[T comparable](list []T, value T) bool {
	return len(list) == 0 || slices.Contains(list, value)
}

// overlap reports whether two lists have a name in common.
func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}
