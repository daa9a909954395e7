package consensus

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"skerry/internal/durable"
)

// dirFormat is the version of the data directory's layout, the log's included.
// It rises only when an earlier release could misread the directory.
const dirFormat = 1

// spareSuffix names a second copy of the identity, without which damage to one small file would cost a node its log.
const spareSuffix = ".spare"

// identity is what a node must not forget about its place in the cluster.
type identity struct {
	Format   int       `json:"format"`
	ID       string    `json:"id"`
	Cluster  string    `json:"cluster,omitempty"`  // Set on founding or joining, and changed only by a recovery.
	Epoch    uint64    `json:"epoch,omitempty"`    // Raised by each recovery.
	Pledge   string    `json:"pledge,omitempty"`   // The only cluster that this node may help to found.
	Shared   bool      `json:"shared,omitempty"`   // Other nodes may hold the state too.
	Awaited  []string  `json:"awaited,omitempty"`  // The founders, on the first of them, until they hold their votes.
	Diverged bool      `json:"diverged,omitempty"` // Config.OnDiverged is due.
	Unused   bool      `json:"unused,omitempty"`   // The last leader that it heard said so. See Machine.Unused.
	Replicas []Replica `json:"replicas,omitempty"`
}

// storedIdentity is the file. The first release wrote no checksum.
type storedIdentity struct {
	identity
	Checksum *uint32 `json:"checksum,omitempty"`
}

func newID() string { return rand.Text()[:16] }

// identityChecksum covers every other field of the file, also those that only a later release knows.
func identityChecksum(file []byte) (uint32, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(file, &fields); err != nil {
		return 0, err
	}
	delete(fields, "checksum")
	canonical, err := json.Marshal(fields)
	return crc32.ChecksumIEEE(canonical), err
}

// readIdentity returns what it could read also with an error, since a newer format explains that.
func readIdentity(path string) (identity, error) {
	var stored storedIdentity
	data, err := os.ReadFile(path)
	if err != nil {
		return identity{}, err
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return stored.identity, err
	}
	sum, err := identityChecksum(data)
	switch {
	case err != nil:
	case stored.ID == "":
		err = errors.New("it has no id")
	case stored.Checksum != nil && *stored.Checksum != sum:
		err = errors.New("its checksum is wrong")
	}
	return stored.identity, err
}

// writeIdentity writes the spare copy first, so that it is never behind what the node has acted on.
func writeIdentity(path string, self identity) error {
	plain, err := json.Marshal(self)
	if err != nil {
		return err
	}
	sum, err := identityChecksum(plain)
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(storedIdentity{self, &sum}, "", "  ")
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	for _, name := range []string{path + spareSuffix, path} {
		if err := renameio.WriteFile(name, append(data, '\n'), 0o600, renameio.WithTempDir(dir)); err != nil {
			return err
		}
	}
	return durable.SyncDir(dir)
}
