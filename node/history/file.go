package history

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"skerry/internal/durable"
	"skerry/internal/tuning"
	"skerry/internal/wire"
	"skerry/node/api"
)

// ErrDamaged means that the file does not hold what was written to it.
var ErrDamaged = errors.New("the history file is damaged")

func damagef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// The keys of the meta bucket.
const (
	metaKey = "meta" // The wire encoding of meta.
	// sealKey holds the id of the transaction that wrote it, and the checksum of meta. A release that keeps no
	// checksums leaves it behind, which is how the next one knows that they must be made anew.
	sealKey = "seal"
)

// file is one bbolt file. Once damage has been found in it, it refuses all use.
type file struct {
	db       *bolt.DB
	handle   *os.File
	pageSize int

	mu     sync.Mutex
	damage error
	lastTx int   // The id of the last transaction that was committed.
	size   int64 // What the file is known to have reached.
}

// guarded turns the panics and bus errors with which bbolt meets a damaged page into errors.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damagef("%v", cause)
		}
	}()
	return use()
}

// openFile opens or creates the file, and returns its meta.
func openFile(path string) (*file, meta, error) {
	f := &file{}
	options := &bolt.Options{
		Timeout:         time.Second,
		FreelistType:    bolt.FreelistMapType,
		InitialMmapSize: 1 << 30, // It costs no memory, and lets the file grow while it is being read.
		OpenFile: func(name string, flag int, mode os.FileMode) (handle *os.File, err error) {
			f.handle, err = os.OpenFile(name, flag, mode)
			return f.handle, err
		},
	}
	err := guarded(func() (err error) {
		f.db, err = bolt.Open(path, 0o600, options)
		return err
	})
	if err != nil {
		_ = f.handle.Close() // A panic leaves it open.
		return nil, meta{}, classifyOpenError(err)
	}
	f.db.AllocSize = 1 << 20
	f.pageSize = f.db.Info().PageSize
	m, err := f.load()
	if err != nil {
		f.close()
		return nil, meta{}, err
	}
	return f, m, nil
}

// classifyOpenError takes for damage whatever is not the system's refusal, since bbolt has no one error for it.
func classifyOpenError(err error) error {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	if fromSystem && errno != syscall.EIO || errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, ErrDamaged) {
		return err
	}
	return damagef("%v", err)
}

// load reads the meta, and gives the file its buckets and checksums if it lacks them.
func (f *file) load() (meta, error) {
	m := meta{Format: 1}
	var fresh, sealed bool
	err := f.use(f.db.View, func(tx *bolt.Tx) (err error) {
		f.lastTx = tx.ID()
		f.size = tx.Size()
		pages := newPageChecker(f.handle, tx, f.pageSize)
		if err := pages.checkBuckets(tx, pagesCheckedOnOpen); err != nil {
			return err
		}
		if err := pages.checkFreeList(tx); err != nil {
			return err
		}
		if name, _ := tx.Cursor().First(); name == nil {
			fresh = true
			return nil
		}
		sealed, err = readMeta(tx, &m)
		return err
	})
	if err != nil {
		return m, err
	}
	if m.Format > api.Format {
		return m, fmt.Errorf("it is in format %d, and this skerry reads up to %d; upgrade skerry on this node",
			m.Format, api.Format)
	}
	if sealed {
		return m, f.read(func(tables) error { return nil })
	}
	err = f.commit(func(tx *bolt.Tx) error {
		if err := prepareBuckets(tx, fresh); err != nil {
			return err
		}
		return writeMeta(tx, m)
	})
	if err != nil {
		return m, err
	}
	return m, durable.SyncDir(filepath.Dir(f.db.Path()))
}

func readMeta(tx *bolt.Tx, m *meta) (sealed bool, err error) {
	bucket := tx.Bucket([]byte(metaBucket))
	if bucket == nil {
		return false, damagef("its description is missing")
	}
	encoded := bucket.Get([]byte(metaKey))
	seal := bucket.Get([]byte(sealKey))
	sealed = bytes.HasPrefix(seal, key(uint64(tx.ID())))
	if sealed && !bytes.Equal(seal, sealOf(tx, encoded)) {
		return false, damagef("its description has a wrong checksum")
	}
	if err := wire.Unmarshal(encoded, m); err != nil {
		return false, damagef("its description cannot be read (%v)", err)
	}
	return sealed, nil
}

func sealOf(tx *bolt.Tx, encodedMeta []byte) []byte {
	return key(uint64(tx.ID()), uint64(crc32.ChecksumIEEE(encodedMeta)))
}

func writeMeta(tx *bolt.Tx, m meta) error {
	bucket := tx.Bucket([]byte(metaBucket))
	encoded := wire.Marshal(m)
	return errors.Join(bucket.Put([]byte(metaKey), encoded), bucket.Put([]byte(sealKey), sealOf(tx, encoded)))
}

// read runs look in a transaction that changes nothing.
func (f *file) read(look func(tables) error) error {
	f.mu.Lock()
	lastTx := f.lastTx
	f.mu.Unlock()
	return tuning.Mapped(func() error {
		return f.use(f.db.View, func(tx *bolt.Tx) error { return f.withTables(tx, lastTx, look) })
	})
}

// write runs change and stores the meta, in one transaction. Only one goroutine may write at a time.
func (f *file) write(m meta, change func(tables) error) error {
	return f.commit(func(tx *bolt.Tx) error {
		if err := f.withTables(tx, f.lastTx+1, change); err != nil {
			return err
		}
		return writeMeta(tx, m)
	})
}

func (f *file) withTables(tx *bolt.Tx, leastID int, use func(tables) error) error {
	if tx.ID() < leastID { // bbolt falls back in silence to the root before the last, if that one is damaged.
		return damagef("its last transaction is lost")
	}
	if err := newPageChecker(f.handle, tx, f.pageSize).checkBuckets(tx, 0); err != nil {
		return err
	}
	t, err := tablesOf(tx)
	if err != nil {
		return err
	}
	return use(t)
}

func (f *file) commit(change func(*bolt.Tx) error) error {
	var id int
	var size int64
	err := f.use(f.db.Update, func(tx *bolt.Tx) error {
		id = tx.ID()
		size = tx.Size()
		return change(tx)
	})
	if err == nil {
		f.mu.Lock()
		f.lastTx = id
		f.size = size
		f.mu.Unlock()
	}
	return err
}

// use runs a transaction, and remembers any damage that it meets.
func (f *file) use(transact func(func(*bolt.Tx) error) error, body func(*bolt.Tx) error) error {
	err := f.usable()
	if err == nil {
		err = guarded(func() error { return transact(body) })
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

// usable looks at the file's size, because bbolt would meet a lost end while it holds its locks.
func (f *file) usable() error {
	f.mu.Lock()
	damage := f.damage
	size := f.size
	f.mu.Unlock()
	if damage != nil {
		return damage
	}
	info, err := f.handle.Stat()
	if err == nil && info.Size() < size {
		return damagef("it has been cut from %d to %d bytes", size, info.Size())
	}
	return err
}

func (f *file) damaged() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.damage
}

// close has nothing to report, since each transaction was synced.
func (f *file) close() {
	if f.damaged() == nil {
		_ = f.db.Close()
		return
	}
	// A panic may have left bbolt's locks held, so nothing waits for this.
	go func() { _ = f.db.Close() }()
}
