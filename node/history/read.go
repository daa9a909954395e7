package history

import (
	"bytes"
	"iter"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"skerry/job"
	"skerry/node/api"
)

// A page ends at either bound, so that memory and the length of a transaction do not grow with history.
const (
	pageRows  = 5000
	pageBytes = 16 << 20
)

func (s *Store) view(read func(tables) error) error {
	_ = s.Flush() // With a full disk, what is stored can still be read; the periodic flush reports it.
	return s.read(func(tx *bolt.Tx) error {
		t, err := tablesOf(tx)
		if err != nil {
			return err
		}
		return read(t)
	})
}

// Query returns a page of the rows that a filter picks, from those numbered above after.
// The next page starts above next, which is zero after the last.
func (s *Store) Query(f *api.HistoryFilter, after uint64) (jobs []*job.Job, next uint64, err error) {
	err = s.view(func(t tables) error {
		rows, size := 0, 0
		for n := range t.candidates(f, after) {
			value := t.rows.Get(key(n))
			if value == nil { // Abandoned.
				continue
			}
			row, err := s.decode(n, value)
			if err != nil {
				return err
			}
			if !row.Rerun || f.Duplicates {
				if j := Pick(f, row.Job); j != nil {
					jobs = append(jobs, j)
				}
			}
			if rows, size = rows+1, size+len(value); rows == pageRows || size > pageBytes {
				next = n
				break
			}
		}
		return nil
	})
	return jobs, next, err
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

// candidates yields, rising, the numbers of the rows that the indexes cannot rule out.
func (t tables) candidates(f *api.HistoryFilter, after uint64) iter.Seq[uint64] {
	if len(f.Refs) > 0 {
		return slices.Values(t.numbersOf(f.Refs, after))
	}
	anyone, uids := len(f.UIDs)+len(f.Users) == 0, t.uidsOf(&f.JobFilter)
	var owner uint64
	if len(uids) == 1 {
		owner = uids[0] + 1
	}
	since, until := seconds(f.Since), uint64(math.MaxUint64)
	if !f.Until.IsZero() {
		until = seconds(f.Until)
	}
	first := uint64(math.MaxUint64)
	days := t.days.Cursor()
	for k, v := days.Seek(key(dayOf(f.Since))); k != nil; k, v = days.Next() {
		first = min(first, numberAt(v, 0))
	}
	return func(yield func(uint64) bool) {
		c := t.times.Cursor()
		for k, span := c.Seek(key(owner, max(first, after+1))); k != nil && numberAt(k, 0) == owner; k, span = c.Next() {
			picked := numberAt(span, 0) <= until && numberAt(span, 1) >= since && (anyone || slices.Contains(uids, numberAt(span, 2)))
			if picked && !yield(numberAt(k, 1)) {
				return
			}
		}
	}
}

// uidsOf lists the users whom a filter names and who have had a job. A name may have stood for several over time.
func (t tables) uidsOf(f *api.JobFilter) (uids []uint64) {
	c := t.users.Cursor()
	for k, _ := c.First(); k != nil; k, _ = c.Next() {
		if uid := numberAt(k, 0); slices.Contains(f.UIDs, uint32(uid)) || slices.Contains(f.Users, string(k[8:])) {
			uids = append(uids, uid)
		}
	}
	return slices.Compact(uids)
}

func (t tables) numbersOf(refs []job.Ref, after uint64) []uint64 {
	var numbers []uint64
	runs, arrays := t.runs.Cursor(), t.arrays.Cursor()
	for _, ref := range refs {
		id := key(uint64(ref.ID))
		for k, v := runs.Seek(id); bytes.HasPrefix(k, id); k, v = runs.Next() {
			numbers = append(numbers, numberAt(v, 0))
		}
		found := 0
		for k, _ := arrays.Seek(key(uint64(ref.ID), after+1)); bytes.HasPrefix(k, id) && found < pageRows; k, _ = arrays.Next() {
			numbers, found = append(numbers, numberAt(k, 1)), found+1
		}
	}
	slices.Sort(numbers)
	return slices.DeleteFunc(slices.Compact(numbers), func(n uint64) bool { return n <= after })
}

// Each calls visit with the latest run of every job that a reference names.
func (s *Store) Each(ref job.Ref, visit func(*job.Job)) error {
	f := &api.HistoryFilter{JobFilter: api.JobFilter{Refs: []job.Ref{ref}}}
	for after := uint64(0); ; {
		jobs, next, err := s.Query(f, after)
		for _, j := range jobs {
			visit(j)
		}
		if after = next; err != nil || next == 0 {
			return err
		}
	}
}
