package history

import (
	"bytes"
	"context"
	"math"
	"time"

	"skerry/internal/wake"
)

// Verify takes this many rows at a time, and then rests for this many times as long as they took.
const (
	verifyBatch = 1000
	verifyRest  = 9
)

// Verify reads the whole file, slowly, so that damage is found while other replicas still have a sound copy.
// The next flush acts on what it finds.
func (s *Store) Verify(ctx context.Context) error {
	s.mu.Lock()
	f := s.file
	s.mu.Unlock()
	err := f.read(func(t tables) error {
		tx := t.rows.Tx()
		if err := newPageChecker(f.handle, tx, f.pageSize).checkBuckets(tx, math.MaxInt); err != nil {
			return err
		}
		return t.verifyIndexes()
	})
	if err != nil {
		return err
	}
	for from := key(0); from != nil; {
		began := time.Now()
		err := f.read(func(t tables) (err error) {
			from, err = t.verifyRows(from)
			return err
		})
		if err != nil {
			return err
		}
		if from != nil && !wake.After(ctx, verifyRest*time.Since(began)) {
			return ctx.Err()
		}
	}
	return nil
}

// verifyIndexes checks every sum, and that the runs are as many as the rows.
func (t tables) verifyIndexes() error {
	counts := map[string]int{}
	for _, x := range t.indexes() {
		err := x.scan(nil, nil, func(_, _ []byte) bool {
			counts[x.name]++
			return true
		})
		if err != nil {
			return err
		}
	}
	if counts[timeBucket] != 2*counts[runBucket] {
		return damagef("its indexes disagree on the number of rows")
	}
	return nil
}

// verifyRows checks a batch of rows against their indexes, and returns the key of the next row, if any.
// Damage from before the file had checksums went into the sums, and shows only here.
func (t tables) verifyRows(from []byte) (next []byte, err error) {
	c := t.rows.Cursor()
	k, _ := c.Seek(from)
	for done := 0; k != nil && done < verifyBatch; done++ {
		if err := t.verifyRow(numberAt(k, 0)); err != nil {
			return nil, err
		}
		k, _ = c.Next()
	}
	if k != nil && bytes.Compare(k, from) <= 0 {
		return nil, damagef("its rows are out of order")
	}
	return bytes.Clone(k), nil
}

func (t tables) verifyRow(n uint64) error {
	row, _, err := t.row(n)
	if err != nil {
		return err
	}
	for _, e := range append(t.entriesOf(row), entry{index: t.users, key: userKey(row.Job)}) {
		if value, found := e.index.get(e.key); !found || !bytes.Equal(value, e.value) {
			return damagef("the index of %s is wrong about row %d", e.index.name, n)
		}
	}
	if first, found := t.days.get(key(dayOf(row.Job.Ended))); !found || numberAt(first, 0) > n {
		return damagef("the index of days is wrong about row %d", n)
	}
	return nil
}
