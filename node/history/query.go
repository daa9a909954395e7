package history

// This file answers the leader's questions about ended jobs. The indexes narrow the search (see candidates.go), and
// a Picker has the last word on each row.

import (
	"errors"
	"maps"
	"slices"
	"time"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

const (
	// defaultRepairTimeout is how long a query waits for a gap to close.
	// It is below the time after which a call is repeated.
	defaultRepairTimeout = 3 * time.Second
	// repairPollInterval is how often the query is tried again meanwhile.
	repairPollInterval = 50 * time.Millisecond
)

// Query returns a batch of the jobs that a filter picks, from the rows numbered above after. To get the following
// batch, pass next as after; next is zero after the last. A batch may be empty without being the last.
//
// If the file is damaged or there is a gap, Query waits a little for the repair before it fails.
func (s *Store) Query(filter *api.HistoryFilter, after uint64) (jobs []*job.Job, next uint64, err error) {
	err = s.readWhole(func(v view) (err error) {
		jobs, next, err = v.query(filter, after)
		return err
	})
	return jobs, next, err
}

// readWhole calls read with a view that has no gap, and again after a repair if it meets damage.
func (s *Store) readWhole(read func(view) error) error {
	deadline := time.Now().Add(s.repairTimeout)
	for {
		v, err := s.view()
		if err == nil && !v.meta.Gap.Empty() {
			err = ErrIncomplete
		}
		if err == nil {
			err = read(v)
		}
		needsRepair := errors.Is(err, ErrDamaged) || errors.Is(err, ErrIncomplete)
		if !needsRepair || time.Now().After(deadline) {
			return err
		}
		time.Sleep(repairPollInterval)
	}
}

func (v view) query(filter *api.HistoryFilter, after uint64) (jobs []*job.Job, next uint64, err error) {
	picker := NewPicker(filter)
	next, err = v.eachCandidate(picker, after, func(row state.Row) {
		if row.Rerun && !filter.Duplicates {
			return
		}
		if j := picker.Pick(row.Job); j != nil {
			jobs = append(jobs, j)
		}
	})
	if err != nil {
		return nil, 0, err
	}
	return jobs, next, nil
}

// eachCandidate visits a batch of the rows above after that may pass a filter, and returns where the following batch
// starts, or zero. It takes them in rising order from the file and from memory. A run may have rows in both places,
// and only the latest of them is visited.
func (v view) eachCandidate(picker Picker, after uint64, visit func(state.Row)) (next uint64, err error) {
	latestUnflushed := v.latestUnflushed(picker)
	inMemory := map[uint64]state.Row{}
	for _, row := range latestUnflushed {
		if row.Number > after && picker.Pick(row.Job) != nil {
			inMemory[row.Number] = row
		}
	}

	err = v.file.read(func(b buckets) error {
		numbers, err := b.candidates(picker, after)
		if err != nil {
			return err
		}
		numbers = slices.AppendSeq(numbers, maps.Keys(inMemory))
		slices.Sort(numbers)

		var batch batchSize
		for _, number := range slices.Compact(numbers) {
			var isLatest bool
			row, isInMemory := inMemory[number]
			if isInMemory {
				batch.add(wire.Size(row))
				isLatest = !b.hasLaterRow(row) // One may have been flushed since the view was taken.
			} else {
				var storedSize int
				row, storedSize, err = b.readRow(number)
				if err != nil {
					return err
				}
				batch.add(storedSize)
				isLatest = latestUnflushed[row.Job.Run()].Number <= number
			}
			if isLatest {
				visit(row)
			}
			if batch.full() {
				next = number
				break
			}
		}
		return nil
	})
	return next, err
}

// latestUnflushed returns the latest row in memory of each run that a filter's references may name.
func (v view) latestUnflushed(picker Picker) map[job.Run]state.Row {
	latest := map[job.Run]state.Row{}
	for _, row := range v.unflushed {
		if run := row.Job.Run(); picker.mayName(row.Job) && row.Number > latest[run].Number {
			latest[run] = row
		}
	}
	return latest
}

// hasLaterRow reports whether the file has a row that replaces this one.
func (b buckets) hasLaterRow(row state.Row) bool {
	number, found := b.runs.get(runKey(row.Job))
	if !found || unpack(number, 0) <= row.Number {
		return false
	}
	later, _, err := b.readRow(unpack(number, 0)) // The index alone is not trusted, since get checks nothing.
	return err == nil && later.Job.Run() == row.Job.Run()
}

// Picker applies a filter to jobs, at a cost that does not grow with the filter's references.
type Picker struct {
	filter *api.HistoryFilter
	refs   job.RefSet
}

// NewPicker merges the filter's references.
func NewPicker(filter *api.HistoryFilter) Picker {
	return Picker{filter: filter, refs: job.NewRefSet(filter.Refs)}
}

// Pick returns the part of a job that the filter picks, such as some elements of an array, or nil if it picks none.
// It serves for jobs that have not ended too.
func (p Picker) Pick(j *job.Job) *job.Job {
	switch {
	case !Passes(p.filter, j):
		return nil
	case len(p.refs) == 0:
		return j
	}
	return p.refs.Select(j)
}

// mayName looks only at the ids of a job and its array, which all the rows of a run have in common.
func (p Picker) mayName(j *job.Job) bool {
	_, isNamed := p.refs[j.ID]
	if !isNamed && j.Array != nil {
		_, isNamed = p.refs[j.Array.ID]
	}
	return isNamed || len(p.refs) == 0
}

// Passes is all of a filter but its references.
func Passes(filter *api.HistoryFilter, j *job.Job) bool {
	submittedTooLate := !filter.Until.IsZero() && j.Submitted.After(filter.Until)
	endedTooEarly := j.State.Ended() && j.Ended.Before(filter.Since)
	return filter.Passes(j) && !submittedTooLate && !endedTooEarly
}
