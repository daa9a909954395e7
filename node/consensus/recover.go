package consensus

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/hashicorp/raft"

	"skerry/node/consensus/datadir"
	"skerry/node/consensus/storage"
)

// Backup is a state to recover from, in place of the directory's own.
type Backup struct {
	// Snapshot is what the FSM's Snapshot wrote.
	Snapshot io.Reader
	// Index is that of the last entry in it, if known. Later entries get higher ones.
	Index uint64
	// Cluster and Epoch are those of the Term in which it was made. Without a Cluster, the surviving nodes follow only
	// if the directory is one of theirs.
	Cluster string
	Epoch   uint64
	// Install, if set, puts the caller's own files in place. It runs while the directory is locked, and the node
	// refuses to start until a recovery has got past it.
	Install func() error
}

// Recovery is what Recover did.
type Recovery struct {
	Epoch     uint64
	LastIndex uint64 // This is the last entry that was kept.
	Damage    error  // This was wrong with the earlier state, if anything was.
	Kept      string // The earlier state is now at this path, if there was any.
}

// Recover makes a stopped node the only voter of its cluster, with its own copy of the state or, if backup is not nil,
// with that. Entries that only other replicas held are lost. The epoch is raised, so that every node which hears of
// this one sets its own copy aside and follows.
//
// The new replica gets that epoch first, and the node's identity gets it last. A node refuses to start while the two
// differ, so an interrupted recovery is never taken for a finished one.
func Recover(dir string, backup *Backup) (Recovery, error) {
	if _, err := os.Stat(dir); err != nil && backup == nil {
		return Recovery{}, fmt.Errorf("there is nothing to recover: %w", err)
	}
	d, err := datadir.Open(dir)
	if err != nil {
		return Recovery{}, err
	}
	defer d.Close()
	if backup != nil {
		return recoverFromBackup(d, backup)
	}
	return recoverFromReplica(d)
}

func recoverFromReplica(d *datadir.Dir) (Recovery, error) {
	self := d.Identity()
	if !d.HasReplica() || self.Cluster == "" {
		return Recovery{}, fmt.Errorf("%s holds no copy of the state; "+
			"recover on a node that `skerry status` lists as a replica, or from a backup", d.Path)
	}
	done := Recovery{Epoch: epochAfter(self.Epoch), Damage: storage.FindDamage(d.ReplicaPath())}
	var err error
	done.Kept, err = d.CreateReplica(done.Epoch, func(files *storage.Storage) error {
		lastIndex, err := files.ImportReplica(d.ReplicaPath())
		if err != nil {
			return err
		}
		done.LastIndex = lastIndex
		return files.ForceSingleVoter(self.ID, lastIndex+1)
	})
	if err != nil {
		return Recovery{}, fmt.Errorf("recovering %s: %w", d.Path, err)
	}
	return done, d.FinishRecovery(self.Cluster, done.Epoch)
}

func recoverFromBackup(d *datadir.Dir, backup *Backup) (Recovery, error) {
	self := d.Identity()
	cluster := cmp.Or(backup.Cluster, self.Cluster, datadir.NewID())
	done := Recovery{Epoch: epochAfter(max(self.Epoch, backup.Epoch)), LastIndex: max(backup.Index, 1)}
	var err error
	done.Kept, err = d.CreateReplica(done.Epoch, func(files *storage.Storage) error {
		meta := raft.SnapshotMeta{Index: done.LastIndex, Term: 1}
		if err := files.ImportSnapshot(meta, backup.Snapshot); err != nil {
			return err
		}
		return files.ForceSingleVoter(self.ID, done.LastIndex+1)
	})
	if err == nil && backup.Install != nil {
		err = backup.Install()
	}
	if err != nil {
		return Recovery{}, fmt.Errorf("recovering %s: %w", d.Path, err)
	}
	return done, d.FinishRecovery(cluster, done.Epoch)
}

// epochAfter returns the epoch for a recovery. It takes the time, because an old backup knows nothing of the recoveries
// since it was made, and counting up from its epoch could repeat one of theirs.
func epochAfter(last uint64) uint64 { return max(last+1, uint64(time.Now().Unix())) }
