package history

// This file encodes rows, and reads them within a transaction.

import (
	"skerry/internal/checksum"
	"skerry/internal/wire"
	"skerry/node/state"
)

// encodeRow returns a value of the rows bucket: a checksum, and then the row.
func encodeRow(row state.Row) []byte {
	return checksum.IEEE.Append(nil, wire.Marshal(withoutValues(row)))
}

// decodeRow reports false for a value that is damaged, or is no row at all.
func decodeRow(value []byte) (row state.Row, ok bool) {
	body, ok := checksum.IEEE.Open(value)
	if !ok {
		return row, false
	}
	err := wire.Unmarshal(body, &row)
	return row, err == nil && row.Job != nil
}

// readRow reads a row that an index has named, so it is damage if the row is missing.
func (b buckets) readRow(number uint64) (row state.Row, storedSize int, err error) {
	value := b.rows.Get(pack(number))
	row, ok := decodeRow(value)
	if !ok || row.Number != number {
		return row, 0, damagef("row %d is lost or changed", number)
	}
	return row, len(value), nil
}

// eachRow visits the rows numbered above after in rising order, until visit returns false.
// It follows the times index, because a walk through the rows bucket itself would not notice a missing row.
func (b buckets) eachRow(after uint64, visit func(row state.Row, storedSize int) bool) error {
	var readErr error
	scanErr := b.times.scan(pack(allUsersSection), pack(allUsersSection, after+1), func(key, _ []byte) bool {
		row, storedSize, err := b.readRow(rowNumberOf(key))
		if err != nil {
			readErr = err
			return false
		}
		return visit(row, storedSize)
	})
	if scanErr != nil {
		return scanErr
	}
	return readErr
}
