package history

// This file answers the leader's questions about ended jobs. The indexes narrow the search (see candidates.go), and
// a Picker has the last word on each row.

import (
	"errors"
	"time"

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
	deadline := time.Now().Add(s.repairTimeout)
	for {
		jobs, next, err = s.queryOnce(filter, after)
		needsRepair := errors.Is(err, ErrDamaged) || errors.Is(err, ErrIncomplete)
		if !needsRepair || time.Now().After(deadline) {
			return jobs, next, err
		}
		time.Sleep(repairPollInterval)
	}
}

// Each calls visit with the latest run of every job that a reference names.
func (s *Store) Each(ref job.Ref, visit func(*job.Job)) error {
	filter := &api.HistoryFilter{JobFilter: api.JobFilter{Refs: []job.Ref{ref}}}
	var after uint64
	for {
		jobs, next, err := s.Query(filter, after)
		if err != nil {
			return err
		}
		for _, j := range jobs {
			visit(j)
		}
		if next == 0 {
			return nil
		}
		after = next
	}
}

func (s *Store) queryOnce(filter *api.HistoryFilter, after uint64) (jobs []*job.Job, next uint64, err error) {
	v, err := s.view()
	if err != nil {
		return nil, 0, err
	}
	if !v.meta.Gap.Empty() {
		return nil, 0, ErrIncomplete
	}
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
// starts, or zero. A run may have rows both in the file and in memory, and only the latest of them is visited.
func (v view) eachCandidate(picker Picker, after uint64, visit func(state.Row)) (next uint64, err error) {
	latestUnflushed := map[job.Run]uint64{}
	for _, row := range v.unflushed {
		run := row.Job.Run()
		latestUnflushed[run] = max(latestUnflushed[run], row.Number)
	}

	err = v.file.read(func(b buckets) error {
		numbers, err := b.candidates(picker, after)
		if err != nil {
			return err
		}
		var batch batchSize
		for _, number := range numbers {
			row, storedSize, err := b.readRow(number)
			if err != nil {
				return err
			}
			if run := row.Job.Run(); latestUnflushed[run] <= number {
				delete(latestUnflushed, run) // The row may have been flushed since the view was taken.
				visit(row)
			}
			batch.add(storedSize)
			if batch.full() {
				next = number
				break
			}
		}
		return nil
	})
	if err != nil || next != 0 {
		return next, err
	}

	// The rows in memory go with the last batch.
	for _, row := range v.unflushed {
		if row.Number > after && latestUnflushed[row.Job.Run()] == row.Number {
			visit(row)
		}
	}
	return 0, nil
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

// Passes is all of a filter but its references.
func Passes(filter *api.HistoryFilter, j *job.Job) bool {
	submittedTooLate := !filter.Until.IsZero() && j.Submitted.After(filter.Until)
	endedTooEarly := j.State.Ended() && j.Ended.Before(filter.Since)
	return filter.Passes(j) && !submittedTooLate && !endedTooEarly
}
