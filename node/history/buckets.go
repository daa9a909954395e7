package history

// This file opens and creates the buckets. The package's overview has a table of what each holds.

import (
	"errors"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	metaBucket   = "meta"
	rowsBucket   = "rows"
	runsBucket   = "runs"
	arraysBucket = "arrays"
	timesBucket  = "times"
	usersBucket  = "users"
	daysBucket   = "days"

	// sumsSuffix follows the name of an index in the name of the bucket with its checksums.
	sumsSuffix = ".sums"
)

// fillPercent is how full bbolt leaves a page when it splits one. Keys nearly always rise, so little room is needed.
const fillPercent = 0.95

// buckets is the rows and their indexes, as one transaction sees them. It is valid until that transaction ends.
type buckets struct {
	rows   *bolt.Bucket
	runs   index
	arrays index
	times  index
	users  index
	days   index
}

// unopenedBuckets describes the indexes, and opens nothing.
func unopenedBuckets() buckets {
	// Items have a checksum in common if their keys agree up to the last byte of the first or the second number.
	const (
		byFirstNumber  = numberSize - 1
		bySecondNumber = 2*numberSize - 1
	)
	return buckets{
		runs:   index{name: runsBucket, groupPrefixSize: byFirstNumber},
		arrays: index{name: arraysBucket, groupPrefixSize: bySecondNumber},
		times:  index{name: timesBucket, groupPrefixSize: bySecondNumber},
		users:  index{name: usersBucket, groupPrefixSize: byFirstNumber},
		days:   index{name: daysBucket, groupPrefixSize: byFirstNumber},
	}
}

func (b *buckets) indexes() []*index {
	return []*index{&b.runs, &b.arrays, &b.times, &b.users, &b.days}
}

// openBuckets opens all the buckets but that of the metadata. It is damage if one is missing.
func openBuckets(tx *bolt.Tx) (buckets, error) {
	var missing error
	open := func(name string) *bolt.Bucket {
		bucket := tx.Bucket([]byte(name))
		if bucket == nil {
			missing = damagef("its bucket %q is missing", name)
			return nil
		}
		bucket.FillPercent = fillPercent
		return bucket
	}
	b := unopenedBuckets()
	b.rows = open(rowsBucket)
	for _, x := range b.indexes() {
		x.items = open(x.name)
		x.sums = open(x.name + sumsSuffix)
	}
	return b, missing
}

// createBuckets gives a new file all its buckets but those of the checksums, which rebuildSums adds.
func createBuckets(tx *bolt.Tx) error {
	names := []string{metaBucket, rowsBucket, runsBucket, arraysBucket, timesBucket, usersBucket, daysBucket}
	for _, name := range names {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return asDamage(err)
		}
	}
	return nil
}

// rebuildSums computes the checksums of the indexes as they are. Whether the indexes agree with the rows is left to
// [Store.Verify], which takes much longer.
func rebuildSums(tx *bolt.Tx) error {
	unopened := unopenedBuckets()
	for _, x := range unopened.indexes() {
		if err := recreateBucket(tx, x.name+sumsSuffix); err != nil {
			return asDamage(err)
		}
	}
	b, err := openBuckets(tx)
	if err != nil {
		return err
	}
	for _, x := range b.indexes() {
		err := x.items.ForEach(func(key, value []byte) error {
			return x.addToSum(key, itemChecksum(key, value))
		})
		if err != nil {
			return asDamage(err)
		}
	}
	return nil
}

// recreateBucket leaves an empty bucket of that name, whether or not there was one.
func recreateBucket(tx *bolt.Tx, name string) error {
	err := tx.DeleteBucket([]byte(name))
	if err != nil && !errors.Is(err, bolterrors.ErrBucketNotFound) {
		return err
	}
	_, err = tx.CreateBucket([]byte(name))
	return err
}
