package state

import (
	"bytes"

	"skerry/internal/wire"
	"skerry/job"
)

// mergeAbove is the number of an array's records from which its released elements join one record.
// Until then each has its own, as in Slurm's listings.
const mergeAbove = 100

// mergeInto moves some elements of a shared record to a sibling that is the same as they would be with these
// conditions. Otherwise an array that lags behind its counterpart would have a record for each waiting element.
// It reports whether there was such a sibling.
func (s *State) mergeInto(j *job.Job, elements job.Indexes, conditions []job.Condition) bool {
	left := j.Array.Waiting.Subtract(elements)
	if len(left) == 0 {
		return false // The record itself stays, and no other is made.
	}
	wanted := edit(j)
	wanted.Request.Dependency.Conditions = conditions
	for _, id := range s.arrays[j.Array.ID].shared.sorted() {
		sibling := s.jobs[id]
		if sibling.State == job.Pending && sameButForElements(sibling, wanted) {
			s.put(withElements(j, left))
			s.put(withElements(sibling, job.Union(sibling.Array.Waiting, elements)))
			return true
		}
	}
	return false
}

func withElements(j *job.Job, elements job.Indexes) *job.Job {
	j = edit(j)
	array := *j.Array
	array.Index = 0
	array.Waiting = elements
	j.Array = &array
	return j
}

// sameButForElements compares encodings, since equal times may differ in memory from one replica to the next.
func sameButForElements(a, b *job.Job) bool {
	a, b = withElements(a, nil), withElements(b, nil)
	a.ID = b.ID
	return bytes.Equal(wire.Marshal(a), wire.Marshal(b))
}
