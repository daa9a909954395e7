package history

import (
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"

	"skerry/job"
	"skerry/job/wire"
	"skerry/node/state"
)

// tables is the buckets of one transaction.
type tables struct{ meta, rows, runs, arrays, times, users, days *bolt.Bucket }

func tablesOf(tx *bolt.Tx) (t tables, err error) {
	for name, bucket := range map[string]**bolt.Bucket{
		metaBucket: &t.meta, rowBucket: &t.rows, runBucket: &t.runs, arrayBucket: &t.arrays,
		timeBucket: &t.times, userBucket: &t.users, dayBucket: &t.days,
	} {
		if *bucket = tx.Bucket([]byte(name)); *bucket == nil {
			if *bucket, err = tx.CreateBucket([]byte(name)); err != nil {
				return t, err
			}
		}
		(*bucket).FillPercent = 0.95 // Keys nearly always rise.
	}
	return t, nil
}

func write(tx *bolt.Tx, m meta, rows []state.Row) error {
	t, err := tablesOf(tx)
	for i := 0; err == nil && i < len(rows); i++ {
		err = t.insert(rows[i])
	}
	if err != nil {
		return err
	}
	return t.meta.Put([]byte(metaBucket), wire.Marshal(m))
}

func runKey(j *job.Job) []byte { return key(uint64(j.ID), uint64(j.Attempt)) }

// insert adds a row, in place of an earlier one of the same run.
func (t tables) insert(row state.Row) error {
	j, n := row.Job, row.Number
	if old := t.runs.Get(runKey(j)); old != nil {
		if numberAt(old, 0) > n {
			return nil
		}
		if err := t.remove(j, numberAt(old, 0)); err != nil {
			return err
		}
	}
	span := key(seconds(j.Submitted), seconds(j.Ended), uint64(j.User.UID))
	err := errors.Join(
		t.rows.Put(key(n), encode(row)), t.runs.Put(runKey(j), key(n)),
		t.times.Put(key(0, n), span), t.times.Put(key(uint64(j.User.UID)+1, n), span),
	)
	if j.Array != nil {
		err = errors.Join(err, t.arrays.Put(key(uint64(j.Array.ID), n), nil))
	}
	if user := append(key(uint64(j.User.UID)), j.User.Name...); t.users.Get(user) == nil {
		err = errors.Join(err, t.users.Put(user, []byte{}))
	}
	if first := t.days.Get(key(dayOf(j.Ended))); first == nil || n < numberAt(first, 0) {
		err = errors.Join(err, t.days.Put(key(dayOf(j.Ended)), key(n)))
	}
	return err
}

func (t tables) remove(j *job.Job, n uint64) error {
	err := errors.Join(t.rows.Delete(key(n)), t.runs.Delete(runKey(j)), t.times.Delete(key(0, n)), t.times.Delete(key(uint64(j.User.UID)+1, n)))
	if j.Array != nil {
		err = errors.Join(err, t.arrays.Delete(key(uint64(j.Array.ID), n)))
	}
	return err
}

// pruneBatch keeps one transaction, and the memory that it takes, small.
const pruneBatch = 5000

// Prune removes a batch of the oldest jobs that ended before a time, and reports whether more may remain.
func (s *Store) Prune(before time.Time) (more bool, err error) {
	err = s.update(func(tx *bolt.Tx) error {
		t, err := tablesOf(tx)
		if err != nil {
			return err
		}
		var old []state.Row
		c := t.rows.Cursor()
		for k, v := c.First(); k != nil && len(old) < pruneBatch; k, v = c.Next() {
			row, err := s.decode(numberAt(k, 0), v)
			if err != nil {
				continue // Its indexes cannot be found, and it is being fetched.
			}
			if !row.Job.Ended.Before(before) {
				break
			}
			old = append(old, row)
		}
		for _, row := range old {
			err = errors.Join(err, t.remove(row.Job, row.Number))
		}
		more = len(old) == pruneBatch
		return err
	})
	return more, err
}
