package history

import (
	"time"

	"skerry/node/state"
)

// insert adds a row, in place of an earlier one of the same run.
func (t tables) insert(row state.Row) error {
	j := row.Job
	n := row.Number
	if number, found := t.runs.get(runKey(j)); found {
		old, _, err := t.row(numberAt(number, 0))
		if err != nil || old.Number >= n {
			return err
		}
		if err := t.remove(old); err != nil {
			return err
		}
	}
	if _, taken := t.times.get(key(0, n)); taken { // A salvage may meet a row that a rewind has dropped.
		return nil
	}
	entries := t.entriesOf(row)
	if _, found := t.users.get(userKey(j)); !found {
		entries = append(entries, entry{t.users, userKey(j), []byte{}})
	}
	day := key(dayOf(j.Ended))
	if first, found := t.days.get(day); !found || n < numberAt(first, 0) {
		entries = append(entries, entry{t.days, day, key(n)})
	}
	for _, e := range entries {
		if err := e.index.put(e.key, e.value); err != nil {
			return err
		}
	}
	return asDamage(t.rows.Put(key(n), encode(row)))
}

func (t tables) remove(row state.Row) error {
	for _, e := range t.entriesOf(row) {
		if err := e.index.delete(e.key); err != nil {
			return err
		}
	}
	return asDamage(t.rows.Delete(key(row.Number)))
}

// removeBatch keeps the memory that a removal takes small.
const removeBatch = 5000

// removeWhile removes a batch of the rows above after, up to the first that is to stay.
// It reports whether more may remain.
func (t tables) removeWhile(after uint64, unwanted func(state.Row) bool) (more bool, err error) {
	var rows []state.Row
	err = t.eachRow(after, func(row state.Row, _ int) bool {
		if !unwanted(row) {
			return false
		}
		rows = append(rows, row)
		return len(rows) < removeBatch
	})
	if err != nil {
		return false, err
	}
	for _, row := range rows {
		if err := t.remove(row); err != nil {
			return false, err
		}
	}
	return len(rows) == removeBatch, nil
}

func (t tables) removeAbove(last uint64) (err error) {
	for more := true; more; {
		more, err = t.removeWhile(last, func(state.Row) bool { return true })
	}
	return err
}

// Prune removes a batch of the oldest jobs that ended before a time, and reports whether more may remain.
func (s *Store) Prune(before time.Time) (more bool, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	err = s.flush(func(t tables) (err error) {
		more, err = t.removeWhile(0, func(row state.Row) bool { return row.Job.Ended.Before(before) })
		return err
	})
	return more, err
}
