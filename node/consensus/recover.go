package consensus

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"skerry/node/consensus/raftlog"
)

// Backup is a state to recover from, in place of the directory's own.
type Backup struct {
	Snapshot io.Reader // What the Machine's Snapshot wrote.
	Index    uint64    // Of the last entry in it, if known. Later entries get higher ones.
	Cluster  string    // Term.Cluster. Without it, survivors follow only if the directory is one of theirs.
	Epoch    uint64    // Term.Epoch.
	// Install, if set, puts the caller's own files in place. It runs while the directory is locked,
	// and the node refuses to start until a recovery has got past it.
	Install func() error
}

// Recovery is what Recover did.
type Recovery struct {
	Epoch     uint64
	LastIndex uint64 // Of the last entry that was kept.
	Damage    error  // What was wrong with the earlier state, if anything.
	Kept      string // Where the earlier state now is, if there was any.
}

// Recover makes a stopped node the only voter of its cluster, with its own copy
// of the state or, if backup is not nil, with that. Entries that only other
// replicas held are lost. The epoch is raised, so that every node which hears of
// this one drops its own copy and follows.
func Recover(dir string, backup *Backup) (Recovery, error) {
	if _, err := os.Stat(dir); err != nil && backup == nil {
		return Recovery{}, fmt.Errorf("there is nothing to recover: %w", err)
	}
	d, err := openDataDir(dir)
	if err != nil {
		return Recovery{}, err
	}
	defer d.close()
	self := d.identity()
	cluster := self.Cluster
	epoch := self.Epoch
	if backup != nil {
		cluster = cmp.Or(backup.Cluster, cluster, newID())
		epoch = max(epoch, backup.Epoch)
	} else if !d.hasReplica() || cluster == "" {
		return Recovery{}, fmt.Errorf("%s holds no copy of the state; recover on a node that `skerry status` lists as a replica, or from a backup", dir)
	}
	// Counting up would not do: an old backup knows nothing of the recoveries since.
	done := Recovery{Epoch: max(epoch+1, uint64(time.Now().Unix()))}
	if backup == nil {
		done.Damage = findDamage(d.replicaPath())
	}
	done.Kept, err = d.createReplica(done.Epoch, func(s *storage) (err error) {
		if backup != nil {
			done.LastIndex = max(backup.Index, 1)
			err = s.importSnapshot(raft.SnapshotMeta{Index: done.LastIndex, Term: 1}, backup.Snapshot)
		} else {
			done.LastIndex, err = s.importReplica(d.replicaPath())
		}
		if err != nil {
			return err
		}
		return s.seize(self.ID, done.LastIndex+1)
	})
	if err == nil && backup != nil && backup.Install != nil {
		err = backup.Install()
	}
	if err != nil {
		return Recovery{}, fmt.Errorf("recovering %s: %w", dir, err)
	}
	return done, d.update(func(self *identity) {
		*self = identity{Format: dirFormat, ID: self.ID, Cluster: cluster, Epoch: done.Epoch, Replicas: self.Replicas}
	})
}

func findDamage(dir string) error {
	s, err := openStorage(dir)
	if err == nil {
		_ = s.log.Close() // Nothing was appended.
	}
	if !errors.Is(err, raftlog.ErrDamaged) {
		return nil // The recovery meets any other error again.
	}
	return err
}

func (s *storage) importSnapshot(meta raft.SnapshotMeta, content io.Reader) error {
	_, peerEncoder := raft.NewInmemTransport("")
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex, peerEncoder)
	if err != nil {
		return err
	}
	err = snapshot(func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	}).Persist(sink)
	if err != nil {
		return err
	}
	return s.vote.Set(map[string][]byte{termKey: encodeNumber(meta.Term)})
}

// importReplica copies the snapshot in dir, and the log as far as it is sound.
func (s *storage) importReplica(dir string) (uint64, error) {
	var term uint64
	copySnapshot := func(from *snapshotStore, meta raft.SnapshotMeta) error {
		if meta.ID == "" {
			return nil
		}
		term = meta.Term
		_, content, err := from.Open(meta.ID)
		if err != nil {
			return err
		}
		defer content.Close()
		return s.importSnapshot(meta, content)
	}
	last, err := salvage(dir, copySnapshot, func(entry *raft.Log) error {
		term = max(term, entry.Term)
		return s.log.Append([]*raft.Log{entry})
	})
	if errors.Is(err, raftlog.ErrDamaged) {
		return 0, fmt.Errorf("%w; recover on another replica, or from a backup", err)
	} else if err != nil {
		return 0, err
	}
	if last == 0 {
		return 0, errors.New("nothing of its log can be read; recover on another replica, or from a backup")
	}
	return last, s.vote.Set(map[string][]byte{termKey: encodeNumber(term)})
}
