package history

// This file opens a bbolt file, checks as much of it as a quick start allows, and prepares it for use.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"skerry/internal/durable"
	"skerry/node/api"
)

const (
	// fileLockTimeout is how long to wait for another process that has the file open.
	fileLockTimeout = time.Second
	// initialMapSize costs no memory. It lets the file grow without being mapped anew, which waits for all readers.
	initialMapSize = 1 << 30
	// growthStep is how much the file grows at a time. bbolt's own 16 MiB is more than most histories need.
	growthStep = 1 << 20
)

// openFile opens or creates a file, and returns it with its metadata. Any damage gives an ErrDamaged.
func openFile(path string) (*file, metadata, error) {
	f := &file{}
	options := &bolt.Options{
		Timeout:         fileLockTimeout,
		FreelistType:    bolt.FreelistMapType,
		InitialMmapSize: initialMapSize,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			f.handle, err = os.OpenFile(name, flag, mode)
			return f.handle, err
		},
	}
	err := panicsAsDamage(func() (err error) {
		f.db, err = bolt.Open(path, 0o600, options)
		return err
	})
	if err != nil {
		_ = f.handle.Close() // A panic leaves it open.
		return nil, metadata{}, classifyOpenError(err)
	}
	f.db.AllocSize = growthStep
	f.pageSize = f.db.Info().PageSize

	meta, err := f.load()
	if err != nil {
		f.close()
		return nil, metadata{}, err
	}
	return f, meta, nil
}

// classifyOpenError takes every failure for damage, since bbolt has no one error for that, except a refusal by the
// system and a lock that another process holds. An I/O error is damage too.
func classifyOpenError(err error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	refused := fromSystem && errno != syscall.EIO
	locked := errors.Is(err, bolterrors.ErrTimeout)
	if refused || locked || errors.Is(err, ErrDamaged) {
		return err
	}
	return asDamage(err)
}

// load checks a file that has just been opened, gives it its buckets and checksums if it lacks them, and returns its
// metadata. Nobody else uses the file yet.
func (f *file) load() (metadata, error) {
	meta := metadata{Format: fileFormat}
	var isNew, hasChecksums, hasLaterBuckets bool
	err := f.transact(f.db.View, func(tx *bolt.Tx) (err error) {
		f.lastTxID = tx.ID()
		f.minSize = tx.Size()
		if err := f.checkPagesOnOpen(tx); err != nil {
			return err
		}
		firstBucket, _ := tx.Cursor().First()
		isNew = firstBucket == nil
		if isNew {
			return nil
		}
		hasLaterBuckets = hasTextBuckets(tx) && hasCatalog(tx)
		hasChecksums, err = readMetadata(tx, &meta)
		return err
	})
	if err != nil {
		return meta, err
	}
	if meta.Format > api.Format {
		return meta, fmt.Errorf("it is in format %d, and this skerry reads up to %d; upgrade skerry on this node",
			meta.Format, api.Format)
	}
	if hasChecksums && hasLaterBuckets {
		// Even a read of nothing finds out whether a bucket is missing.
		return meta, f.read(func(buckets) error { return nil })
	}
	return meta, f.prepare(meta, isNew)
}

func (f *file) checkPagesOnOpen(tx *bolt.Tx) error {
	checker := newPageChecker(f.handle, tx, f.pageSize)
	if err := checker.checkBuckets(pagesCheckedOnOpen); err != nil {
		return err
	}
	return checker.checkFreeList()
}

// prepare completes a file that is new, or was last written by a release that keeps no checksums, scripts or catalog.
func (f *file) prepare(meta metadata, isNew bool) error {
	err := f.commit(func(tx *bolt.Tx) error {
		if isNew {
			if err := createBuckets(tx); err != nil {
				return err
			}
		}
		if !hasTextBuckets(tx) {
			if err := createEach(tx, textBucketNames()...); err != nil {
				return err
			}
		}
		// Such a release may have changed rows, and left their blocks as they were.
		if err := recreateBucket(tx, catalogBucket); err != nil {
			return asDamage(err)
		}
		if err := rebuildSums(tx); err != nil {
			return err
		}
		return writeMetadata(tx, meta)
	})
	if err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(f.db.Path())) // bbolt syncs a new file, but not its name.
}
