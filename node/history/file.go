package history

// This file runs transactions on an open bbolt file, and turns each way in which bbolt meets damage into an error.

import (
	"errors"
	"os"
	"runtime/debug"
	"sync"

	bolt "go.etcd.io/bbolt"

	"skerry/internal/tuning"
)

// file is one open bbolt file. Once damage has been found in it, it refuses all use.
// Many goroutines may read it at once, but only one may write.
type file struct {
	db       *bolt.DB
	handle   *os.File // This is bbolt's own descriptor, through which pages are checked.
	pageSize int

	// mu guards the fields below.
	mu       sync.Mutex
	damage   error // This is the first ErrDamaged that a transaction met.
	lastTxID int   // This is the id of the last transaction that was committed.
	minSize  int64 // The file has been this long, and bbolt never shrinks it.
}

// read runs look in a transaction that changes nothing.
func (f *file) read(look func(buckets) error) error {
	minTxID := f.lastCommitted()
	return tuning.ReadMapped(func() error {
		return f.transact(f.db.View, func(tx *bolt.Tx) error {
			return f.withBuckets(tx, minTxID, look)
		})
	})
}

// write runs change and stores the metadata, in one transaction that is synced before write returns.
func (f *file) write(meta metadata, change func(buckets) error) error {
	minTxID := f.lastCommitted() + 1
	return f.commit(func(tx *bolt.Tx) error {
		if err := f.withBuckets(tx, minTxID, change); err != nil {
			return err
		}
		return writeMetadata(tx, meta)
	})
}

// withBuckets makes the checks that are cheap enough for every transaction, and then calls use.
func (f *file) withBuckets(tx *bolt.Tx, minTxID int, use func(buckets) error) error {
	// If the page that describes the last transaction is damaged, bbolt falls back in silence to the one before.
	if tx.ID() < minTxID {
		return damagef("its last transaction is lost")
	}
	if _, err := newPageChecker(f.handle, tx, f.pageSize).checkBucketList(); err != nil {
		return err
	}
	b, err := openBuckets(tx)
	if err != nil {
		return err
	}
	return use(b)
}

// commit runs change in a transaction that writes, and remembers its id and the file's size for later checks.
func (f *file) commit(change func(*bolt.Tx) error) error {
	var id int
	var size int64
	err := f.transact(f.db.Update, func(tx *bolt.Tx) error {
		id = tx.ID()
		size = tx.Size()
		return change(tx)
	})
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastTxID = id
	f.minSize = size
	return nil
}

// txRunner is bbolt's DB.View or DB.Update.
type txRunner func(body func(*bolt.Tx) error) error

// transact runs body in a transaction, and remembers any damage that it meets.
// It also fails if another goroutine has found damage meanwhile.
func (f *file) transact(run txRunner, body func(*bolt.Tx) error) error {
	err := f.checkUsable()
	if err == nil {
		err = panicsAsDamage(func() error { return run(body) })
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.damage == nil && errors.Is(err, ErrDamaged) {
		f.damage = err
	}
	if f.damage != nil {
		return f.damage
	}
	return err
}

// checkUsable fails for a file that is known to be damaged, or has been cut short. The size is checked before each
// transaction because bbolt would meet the missing end while it holds its locks, and never release them.
func (f *file) checkUsable() error {
	f.mu.Lock()
	damage := f.damage
	minSize := f.minSize
	f.mu.Unlock()
	if damage != nil {
		return damage
	}
	info, err := f.handle.Stat()
	if err != nil {
		return err
	}
	if info.Size() < minSize {
		return damagef("it has been cut from %d to %d bytes", minSize, info.Size())
	}
	return nil
}

// panicsAsDamage runs use, and turns the panics and bus errors with which bbolt meets a damaged page into errors.
func panicsAsDamage(use func() error) (err error) {
	previous := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(previous)
	defer func() {
		if panicked := recover(); panicked != nil {
			err = damagef("%v", panicked)
		}
	}()
	return use()
}

func (f *file) lastCommitted() (txID int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lastTxID
}

// knownDamage returns the damage that a transaction has met, or nil.
func (f *file) knownDamage() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.damage
}

// close has no error to report, since each transaction was synced.
func (f *file) close() {
	if f.knownDamage() == nil {
		_ = f.db.Close()
		return
	}
	// A panic may have left bbolt's locks held, and Close would then never return. So nobody waits for it.
	go func() { _ = f.db.Close() }()
}
