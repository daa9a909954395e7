package state

// An array that waits with aftercorr may lag far behind the array that it follows. It would then have a record for
// each element whose counterpart has ended, so past a point those elements are merged into one shared record again.

import (
	"bytes"

	"skerry/internal/wire"
	"skerry/job"
)

// mergeAbove is the number of an array's records above which its released elements are merged.
// Until then each has its own record, as in Slurm's listings.
const mergeAbove = 100

// maxMergedRanges is the number of ranges at which a record takes no more elements, since each merge copies them all.
const maxMergedRanges = 2000

// mergeIntoSibling moves some elements of a shared record to another shared record of the array, which must be the
// same as they would be with these conditions. It reports whether there was such a record.
func (s *State) mergeIntoSibling(j *job.Job, elements job.Indexes, conditions []job.Condition) bool {
	rest := j.Array.Waiting.Subtract(elements)
	if len(rest) == 0 {
		return false // The record itself stays, and no other is made.
	}
	wanted := copyJob(j)
	wanted.Request.Dependency.Conditions = conditions
	for _, id := range s.arrays[j.Array.ID].shared.sorted() {
		sibling := s.jobs[id]
		hasRoom := len(sibling.Array.Waiting) < maxMergedRanges
		if sibling.State == job.Pending && hasRoom && sameButForElements(sibling, wanted) {
			s.put(withElements(j, rest))
			s.put(withElements(sibling, job.Union(sibling.Array.Waiting, elements)))
			return true
		}
	}
	return false
}

// withElements copies a record of an array, as a shared record of these elements.
func withElements(j *job.Job, elements job.Indexes) *job.Job {
	j = copyJob(j)
	j.Array = new(*j.Array)
	j.Array.Index = 0
	j.Array.Waiting = elements
	return j
}

// sameButForElements compares encodings, since equal times may differ in memory from one replica to the next.
func sameButForElements(a, b *job.Job) bool {
	a = withElements(a, nil)
	b = withElements(b, nil)
	a.ID = b.ID
	return bytes.Equal(wire.Marshal(a), wire.Marshal(b))
}
