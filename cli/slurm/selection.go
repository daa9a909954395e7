package slurm

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/node/api"
)

func allows(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }

// withoutSteps widens a filter's references from steps to their jobs.
func withoutSteps(filter api.JobFilter) api.JobFilter {
	filter.Refs = slices.Clone(filter.Refs)
	for i := range filter.Refs {
		filter.Refs[i].Step = nil
	}
	return filter
}

// namesStep reports whether the references take in this step of a job that they name. With nil, it asks about the job itself.
func namesStep(refs []job.Ref, j *job.Job, s *job.Step) bool {
	if !slices.ContainsFunc(refs, func(ref job.Ref) bool { return ref.Step != nil }) {
		return true
	}
	return slices.ContainsFunc(refs, func(ref job.Ref) bool {
		return (ref.Step == nil || s != nil && *ref.Step == s.ID) && ref.Select(j) != nil
	})
}

// refTo names exactly the jobs of one record.
func refTo(j *job.Job) job.Ref {
	switch {
	case j.Array == nil:
		return job.Ref{ID: j.ID}
	case j.Array.Shared():
		return job.Ref{ID: j.Array.ID, Indexes: j.Array.Waiting}
	}
	return job.Ref{ID: j.Array.ID, Indexes: job.IndexesOf([]int{j.Array.Index})}
}

// refsWithin names a record, or just those of its steps that the user named.
func refsWithin(named []job.Ref, j *job.Job) []job.Ref {
	if namesStep(named, j, nil) {
		return []job.Ref{refTo(j)}
	}
	var refs []job.Ref
	for _, ref := range named {
		if step := refTo(j); ref.Select(j) != nil {
			step.Step = ref.Step
			refs = append(refs, step)
		}
	}
	return refs
}

func sortByID(rows []jobRow) {
	slices.SortStableFunc(rows, func(a, b jobRow) int { return cmp.Compare(a.rank(), b.rank()) })
}

// appendJob adds a job's row or, with elements, one for each element that its record stands for.
func appendJob(rows []jobRow, row jobRow, elements bool) []jobRow {
	if !elements || !row.Array.Shared() {
		return append(rows, row)
	}
	for index := range row.Array.Waiting.All() {
		element := *row.Job
		array := *row.Array
		element.Array = &array
		array.Waiting = nil
		array.Index = index
		rows = append(rows, jobRow{Job: &element, view: row.view})
	}
	return rows
}

// runningSteps lists the numbered steps first, as Slurm's live views do.
func runningSteps(row jobRow, refs []job.Ref) []jobRow {
	var numbered, special []jobRow
	for _, row.step = range row.Steps {
		switch {
		case row.step.State.Ended() || !namesStep(refs, row.Job, row.step):
		case row.step.ID >= 0:
			numbered = append(numbered, row)
		default:
			special = append(special, row)
		}
	}
	return append(numbered, special...)
}
