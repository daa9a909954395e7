package consensus

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"syscall"

	"github.com/google/renameio/v2"

	"skerry/node/consensus/raftlog"
)

// dirFormat is the version of the data directory's layout, the log's included.
const dirFormat = 1

// identity is what a node must not forget about its place in the cluster.
type identity struct {
	Format   int       `json:"format"`
	ID       string    `json:"id"`
	Cluster  string    `json:"cluster,omitempty"`  // Set on founding or joining, and never changed.
	Epoch    uint64    `json:"epoch,omitempty"`    // Raised by each recovery.
	Pledge   string    `json:"pledge,omitempty"`   // The only cluster that this node may help to found.
	Shared   bool      `json:"shared,omitempty"`   // Other nodes may hold the state too.
	Awaited  []string  `json:"awaited,omitempty"`  // The founders, on the first of them, until they hold their votes.
	Diverged bool      `json:"diverged,omitempty"` // Config.OnDiverged is due.
	Replicas []Replica `json:"replicas,omitempty"`
}

func newID() string { return rand.Text()[:16] }

// dataDir is a locked data directory.
type dataDir struct {
	path string
	lock *os.File

	writing sync.Mutex
	mu      sync.Mutex
	saved   identity
}

func (d *dataDir) identityPath() string { return filepath.Join(d.path, "node.json") }
func (d *dataDir) replicaPath() string  { return filepath.Join(d.path, "raft") }
func (d *dataDir) asidePath() string    { return filepath.Join(d.path, "raft.aside") }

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

func (d *dataDir) load() error {
	data, err := os.ReadFile(d.identityPath())
	if errors.Is(err, os.ErrNotExist) && !d.hasReplica() {
		return d.update(func(self *identity) { self.Format, self.ID = dirFormat, newID() })
	}
	if err == nil {
		err = json.Unmarshal(data, &d.saved)
	}
	if d.saved.Format > dirFormat {
		return fmt.Errorf("%s has format %d, and this skerry reads only up to %d; run the newer release that wrote it",
			d.path, d.saved.Format, dirFormat)
	}
	if err == nil && d.saved.ID == "" {
		err = errors.New("it has no id")
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w; restore it, or move %s away to start as a new node", d.identityPath(), err, d.path)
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
	data, err := json.MarshalIndent(after, "", "  ")
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(d.identityPath(), append(data, '\n'), 0o600, renameio.WithTempDir(d.path)); err != nil {
		return err
	}
	if err := raftlog.SyncDir(d.path); err != nil {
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
		return d.setAside() // A crash cut a founding short.
	case self.Cluster != "" && !self.Shared && !d.hasReplica():
		return fmt.Errorf("%s is missing, and no other node has a copy; run `skerry recover` with a backup, "+
			"or move %s away to start afresh", d.replicaPath(), d.path)
	}
	return d.update(func(self *identity) { self.Shared = self.Cluster != "" && !alone })
}

// found makes this node the only voter of a new cluster.
func (d *dataDir) found(cluster string, founders []string) error {
	if err := d.createReplica(1, func(s *storage) error { return s.seize(d.identity().ID, 1) }); err != nil {
		return err
	}
	return d.update(func(self *identity) {
		self.Cluster, self.Epoch, self.Pledge = cluster, 1, ""
		self.Awaited, self.Shared = founders, len(founders) > 0
	})
}

func (d *dataDir) hasReplica() bool {
	_, err := os.Stat(d.replicaPath())
	return err == nil
}

// replicaID is empty if there is no replica, or none that can say who it is.
func (d *dataDir) replicaID() string {
	vote, err := raftlog.OpenVote(d.replicaPath())
	if err != nil {
		return ""
	}
	return string(vote.Get(idKey))
}

// createReplica makes a replica with a new id, all at once, and sets aside any that was there.
func (d *dataDir) createReplica(epoch uint64, fill func(*storage) error) error {
	draft := d.replicaPath() + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	s, err := createStorage(draft, epoch)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(s), s.log.Close()); err != nil {
		return err
	}
	if err := cmp.Or(raftlog.SyncDir(draft), d.setAside()); err != nil {
		return err
	}
	return cmp.Or(os.Rename(draft, d.replicaPath()), raftlog.SyncDir(d.path))
}

// setAside moves the replica out of use. Only the last one so moved is kept.
func (d *dataDir) setAside() error {
	if !d.hasReplica() {
		return nil
	}
	return cmp.Or(os.RemoveAll(d.asidePath()), os.Rename(d.replicaPath(), d.asidePath()), raftlog.SyncDir(d.path))
}
