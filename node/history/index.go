package history

import (
	"bytes"
	"errors"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// index is a bucket with checksums, which bbolt does not have. Keys that differ only in the last byte of their
// leading numbers form a group, and a second bucket holds each group's sum. A reader checks every group that it
// touches, so an entry that is changed, lost or out of place is an error and never a shorter answer.
type index struct {
	name          string
	groupSize     int // The length of the prefix that a group shares.
	entries, sums *bolt.Bucket
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// weight is what an entry adds to its group's sum. It is never zero, so only an empty group has no sum.
func weight(k, v []byte) uint64 {
	return 1<<40 + uint64(len(k))<<32 + uint64(crc32.Update(crc32.Checksum(k, castagnoli), castagnoli, v))
}

// get is not checked, so it serves only to change the index. A change never hides damage from scan.
func (x index) get(k []byte) (v []byte, found bool) {
	at, v := x.entries.Cursor().Seek(k)
	return v, bytes.Equal(at, k)
}

func (x index) put(k, v []byte) error {
	change := weight(k, v)
	if old, found := x.get(k); found {
		change -= weight(k, old)
	}
	return asDamage(errors.Join(x.addToSum(k, change), x.entries.Put(k, v)))
}

func (x index) delete(k []byte) error {
	old, found := x.get(k)
	if !found {
		return damagef("the index of %s lacks %x", x.name, k)
	}
	return asDamage(errors.Join(x.addToSum(k, -weight(k, old)), x.entries.Delete(k)))
}

// asDamage sorts out the errors of a change in memory, which only a damaged page can cause.
func asDamage(err error) error {
	if err != nil {
		return damagef("%v", err)
	}
	return nil
}

func (x index) addToSum(k []byte, change uint64) error {
	group := k[:x.groupSize]
	if old := x.sums.Get(group); old != nil {
		change += numberAt(old, 0)
	}
	if change == 0 {
		return x.sums.Delete(group)
	}
	return x.sums.Put(group, key(change))
}

// scan visits in order the entries that have the prefix, from a key on, until visit returns false.
func (x index) scan(prefix, from []byte, visit func(k, v []byte) bool) error {
	start := from[:min(len(from), x.groupSize)]
	within := prefix[:min(len(prefix), x.groupSize)]
	entries := x.entries.Cursor()
	sums := x.sums.Cursor()
	k, v := entries.Seek(start)
	var checked [][2][]byte
	var previous []byte
	for group, want := sums.Seek(start); group != nil && bytes.HasPrefix(group, within); group, want = sums.Next() {
		checked = checked[:0]
		var sum uint64
		for ; bytes.HasPrefix(k, group) && bytes.Compare(k, previous) > 0; k, v = entries.Next() {
			sum += weight(k, v)
			checked = append(checked, [2][]byte{k, v})
			previous = k
		}
		if sum != numberAt(want, 0) {
			return damagef("the index of %s has a wrong checksum", x.name)
		}
		for _, entry := range checked {
			wanted := bytes.HasPrefix(entry[0], prefix) && bytes.Compare(entry[0], from) >= 0
			if wanted && !visit(entry[0], entry[1]) {
				return nil
			}
		}
	}
	if k != nil && (bytes.HasPrefix(k, within) || bytes.Compare(k, start) < 0) {
		return damagef("the index of %s has an entry with no checksum", x.name)
	}
	return nil
}

// tables is the buckets of one transaction.
type tables struct {
	rows                             *bolt.Bucket
	runs, arrays, times, users, days index
}

// newTables names the indexes, and opens nothing.
func newTables() tables {
	return tables{
		runs:   index{name: runBucket, groupSize: 7},
		arrays: index{name: arrayBucket, groupSize: 15},
		times:  index{name: timeBucket, groupSize: 15},
		users:  index{name: userBucket, groupSize: 7},
		days:   index{name: dayBucket, groupSize: 7},
	}
}

func (t *tables) indexes() []*index {
	return []*index{&t.runs, &t.arrays, &t.times, &t.users, &t.days}
}

func tablesOf(tx *bolt.Tx) (tables, error) {
	t := newTables()
	var missing error
	open := func(name string) *bolt.Bucket {
		bucket := tx.Bucket([]byte(name))
		if bucket == nil {
			missing = damagef("its bucket %q is missing", name)
			return nil
		}
		bucket.FillPercent = 0.95 // Keys nearly always rise.
		return bucket
	}
	t.rows = open(rowBucket)
	for _, x := range t.indexes() {
		x.entries = open(x.name)
		x.sums = open(x.name + sumSuffix)
	}
	return t, missing
}

// prepareBuckets makes the buckets of a fresh file, and in any file sums up the indexes as they are.
// Whether they agree with the rows is left to [Store.Verify], which takes much longer.
func prepareBuckets(tx *bolt.Tx, fresh bool) error {
	t := newTables()
	var names []string
	if fresh {
		names = []string{metaBucket, rowBucket, runBucket, arrayBucket, timeBucket, userBucket, dayBucket}
	}
	for _, x := range t.indexes() {
		err := tx.DeleteBucket([]byte(x.name + sumSuffix))
		if err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
			return asDamage(err)
		}
		names = append(names, x.name+sumSuffix)
	}
	for _, name := range names {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return asDamage(err)
		}
	}
	t, err := tablesOf(tx)
	if err != nil {
		return err
	}
	for _, x := range t.indexes() {
		if err := x.entries.ForEach(func(k, v []byte) error { return x.addToSum(k, weight(k, v)) }); err != nil {
			return asDamage(err)
		}
	}
	return nil
}
