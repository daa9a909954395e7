package history

import (
	"errors"
	"math"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/state"
)

// A page ends at either bound, so that memory and the length of a transaction do not grow with history.
const (
	pageRows  = 5000
	pageBytes = 16 << 20
)

// view is the store at one moment. Some of its unflushed rows may reach the file while it is read.
type view struct {
	file      *file
	meta      meta
	unflushed []state.Row
}

func (s *Store) view() (view, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	// With a full disk the rows are read from memory, and the periodic flush reports the failure.
	err := s.flush(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rewoundTo != nil {
		return view{}, err
	}
	return view{s.file, s.meta, s.unflushed}, nil
}

// Query returns a page of the rows that a filter picks, from those numbered above after.
// The next page starts above next, which is zero after the last. It waits a little for damage to be mended.
func (s *Store) Query(f *api.HistoryFilter, after uint64) (jobs []*job.Job, next uint64, err error) {
	deadline := time.Now().Add(s.repairTimeout)
	for {
		v, err := s.view()
		if err == nil {
			jobs, next, err = v.query(f, after)
		}
		mending := errors.Is(err, ErrDamaged) || errors.Is(err, ErrIncomplete)
		if !mending || time.Now().After(deadline) {
			return jobs, next, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (v view) query(f *api.HistoryFilter, after uint64) (jobs []*job.Job, next uint64, err error) {
	if !v.meta.Gap.Empty() {
		return nil, 0, ErrIncomplete
	}
	unflushed := map[job.Run]uint64{} // The latest row of each run.
	for _, row := range v.unflushed {
		unflushed[row.Job.Run()] = max(unflushed[row.Job.Run()], row.Number)
	}
	take := func(row state.Row) {
		if row.Rerun && !f.Duplicates {
			return
		}
		if j := Pick(f, row.Job); j != nil {
			jobs = append(jobs, j)
		}
	}
	err = v.file.read(func(t tables) error {
		numbers, err := t.candidates(f, after)
		if err != nil {
			return err
		}
		bytes := 0
		for i, n := range numbers {
			row, size, err := t.row(n)
			if err != nil {
				return err
			}
			if run := row.Job.Run(); unflushed[run] <= n {
				delete(unflushed, run)
				take(row)
			}
			bytes += size
			if i+1 == pageRows || bytes > pageBytes {
				next = n
				break
			}
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	for _, row := range v.unflushed {
		if next == 0 && row.Number > after && unflushed[row.Job.Run()] == row.Number {
			take(row)
		}
	}
	return jobs, next, nil
}

// Pick returns the part of a job that a filter picks, or nil. It serves for live jobs too.
func Pick(f *api.HistoryFilter, j *job.Job) *job.Job {
	if !f.Passes(j) || !f.Until.IsZero() && j.Submitted.After(f.Until) || j.State.Ended() && j.Ended.Before(f.Since) {
		return nil
	}
	for _, ref := range f.Refs {
		if selected := ref.Select(j); selected != nil {
			return selected
		}
	}
	if len(f.Refs) > 0 {
		return nil
	}
	return j
}

// candidates lists, rising, the numbers of the rows that the indexes cannot rule out. It may stop after a page.
func (t tables) candidates(f *api.HistoryFilter, after uint64) ([]uint64, error) {
	if len(f.Refs) > 0 {
		return t.numbersOf(f.Refs, after)
	}
	uids, err := t.uidsOf(&f.JobFilter)
	if err != nil {
		return nil, err
	}
	var owner uint64
	if len(uids) == 1 {
		owner = uids[0] + 1
	}
	first := uint64(math.MaxUint64)
	err = t.days.scan(nil, key(dayOf(f.Since)), func(_, lowest []byte) bool {
		first = min(first, numberAt(lowest, 0))
		return true
	})
	if err != nil {
		return nil, err
	}
	anyone := len(f.UIDs)+len(f.Users) == 0
	since := seconds(f.Since)
	until := uint64(math.MaxUint64)
	if !f.Until.IsZero() {
		until = seconds(f.Until)
	}
	var numbers []uint64
	err = t.times.scan(key(owner), key(owner, max(first, after+1)), func(k, span []byte) bool {
		overlaps := numberAt(span, 0) <= until && numberAt(span, 1) >= since
		if overlaps && (anyone || slices.Contains(uids, numberAt(span, 2))) {
			numbers = append(numbers, numberAt(k, 1))
		}
		return len(numbers) < pageRows
	})
	return numbers, err
}

// uidsOf lists the users whom a filter names and who have had a job. A name may have stood for several over time.
func (t tables) uidsOf(f *api.JobFilter) ([]uint64, error) {
	var uids []uint64
	err := t.users.scan(nil, nil, func(k, _ []byte) bool {
		uid := numberAt(k, 0)
		if slices.Contains(f.UIDs, uint32(uid)) || slices.Contains(f.Users, string(k[8:])) {
			uids = append(uids, uid)
		}
		return true
	})
	return slices.Compact(uids), err
}

func (t tables) numbersOf(refs []job.Ref, after uint64) ([]uint64, error) {
	var numbers []uint64
	seen := map[job.ID]bool{}
	for _, ref := range refs {
		if seen[ref.ID] {
			continue
		}
		seen[ref.ID] = true
		id := key(uint64(ref.ID))
		err := t.runs.scan(id, id, func(_, number []byte) bool {
			numbers = append(numbers, numberAt(number, 0))
			return true
		})
		if err != nil {
			return nil, err
		}
		enough := len(numbers) + pageRows
		err = t.arrays.scan(id, key(uint64(ref.ID), after+1), func(k, _ []byte) bool {
			numbers = append(numbers, numberAt(k, 1))
			return len(numbers) < enough
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(numbers)
	return slices.DeleteFunc(slices.Compact(numbers), func(n uint64) bool { return n <= after }), nil
}

// Each calls visit with the latest run of every job that a reference names.
func (s *Store) Each(ref job.Ref, visit func(*job.Job)) error {
	f := &api.HistoryFilter{JobFilter: api.JobFilter{Refs: []job.Ref{ref}}}
	for after := uint64(0); ; {
		jobs, next, err := s.Query(f, after)
		for _, j := range jobs {
			visit(j)
		}
		after = next
		if err != nil || next == 0 {
			return err
		}
	}
}
