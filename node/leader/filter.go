package leader

import (
	"skerry/job"
	"skerry/node/api"
)

// maxFilterJobs is how many jobs and elements one filter may name.
const maxFilterJobs = 2 * job.MaxArraySize

// checkFilter bounds the work that a filter can ask for.
func checkFilter(filter *api.JobFilter) *api.Error {
	named := 0
	for _, ref := range filter.Refs {
		if err := ref.Indexes.Check(); err != nil {
			return invalid("%v", err)
		}
		named += 1 + ref.Indexes.Len()
	}
	if named > maxFilterJobs {
		return invalid("the call names %d jobs, which is too many at once; name a whole array by its id alone", named)
	}
	return nil
}
