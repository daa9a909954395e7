package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"syscall"

	"skerry/internal/durable"
	"skerry/node/consensus/raftlog"
)

// dataDir is a locked data directory.
type dataDir struct {
	path string
	lock *os.File
	// mended is why the identity had to be read from its spare copy, if it had.
	mended error

	writing sync.Mutex
	mu      sync.Mutex
	saved   identity
}

func (d *dataDir) identityPath() string { return filepath.Join(d.path, "node.json") }
func (d *dataDir) replicaPath() string  { return filepath.Join(d.path, "raft") }

func openDataDir(path string) (*dataDir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the state directory: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(path, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot use the state directory: %w", err)
	}
	d := &dataDir{path: path, lock: lock}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another skerry is using %s; stop it first, or choose another directory with --state", path)
	}
	if err == nil {
		err = d.load()
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// load reads the identity, or makes one in a new directory.
func (d *dataDir) load() error {
	self, err := readIdentity(d.identityPath())
	if errors.Is(err, os.ErrNotExist) && !d.hasReplica() {
		if err := durable.SyncDir(filepath.Dir(d.path)); err != nil && !errors.Is(err, os.ErrPermission) {
			return err
		}
		return d.update(func(self *identity) { self.Format, self.ID = dirFormat, newID() })
	}
	if self.Format > dirFormat {
		return fmt.Errorf("%s has format %d, and this skerry reads only up to %d; run the newer release that wrote it",
			d.path, self.Format, dirFormat)
	}
	spare, errSpare := readIdentity(d.identityPath() + spareSuffix)
	if err != nil && errSpare != nil {
		return fmt.Errorf("cannot read %s: %w; restore it, or move %s away to start as a new node",
			d.identityPath(), err, d.path)
	}
	d.saved = self
	if err != nil {
		d.saved = spare
		d.mended = err
	}
	if err != nil || !reflect.DeepEqual(self, spare) {
		_ = writeIdentity(d.identityPath(), d.saved) // A full disk must not stop the start, and the next one tries again.
	}
	return nil
}

func (d *dataDir) close() {
	// A child that is between fork and exec shares the lock, so closing alone may not free it.
	_ = syscall.Flock(int(d.lock.Fd()), syscall.LOCK_UN)
	_ = d.lock.Close()
}

func (d *dataDir) identity() identity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.saved
}

// update changes the identity, on disk first.
func (d *dataDir) update(change func(*identity)) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	before := d.identity()
	after := before
	change(&after)
	if reflect.DeepEqual(before, after) {
		return nil
	}
	if err := writeIdentity(d.identityPath(), after); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.saved = after
	return nil
}

// admit readies the directory to run alone or with others, unless that could fork a cluster.
func (d *dataDir) admit(alone bool) error {
	self := d.identity()
	switch {
	case alone && self.Shared:
		return fmt.Errorf("%s belongs to a cluster, but there is no secret; restore the config file, "+
			"or choose another directory with --state to run alone", d.path)
	case self.Cluster == "" && alone:
		return d.found(newID(), nil)
	case self.Cluster == "" && d.hasReplica():
		_, err := d.setAside() // A crash cut a founding short.
		return err
	case self.Cluster != "" && !self.Shared && !d.hasReplica():
		return fmt.Errorf("%s is missing, and no other node has a copy; run `skerry recover` with a backup, "+
			"or move %s away to start afresh", d.replicaPath(), d.path)
	}
	return d.update(func(self *identity) { self.Shared = self.Cluster != "" && !alone })
}

// found makes this node the only voter of a new cluster.
func (d *dataDir) found(cluster string, founders []string) error {
	if _, err := d.createReplica(1, func(s *storage) error { return s.seize(d.identity().ID, 1) }); err != nil {
		return err
	}
	return d.update(func(self *identity) {
		self.Cluster = cluster
		self.Epoch = 1
		self.Pledge = ""
		self.Awaited = founders
		self.Shared = len(founders) > 0
	})
}

// hasReplica says yes if it cannot tell, so that the error comes from opening the replica and none is made over it.
func (d *dataDir) hasReplica() bool {
	_, err := os.Lstat(d.replicaPath())
	return !errors.Is(err, os.ErrNotExist)
}

// replicaID is empty if there is no replica, or none that can say who it is.
func (d *dataDir) replicaID() string {
	vote, err := raftlog.OpenVote(d.replicaPath())
	if err != nil {
		return ""
	}
	return string(vote.Get(idKey))
}

// createReplica makes a replica with a new id, all at once. If there was one, it returns where that now is.
func (d *dataDir) createReplica(epoch uint64, fill func(*storage) error) (kept string, err error) {
	draft := d.replicaPath() + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return "", err
	}
	s, err := createStorage(draft, epoch)
	if err != nil {
		return "", err
	}
	if err := errors.Join(fill(s), s.log.Close()); err != nil {
		return "", err
	}
	if err := durable.SyncDir(draft); err != nil {
		return "", err
	}
	kept, err = d.setAside()
	if err != nil {
		return "", err
	}
	return kept, durable.Rename(draft, d.replicaPath())
}

// setAside moves any replica out of use, and returns where it now is.
func (d *dataDir) setAside() (string, error) { return durable.SetAside(d.replicaPath(), ".aside") }

// deleteReplica renames the replica first, so that a crash cannot leave a part of it in use.
func (d *dataDir) deleteReplica() error {
	retired := d.replicaPath() + ".retired"
	if err := os.RemoveAll(retired); err != nil {
		return err
	}
	if err := durable.Rename(d.replicaPath(), retired); err != nil {
		return err
	}
	return os.RemoveAll(retired)
}
