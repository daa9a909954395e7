package history

// This file uses the indexes to find the rows that a query has to read. The layout of their keys is in keys.go.

import (
	"math"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// candidates lists, in rising order, the numbers above after of the rows that the indexes cannot rule out for a
// filter. It may stop once it has a batch of them.
func (b buckets) candidates(picker Picker, after uint64) ([]uint64, error) {
	if len(picker.refs) > 0 {
		return b.candidatesByID(picker.refs, after)
	}
	return b.candidatesByTime(picker.filter, after)
}

// candidatesByID finds the rows of the jobs, and of the elements of arrays, that the references may name.
func (b buckets) candidatesByID(refs job.RefSet, after uint64) ([]uint64, error) {
	var numbers []uint64
	for jobID, elements := range refs {
		id := uint64(jobID)
		err := b.runs.scan(pack(id), pack(id), func(_, value []byte) bool {
			numbers = append(numbers, unpack(value, 0))
			return true
		})
		if err != nil {
			return nil, err
		}

		// An array may have any number of elements, but only its first batch can be in the answer.
		limit := len(numbers) + maxBatchRows
		err = b.arrays.scan(pack(id), pack(id, after+1), func(key, value []byte) bool {
			if spanMayHold(value, elements) {
				numbers = append(numbers, rowNumberOf(key))
			}
			return len(numbers) < limit
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(numbers)
	numbers = slices.Compact(numbers)
	return slices.DeleteFunc(numbers, func(number uint64) bool { return number <= after }), nil
}

// candidatesByTime finds the rows of the filter's users whose jobs existed during a part of the filter's period.
func (b buckets) candidatesByTime(filter *api.HistoryFilter, after uint64) ([]uint64, error) {
	uids, err := b.uidsNamedBy(&filter.JobFilter)
	if err != nil {
		return nil, err
	}
	anyUser := len(filter.UIDs) == 0 && len(filter.Users) == 0
	section := allUsersSection
	if len(uids) == 1 {
		section = userSection(uids[0])
	}

	first, err := b.firstRowEndedSince(filter.Since)
	if err != nil {
		return nil, err
	}
	first = max(first, after+1)

	since := unixSeconds(filter.Since)
	until := uint64(math.MaxUint64)
	if !filter.Until.IsZero() {
		until = unixSeconds(filter.Until)
	}

	var numbers []uint64
	err = b.times.scan(pack(section), pack(section, first), func(key, value []byte) bool {
		summary := unpackSummary(value)
		inPeriod := summary.submitted <= until && summary.ended >= since
		if inPeriod && (anyUser || slices.Contains(uids, summary.uid)) {
			numbers = append(numbers, rowNumberOf(key))
		}
		return len(numbers) < maxBatchRows
	})
	return numbers, err
}

// firstRowEndedSince returns the lowest number of a row whose job ended on the day of a time, or later.
// If there is no such row, it returns a number above that of any row.
func (b buckets) firstRowEndedSince(since time.Time) (uint64, error) {
	first := uint64(math.MaxUint64)
	err := b.days.scan(nil, dayKey(since), func(_, value []byte) bool {
		first = min(first, unpack(value, 0))
		return true
	})
	return first, err
}

// uidsNamedBy lists the users whom a filter names and who have had a job.
// One name may have stood for several uids over time, and one uid may have had several names.
func (b buckets) uidsNamedBy(filter *api.JobFilter) ([]uint64, error) {
	var uids []uint64
	err := b.users.scan(nil, nil, func(key, _ []byte) bool {
		uid, name := splitUserKey(key)
		if slices.Contains(filter.UIDs, uint32(uid)) || slices.Contains(filter.Users, name) {
			uids = append(uids, uid)
		}
		return true
	})
	return slices.Compact(uids), err
}
