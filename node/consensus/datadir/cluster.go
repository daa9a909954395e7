package datadir

// This file has the changes by which a directory comes to belong to a cluster.

import (
	"fmt"

	"skerry/node/consensus/storage"
)

// FirstEpoch is the epoch of a cluster that has never been recovered.
const FirstEpoch = 1

// Prepare readies the directory to run alone or with others. It refuses if that could split a cluster in two.
// A new directory that is to run alone founds its own cluster.
func (d *Dir) Prepare(alone bool) error {
	self := d.Identity()
	hasCluster := self.Cluster != ""
	switch {
	case alone && self.Shared:
		return fmt.Errorf("%s belongs to a cluster, but there is no secret; restore the config file, "+
			"or choose another directory with --state to run alone", d.Path)
	case alone && !hasCluster:
		return d.Found(NewID(), nil)
	case !hasCluster && d.HasReplica():
		// A crash cut a founding short.
		_, err := d.SetReplicaAside()
		return err
	case hasCluster && !self.Shared && !d.HasReplica():
		return fmt.Errorf("%s is missing, and no other node has a copy; run `skerry recover` with a backup, "+
			"or move %s away to start afresh", d.ReplicaPath(), d.Path)
	}
	return d.Update(func(self *Identity) { self.Shared = hasCluster && !alone })
}

// Found makes this node the only voter of a new cluster. The founders are the names of the nodes that agreed to it,
// and are nil if this node acts alone.
func (d *Dir) Found(cluster string, founders []string) error {
	const firstIndex = 1
	_, err := d.CreateReplica(FirstEpoch, func(files *storage.Storage) error {
		return files.ForceSingleVoter(d.Identity().ID, firstIndex)
	})
	if err != nil {
		return err
	}
	return d.Update(func(self *Identity) {
		self.Cluster = cluster
		self.Epoch = FirstEpoch
		self.Pledge = ""
		self.PendingFounders = founders
		self.Shared = len(founders) > 0
	})
}

// Join makes this node a member of a cluster that others hold, or of a later epoch of its own. The caller has set any
// replica aside.
func (d *Dir) Join(cluster string, epoch uint64) error {
	return d.Update(func(self *Identity) {
		if self.Cluster != cluster {
			self.Replicas = nil
		}
		self.Diverged = self.Cluster != ""
		self.Cluster = cluster
		self.Epoch = epoch
		self.Shared = true
		self.Unused = false
		self.Pledge = ""
		self.PendingFounders = nil
	})
}

// FinishRecovery makes this node the only holder of a cluster's state, once the recovered replica is in place.
// It keeps the list of replicas, which is how the node finds the survivors.
func (d *Dir) FinishRecovery(cluster string, epoch uint64) error {
	return d.Update(func(self *Identity) {
		*self = Identity{
			Format:   layoutFormat,
			ID:       self.ID,
			Cluster:  cluster,
			Epoch:    epoch,
			Replicas: self.Replicas,
		}
	})
}

// HoldsOnlyReplica reports whether the directory at path holds a cluster's state, and knows of no other copy.
// It takes no lock, so the directory may be in use.
func HoldsOnlyReplica(path string) bool {
	unlocked := &Dir{Path: path}
	self, err := readIdentity(unlocked.IdentityPath())
	return err == nil && unlocked.HasReplica() && self.Cluster != "" && len(self.Replicas) < 2
}
