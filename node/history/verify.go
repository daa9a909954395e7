package history

import (
	"bytes"
	"context"
	"errors"
	"math"
	"time"

	"skerry/internal/wake"
)

const (
	// rowsPerVerification is how many rows Verify checks in one transaction.
	rowsPerVerification = 1000
	// verifyPauseFactor is how many times as long as those took it then pauses, so that it uses a tenth of the time.
	verifyPauseFactor = 9
)

// Verify reads the whole file, slowly, so that damage is found while other replicas still have a sound copy.
// The file remembers any damage, and the next flush replaces it.
func (s *Store) Verify(ctx context.Context) error {
	s.mu.Lock()
	f := s.file
	s.mu.Unlock()

	err := f.read(func(b buckets) error {
		checker := newPageChecker(f.handle, b.rows.Tx(), f.pageSize)
		if err := checker.checkBuckets(math.MaxInt); err != nil {
			return err
		}
		return b.verifyIndexes()
	})
	if err != nil {
		return err
	}

	if err := verifySlowly(ctx, f, buckets.verifyRows); err != nil {
		return err
	}
	if err := verifySlowly(ctx, f, buckets.verifyCatalog); err != nil {
		return err
	}
	return verifySlowly(ctx, f, buckets.verifyTexts)
}

// verifySlowly has verify check one batch after another, each from the key that the last returned, until that is nil.
func verifySlowly(ctx context.Context, f *file, verify func(buckets, []byte) ([]byte, error)) error {
	nextKey := pack(0)
	for {
		began := time.Now()
		err := f.read(func(b buckets) (err error) {
			nextKey, err = verify(b, nextKey)
			return err
		})
		if err != nil || nextKey == nil {
			return err
		}
		if !wake.After(ctx, verifyPauseFactor*time.Since(began)) {
			return ctx.Err()
		}
	}
}

// verifyTexts reads a batch of texts, from a key of the digests index on. It returns the key at which to go on, or nil.
func (b buckets) verifyTexts(from []byte) (next []byte, err error) {
	var batch batchSize
	var readErr error
	scanErr := b.digests.scan(nil, from, func(key, value []byte) bool {
		if batch.full() {
			next = bytes.Clone(key)
			return false
		}
		var text string
		text, readErr = b.readText(textKey(key), unpackStoredText(value))
		batch.add(len(text))
		return readErr == nil
	})
	return next, errors.Join(scanErr, readErr)
}

// verifyIndexes checks all the checksums of the indexes, and that two of them agree on the number of rows.
func (b buckets) verifyIndexes() error {
	itemCounts := map[string]int{}
	for _, x := range b.indexes() {
		err := x.scan(nil, nil, func(_, _ []byte) bool {
			itemCounts[x.name]++
			return true
		})
		if err != nil {
			return err
		}
	}
	// Each row has one item in the runs index, and two in the times index.
	if itemCounts[timesBucket] != 2*itemCounts[runsBucket] {
		return damagef("its indexes disagree on the number of rows")
	}
	return nil
}

// verifyRows checks a batch of rows against the indexes, from a key of the rows bucket on. It returns the key at
// which to go on, or nil after the last row. An index that was damaged before the file had checksums has the right
// sums for its wrong items, so only this finds that damage.
func (b buckets) verifyRows(from []byte) (next []byte, err error) {
	cursor := b.rows.Cursor()
	key, _ := cursor.Seek(from)
	for checked := 0; key != nil && checked < rowsPerVerification; checked++ {
		if err := b.verifyRow(unpack(key, 0)); err != nil {
			return nil, err
		}
		key, _ = cursor.Next()
	}
	if key != nil && bytes.Compare(key, from) <= 0 {
		return nil, damagef("its rows are out of order") // Verify would otherwise go round in a circle.
	}
	return bytes.Clone(key), nil
}

// verifyRow checks that a row can be read, and that each index leads to it.
func (b buckets) verifyRow(number uint64) error {
	row, _, err := b.readRow(number)
	if err != nil {
		return err
	}
	wanted := append(b.ownItems(row), indexItem{index: b.users, key: userKey(row.Job)})
	for _, item := range wanted {
		value, found := item.index.get(item.key)
		ofFormat1 := item.index.name == arraysBucket && len(value) == 0
		if !found || !ofFormat1 && !bytes.Equal(value, item.value) {
			return damagef("the index of %s is wrong about row %d", item.index.name, number)
		}
	}
	firstOfDay, found := b.days.get(dayKey(row.Job.Ended))
	if !found || unpack(firstOfDay, 0) > number {
		return damagef("the index of days is wrong about row %d", number)
	}
	return nil
}
