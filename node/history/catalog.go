package history

// This file keeps the catalog, and scans it. The package's overview says what it is for.

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"skerry/internal/checksum"
	"skerry/job"
	"skerry/node/state"
)

const (
	// blockRows is how many numbers a block covers. Every scan decodes the rows after the last whole block.
	blockRows = 256
	// maxBlocksMade bounds the blocks that one write adds, or that one batch of a scan has to do without.
	maxBlocksMade = 16
	// maxBlocksScanned bounds a batch of a scan, for which other users' reads wait.
	maxBlocksScanned = 512
)

// dropBlockOf must follow each change to a row. The bucket's sequence is the first block that may be missing.
func (b buckets) dropBlockOf(number uint64) error {
	block := number / blockRows
	if block < b.catalog.Sequence() {
		if err := b.catalog.SetSequence(block); err != nil {
			return asDamage(err)
		}
	}
	return asDamage(b.catalog.Delete(pack(block)))
}

// extendCatalog makes some of the missing blocks whose rows have all come, and reports whether more remain.
func (b buckets) extendCatalog(meta metadata) (more bool, err error) {
	complete := meta.Last
	if !meta.Gap.Empty() {
		complete = meta.Gap.After
	}
	end := (complete + 1) / blockRows
	first, _ := b.rows.Cursor().First()
	if first == nil {
		return false, nil
	}
	block := max(b.catalog.Sequence(), unpack(first, 0)/blockRows)
	for made := 0; block < end && made < maxBlocksMade; block++ {
		if b.catalog.Get(pack(block)) != nil {
			continue
		}
		made++
		summaries, err := b.summarizeBlock(block)
		if err != nil {
			return false, err
		}
		value := checksum.Castagnoli.Append(nil, append(pack(block), encodeBlock(summaries)...))
		if err := b.catalog.Put(pack(block), value); err != nil {
			return false, asDamage(err)
		}
	}
	return block < end, asDamage(b.catalog.SetSequence(block))
}

// summarizeBlock reads the rows of a block themselves.
func (b buckets) summarizeBlock(block uint64) (summaries []Summary, err error) {
	after := max(1, block*blockRows) - 1
	err = b.eachRow(after, func(row state.Row, _ int) bool {
		if row.Number/blockRows != block {
			return false
		}
		summaries = append(summaries, summaryOfRow(row))
		return true
	})
	return summaries, err
}

// openBlock checks a value of the catalog, which repeats its key so that the checksum covers that too.
func openBlock(key, value []byte) ([]byte, error) {
	body, ok := checksum.Castagnoli.Open(value)
	if !ok || !bytes.HasPrefix(body, key) {
		return nil, damagef("block %x of its catalog is changed", key)
	}
	return body[numberSize:], nil
}

// verifyCatalog checks a batch of blocks, from a key on. It returns the key at which to go on, or nil.
func (b buckets) verifyCatalog(from []byte) (next []byte, err error) {
	cursor := b.catalog.Cursor()
	key, value := cursor.Seek(from)
	for checked := 0; key != nil && checked < maxBlocksScanned; checked++ {
		if _, err := openBlock(key, value); err != nil {
			return nil, err
		}
		key, value = cursor.Next()
	}
	if key != nil && bytes.Compare(key, from) <= 0 {
		return nil, damagef("its catalog is out of order") // Verify would otherwise go round in a circle.
	}
	return bytes.Clone(key), nil
}

func hasCatalog(tx *bolt.Tx) bool { return tx.Bucket([]byte(catalogBucket)) != nil }

// Scan is a walk through the summaries of rows, from the newest to the oldest.
type Scan struct {
	// Before leaves out the rows with this number and above, unless it is zero.
	Before uint64
	// Since lets the walk stop where all the jobs have ended earlier. Some such jobs are visited all the same.
	Since time.Time
	// Visit returns false to end the walk. The summary lasts only for the call, and so does read, which gets its job.
	Visit func(summary *Summary, read func() (*job.Job, error)) (bool, error)
}

// Scan walks a batch of rows. To go on, pass next as Before; next is zero when the walk has ended.
// A run whose row is corrected between two batches may be missed.
func (s *Store) Scan(scan Scan) (next uint64, err error) {
	var scanErr error
	err = s.readWhole(func(v view) error {
		if v.isFilling {
			return ErrIncomplete // A scan takes the unflushed rows for the newest.
		}
		// This is not tried again after a repair, since Visit would see some rows twice.
		scanErr = v.file.read(func(b buckets) (err error) {
			next, err = v.scan(b, scan)
			return err
		})
		return nil
	})
	return next, errors.Join(err, scanErr)
}

func (v view) scan(b buckets, scan Scan) (next uint64, err error) {
	before := min(cmp.Or(scan.Before, math.MaxUint64), v.meta.Last+1)
	replaced := map[uint64]bool{} // These rows of the file have later ones in memory.
	seen := map[job.Run]bool{}
	for _, row := range slices.Backward(v.unflushed) {
		if seen[row.Job.Run()] {
			continue
		}
		seen[row.Job.Run()] = true
		if stored, found := b.runs.get(runKey(row.Job)); found {
			replaced[unpack(stored, 0)] = true
		}
		if row.Number >= before {
			continue
		}
		more, err := scan.Visit(new(summaryOfRow(row)), func() (*job.Job, error) { return row.Job, nil })
		if err != nil || !more {
			return 0, err
		}
	}
	if len(v.unflushed) > 0 {
		before = min(before, v.unflushed[0].Number)
	}
	return b.scanFile(scan, before, replaced)
}

func (b buckets) scanFile(scan Scan, before uint64, replaced map[uint64]bool) (next uint64, err error) {
	lowest, err := b.firstRowEndedSince(scan.Since)
	first, _ := b.rows.Cursor().First()
	if err != nil || first == nil {
		return 0, err
	}
	lowest = max(lowest, unpack(first, 0))

	var current *Summary
	read := func() (*job.Job, error) {
		row, _, err := b.readRow(current.Row)
		return row.Job, err
	}
	reader := blockReader{buckets: b}
	for scanned := 0; before > lowest; scanned++ {
		if scanned == maxBlocksScanned || reader.missing == maxBlocksMade {
			return before, nil
		}
		block := (before - 1) / blockRows
		summaries, err := reader.read(block)
		if err != nil {
			return 0, err
		}
		for i := len(summaries) - 1; i >= 0; i-- {
			current = &summaries[i]
			if current.Row >= before || len(replaced) > 0 && replaced[current.Row] {
				continue
			}
			if more, err := scan.Visit(current, read); err != nil || !more {
				return 0, err
			}
		}
		before = block * blockRows
	}
	return 0, nil
}

// blockReader takes blocks from the catalog, and makes those that it lacks from their rows.
type blockReader struct {
	buckets
	decoder blockDecoder
	missing int
}

func (r *blockReader) read(block uint64) ([]Summary, error) {
	key := pack(block)
	value := r.catalog.Get(key)
	if value == nil {
		r.missing++
		return r.summarizeBlock(block)
	}
	encoded, err := openBlock(key, value)
	if err != nil {
		return nil, err
	}
	return r.decoder.decode(encoded), nil
}
