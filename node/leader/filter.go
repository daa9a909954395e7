package leader

import (
	"skerry/job"
	"skerry/node/api"
)

const (
	// maxFilterJobs is how many jobs and elements one filter may name.
	maxFilterJobs = 2 * job.MaxArraySize
	// fewRefs is how many references a filter may have before those that repeat are dropped.
	fewRefs = 100
)

// checkFilter bounds the work that a filter can ask for, and gives its indexes their normal form.
func checkFilter(filter *api.JobFilter) *api.Error {
	if len(filter.Refs) > fewRefs {
		filter.Refs = withoutRepeatedIDs(filter.Refs)
	}
	named := 0
	for i := range filter.Refs {
		ref := &filter.Refs[i]
		indexes, err := ref.Indexes.Normalized()
		if err != nil {
			return invalid("%v", err)
		}
		ref.Indexes = indexes
		named += 1 + indexes.Len()
	}
	if named > maxFilterJobs {
		return invalid("the call names %d jobs, which is too many at once (the limit is %d); "+
			"name a whole array by its id alone", named, maxFilterJobs)
	}
	return nil
}

// withoutRepeatedIDs keeps only the first of the references that are the same bare id.
// Each may stand for all the records of an array, though it counts as one job.
func withoutRepeatedIDs(refs []job.Ref) []job.Ref {
	var kept []job.Ref
	seen := map[job.ID]bool{}
	for _, ref := range refs {
		if len(ref.Indexes) == 0 && ref.Step == nil {
			if seen[ref.ID] {
				continue
			}
			seen[ref.ID] = true
		}
		kept = append(kept, ref)
	}
	return kept
}
