package datadir

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"skerry/bus"
	"skerry/internal/checksum"
	"skerry/internal/durable"
)

const (
	// layoutFormat is the version of the directory's layout, the log's included. It rises only when an earlier release
	// could misread the directory.
	layoutFormat = 1

	// secondCopySuffix names a second copy of the identity. Without that, damage to one small file would cost a node
	// its log.
	secondCopySuffix = ".spare"

	// idLength is in characters of base 32, so an id has 80 random bits.
	idLength = 16
)

// Identity is what a node must not forget about its place in the cluster.
type Identity struct {
	// Format is the version of the directory's layout.
	Format int `json:"format"`
	// ID is the node's id, which lasts as long as the directory.
	ID string `json:"id"`
	// Cluster is set on founding or joining, and is changed only by a recovery.
	Cluster string `json:"cluster,omitempty"`
	// Epoch is raised by each recovery.
	Epoch uint64 `json:"epoch,omitempty"`
	// Pledge is the id of the only cluster that this node may help to found.
	Pledge string `json:"pledge,omitempty"`
	// Shared means that other nodes may hold the state too.
	Shared bool `json:"shared,omitempty"`
	// PendingFounders names the founders, on the first of them, until they hold the state.
	PendingFounders []string `json:"awaited,omitempty"`
	// Diverged means that what the node derived from an earlier replica, such as history, has yet to be dropped.
	Diverged bool `json:"diverged,omitempty"`
	// Unused means that the cluster had never held a job, according to the last leader that this node heard.
	Unused bool `json:"unused,omitempty"`
	// Replicas are those that the last leader named. A node that restarts looks for the cluster there.
	Replicas []Replica `json:"replicas,omitempty"`
}

// Replica is a node that holds a copy of the state.
type Replica struct {
	bus.Peer
	Voter bool `json:"voter,omitempty"`
}

// identityFile is the content of node.json. The first release wrote no checksum.
type identityFile struct {
	Identity
	Checksum *uint32 `json:"checksum,omitempty"`
}

// NewID returns a random id for a node, a replica or a cluster.
func NewID() string { return rand.Text()[:idLength] }

// identityChecksum covers every field of the file but the checksum, also those that only a later release knows.
func identityChecksum(file []byte) (uint32, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(file, &fields); err != nil {
		return 0, err
	}
	delete(fields, "checksum")
	canonical, err := json.Marshal(fields) // This sorts the keys and drops the spaces.
	if err != nil {
		return 0, err
	}
	return checksum.IEEE.Sum(canonical), nil
}

// readIdentity returns what it could read even with an error, since a newer Format would explain that error.
func readIdentity(path string) (Identity, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Identity{}, err
	}
	var file identityFile
	if err := json.Unmarshal(data, &file); err != nil {
		return file.Identity, err
	}
	sum, err := identityChecksum(data)
	if err != nil {
		return file.Identity, err
	}
	if file.ID == "" {
		return file.Identity, errors.New("it has no id")
	}
	if file.Checksum != nil && *file.Checksum != sum {
		return file.Identity, errors.New("its checksum is wrong")
	}
	return file.Identity, nil
}

// writeIdentity writes the second copy first, so that it is never behind what the node has acted on.
func writeIdentity(path string, self Identity) error {
	withoutSum, err := json.Marshal(self)
	if err != nil {
		return err
	}
	sum, err := identityChecksum(withoutSum)
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(identityFile{Identity: self, Checksum: &sum}, "", "  ")
	if err != nil {
		return err
	}
	data = append(data, '\n')
	dir := filepath.Dir(path)
	for _, name := range []string{path + secondCopySuffix, path} {
		if err := renameio.WriteFile(name, data, 0o600, renameio.WithTempDir(dir)); err != nil {
			return err
		}
	}
	return durable.SyncDir(dir)
}
