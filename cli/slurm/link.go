package slurm

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Link makes each command's name in dir a link to binary. Without force it
// changes nothing if any of the names is taken by something other than a skerry.
func Link(dir, binary string, force bool) error {
	for _, name := range Names() {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil && !force && !IsLink(path, binary) {
			return fmt.Errorf("%s exists and is not skerry's; name another directory, or replace it with --force", path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range Names() {
		if err := renameio.Symlink(binary, filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("linking %s in %s: %w", name, dir, err)
		}
	}
	return nil
}

// IsLink reports whether path is a link that Link made, to this binary or another skerry.
func IsLink(path, binary string) bool {
	target, err := os.Readlink(path)
	return err == nil && (target == binary || filepath.Base(target) == "skerry")
}
