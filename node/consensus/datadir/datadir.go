// Package datadir is the part of a node's data directory that says which cluster it is in, and holds its replica.
//
//	lock               held by the one process that uses the directory
//	node.json          the node's [Identity]
//	node.json.spare    a second copy of that
//	raft               the replica (package storage), if the node has one
//	raft.new           a replica that is being made
//	raft.retired       a replica that is being deleted
//	raft.aside*        replicas that are out of use, kept for the operator
//
// Every change is safe against a crash at any point. A replica appears and disappears by one rename, and the identity
// is on disk before anything acts on it.
package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"syscall"

	"skerry/internal/durable"
)

// minFreeSpace is the free space below which a disk counts as full, though the log still has its reserve.
const minFreeSpace = 1 << 20

// Dir is a locked data directory. Its identity is safe for concurrent use. The methods that make, move or delete the
// replica must be called one at a time.
type Dir struct {
	Path string
	// IdentityDamage is why Open had to take the identity from its second copy, or nil.
	IdentityDamage error

	lock *os.File

	// updateMu is held for a whole Update. It is a lock of its own so that Identity never waits for the disk.
	updateMu sync.Mutex
	mu       sync.Mutex // It guards identity.
	identity Identity
}

// Open locks the directory and reads its identity. It makes both if they are new.
func Open(path string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state directory: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(path, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot use the state directory: %w", err)
	}
	d := &Dir{Path: path, lock: lock}
	if err := d.lockAndLoad(); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Dir) lockAndLoad() error {
	err := syscall.Flock(int(d.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another skerry is using %s; stop it first, or choose another directory with --state", d.Path)
	}
	if err != nil {
		return err
	}
	return d.loadIdentity()
}

// loadIdentity reads whichever copy is sound, and mends the other.
func (d *Dir) loadIdentity() error {
	first, firstErr := readIdentity(d.IdentityPath())
	if errors.Is(firstErr, os.ErrNotExist) && !d.HasReplica() {
		return d.createIdentity()
	}
	if first.Format > layoutFormat {
		return fmt.Errorf("%s has format %d, and this skerry reads only up to %d; run the newer release that wrote it",
			d.Path, first.Format, layoutFormat)
	}
	second, secondErr := readIdentity(d.IdentityPath() + secondCopySuffix)
	switch {
	case firstErr == nil:
		d.identity = first
	case secondErr == nil:
		d.identity = second
		d.IdentityDamage = firstErr
	default:
		return fmt.Errorf("cannot read %s: %w; restore it, or move %s away to start as a new node",
			d.IdentityPath(), firstErr, d.Path)
	}
	if firstErr != nil || !reflect.DeepEqual(first, second) {
		// A full disk must not stop the start, and the next start tries again.
		_ = writeIdentity(d.IdentityPath(), d.identity)
	}
	return nil
}

func (d *Dir) createIdentity() error {
	// The directory itself may be new. Its parent need not be readable.
	err := durable.SyncDir(filepath.Dir(d.Path))
	if err != nil && !errors.Is(err, os.ErrPermission) {
		return err
	}
	return d.Update(func(self *Identity) {
		self.Format = layoutFormat
		self.ID = NewID()
	})
}

// Close unlocks the directory.
func (d *Dir) Close() {
	// A child that is between fork and exec shares the lock, so closing alone may not free it.
	_ = syscall.Flock(int(d.lock.Fd()), syscall.LOCK_UN)
	_ = d.lock.Close()
}

// IdentityPath returns the path of the identity's first copy.
func (d *Dir) IdentityPath() string { return filepath.Join(d.Path, "node.json") }

// Identity returns the identity as it is on disk. The caller must not change its slices.
func (d *Dir) Identity() Identity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity
}

// Update changes the identity, on disk first. It writes nothing if nothing changes.
func (d *Dir) Update(change func(*Identity)) error {
	d.updateMu.Lock()
	defer d.updateMu.Unlock()
	before := d.Identity()
	after := before
	change(&after)
	if reflect.DeepEqual(before, after) {
		return nil
	}
	if err := writeIdentity(d.IdentityPath(), after); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.identity = after
	return nil
}

// NearlyFull reports whether the directory's disk has next to no free space. It is false if the disk does not say.
func (d *Dir) NearlyFull() bool {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(d.Path, &disk); err != nil || disk.Blocks == 0 {
		return false
	}
	freeBlocks := disk.Bavail
	if os.Geteuid() == 0 {
		freeBlocks = disk.Bfree // Root may also use the blocks that the file system keeps back.
	}
	return freeBlocks*uint64(disk.Bsize) < minFreeSpace
}
