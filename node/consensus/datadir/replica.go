package datadir

import (
	"errors"
	"os"
	"path/filepath"

	"skerry/internal/durable"
	"skerry/node/consensus/storage"
)

// ReplicaPath returns the replica's directory, whether or not it exists.
func (d *Dir) ReplicaPath() string { return filepath.Join(d.Path, "raft") }

// HasReplica says yes if it cannot tell. The error then comes from opening the replica, and none is made over it.
func (d *Dir) HasReplica() bool {
	_, err := os.Lstat(d.ReplicaPath())
	return !errors.Is(err, os.ErrNotExist)
}

// ReplicaID is empty if there is no replica, or none that can say who it is.
func (d *Dir) ReplicaID() string { return storage.ReadID(d.ReplicaPath()) }

// CreateReplica makes a replica with a new id, lets fill write to it, and then puts it in place all at once.
// An earlier replica stays readable until then. CreateReplica sets that one aside, and returns where it now is.
func (d *Dir) CreateReplica(epoch uint64, fill func(*storage.Storage) error) (keptAt string, err error) {
	draft := d.ReplicaPath() + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return "", err
	}
	files, err := storage.Create(draft, NewID(), epoch)
	if err != nil {
		return "", err
	}
	err = fill(files)
	if err := errors.Join(err, files.Close()); err != nil {
		return "", err
	}
	if err := durable.SyncDir(draft); err != nil {
		return "", err
	}
	keptAt, err = d.SetReplicaAside()
	if err != nil {
		return "", err
	}
	return keptAt, durable.Rename(draft, d.ReplicaPath())
}

// SetReplicaAside moves the replica out of use, and returns where it now is. That is empty if there was none.
func (d *Dir) SetReplicaAside() (keptAt string, err error) {
	return durable.SetAside(d.ReplicaPath(), ".aside")
}

// DeleteReplica renames the replica first, so that a crash cannot leave a part of it in use.
func (d *Dir) DeleteReplica() error {
	retired := d.ReplicaPath() + ".retired"
	if err := os.RemoveAll(retired); err != nil {
		return err
	}
	if err := durable.Rename(d.ReplicaPath(), retired); err != nil {
		return err
	}
	return os.RemoveAll(retired)
}
