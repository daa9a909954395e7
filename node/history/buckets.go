package history

// This file opens and creates the buckets. The package's overview has a table of what each holds.

import (
	"errors"
	"slices"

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

	// These hold the programs of batch jobs. A file of the first release lacks them.
	textsBucket   = "texts"
	digestsBucket = "digests"
	agesBucket    = "ages"
	ownersBucket  = "owners"

	// catalogBucket is made from the rows, and may lack any of its blocks.
	catalogBucket = "catalog"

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

	texts   *bolt.Bucket
	digests index
	ages    index
	owners  index

	catalog *bolt.Bucket
}

// unopenedBuckets describes the indexes, and opens nothing.
func unopenedBuckets() buckets {
	// Items have a checksum in common if their keys agree up to the last byte of the first or the second number.
	const (
		byFirstNumber  = numberSize - 1
		bySecondNumber = 2*numberSize - 1
	)
	// Texts have one in common if they have one owner, and either the first byte of their digests or, give or take a
	// few seconds, their last use.
	const (
		byDigest = numberSize + 1
		byMoment = numberSize + 4
	)
	return buckets{
		runs:   index{name: runsBucket, groupPrefixSize: byFirstNumber},
		arrays: index{name: arraysBucket, groupPrefixSize: bySecondNumber},
		times:  index{name: timesBucket, groupPrefixSize: bySecondNumber},
		users:  index{name: usersBucket, groupPrefixSize: byFirstNumber},
		days:   index{name: daysBucket, groupPrefixSize: byFirstNumber},

		digests: index{name: digestsBucket, groupPrefixSize: byDigest},
		ages:    index{name: agesBucket, groupPrefixSize: byMoment},
		owners:  index{name: ownersBucket, groupPrefixSize: byFirstNumber},
	}
}

func (b *buckets) indexes() []*index {
	return []*index{&b.runs, &b.arrays, &b.times, &b.users, &b.days, &b.digests, &b.ages, &b.owners}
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
	b.texts = open(textsBucket)
	b.catalog = open(catalogBucket)
	for _, x := range b.indexes() {
		x.items = open(x.name)
		x.sums = open(x.name + sumsSuffix)
	}
	return b, missing
}

// createBuckets gives a new file its buckets of rows, but for those of the checksums, which rebuildSums adds.
func createBuckets(tx *bolt.Tx) error {
	return createEach(tx, metaBucket, rowsBucket, runsBucket, arraysBucket, timesBucket, usersBucket, daysBucket)
}

func textBucketNames() []string {
	return []string{textsBucket, digestsBucket, agesBucket, ownersBucket}
}

// hasTextBuckets reports whether the file has any of them. If it has only some, that is damage.
func hasTextBuckets(tx *bolt.Tx) bool {
	return slices.ContainsFunc(textBucketNames(), func(name string) bool { return tx.Bucket([]byte(name)) != nil })
}

func createEach(tx *bolt.Tx, names ...string) error {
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
