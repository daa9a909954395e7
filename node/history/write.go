package history

// This file inserts and removes rows within a transaction, and keeps the indexes in step with them.

import "skerry/node/state"

// maxRemovedRows bounds the rows that one removal holds in memory.
const maxRemovedRows = 5000

// indexItem is a key and value, with the index in which they belong.
type indexItem struct {
	index index
	key   []byte
	value []byte
}

// ownItems lists the index items that belong to one row alone, and so come and go with it.
func (b buckets) ownItems(row state.Row) []indexItem {
	j := row.Job
	summary := packSummary(j)
	items := []indexItem{
		{index: b.runs, key: runKey(j), value: pack(row.Number)},
		{index: b.times, key: pack(allUsersSection, row.Number), value: summary},
		{index: b.times, key: pack(userSection(uint64(j.User.UID)), row.Number), value: summary},
	}
	if j.Array != nil {
		key := pack(uint64(j.Array.ID), row.Number)
		items = append(items, indexItem{index: b.arrays, key: key, value: packSpan(j.Array.Indexes())})
	}
	return items
}

// missingCommonItems lists what the users and days indexes need for a new row, and do not have yet.
// Their items serve many rows, and are never removed.
func (b buckets) missingCommonItems(row state.Row) []indexItem {
	var items []indexItem
	user := userKey(row.Job)
	if _, found := b.users.get(user); !found {
		items = append(items, indexItem{index: b.users, key: user, value: []byte{}})
	}
	day := dayKey(row.Job.Ended)
	if firstOfDay, found := b.days.get(day); !found || row.Number < unpack(firstOfDay, 0) {
		items = append(items, indexItem{index: b.days, key: day, value: pack(row.Number)})
	}
	return items
}

// insert adds a row in place of any earlier row of the same run. It does nothing if the file has this row or a later
// one of that run, so rows may be inserted in any order, and more than once.
func (b buckets) insert(row state.Row) error {
	if value, found := b.runs.get(runKey(row.Job)); found {
		stored, _, err := b.readRow(unpack(value, 0))
		if err != nil {
			return err
		}
		if stored.Number >= row.Number {
			return nil
		}
		if err := b.remove(stored); err != nil {
			return err
		}
	}
	// A salvage may find, in a free page, a row that a rewind has dropped. Its number then belongs to another row.
	if _, taken := b.times.get(pack(allUsersSection, row.Number)); taken {
		return nil
	}

	items := append(b.ownItems(row), b.missingCommonItems(row)...)
	for _, item := range items {
		if err := item.index.put(item.key, item.value); err != nil {
			return err
		}
	}
	if err := b.dropBlockOf(row.Number); err != nil {
		return err
	}
	return asDamage(b.rows.Put(pack(row.Number), encodeRow(row)))
}

func (b buckets) remove(row state.Row) error {
	for _, item := range b.ownItems(row) {
		if err := item.index.delete(item.key); err != nil {
			return err
		}
	}
	if err := b.dropBlockOf(row.Number); err != nil {
		return err
	}
	return asDamage(b.rows.Delete(pack(row.Number)))
}

// removeWhile removes the rows numbered above after, in rising order, up to the first that is not unwanted.
// It removes at most maxRemovedRows, and reports whether more may remain.
func (b buckets) removeWhile(after uint64, unwanted func(state.Row) bool) (more bool, err error) {
	// The rows are collected first, because a bucket must not change under a cursor.
	var rows []state.Row
	err = b.eachRow(after, func(row state.Row, _ int) bool {
		if !unwanted(row) {
			return false
		}
		rows = append(rows, row)
		return len(rows) < maxRemovedRows
	})
	if err != nil {
		return false, err
	}
	for _, row := range rows {
		if err := b.remove(row); err != nil {
			return false, err
		}
	}
	return len(rows) == maxRemovedRows, nil
}

// removeAbove removes all the rows numbered above last.
func (b buckets) removeAbove(last uint64) error {
	for {
		more, err := b.removeWhile(last, func(state.Row) bool { return true })
		if err != nil || !more {
			return err
		}
	}
}
