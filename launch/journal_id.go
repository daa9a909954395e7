package launch

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// JournalID names the node's record of runs. A new name tells the cluster that the old record is lost, with what ran.
func (r *Runner) JournalID() (string, error) {
	path := filepath.Join(r.config.Dir, "id")
	id, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		id = []byte(rand.Text())
		err = renameio.WriteFile(path, id, 0o600)
	}
	return string(id), err
}
