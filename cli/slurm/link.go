package slurm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Link makes each command's name in dir a link to binary. Without force it
// changes nothing if any of the names is taken by something other than a skerry.
func Link(dir, binary string, force bool) error {
	for _, name := range Names() {
		if err := checkReplaceable(filepath.Join(dir, name), binary, force); err != nil {
			return err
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

// checkReplaceable lets force replace another command, but neither data nor the binary itself.
func checkReplaceable(path, binary string, force bool) error {
	info, err := os.Lstat(path)
	own, _ := os.Stat(binary) // A missing file is the same as no other.
	switch {
	case errors.Is(err, fs.ErrNotExist) || IsLink(path, binary):
		return nil
	case err != nil:
		return err
	case !force:
		return fmt.Errorf("%s exists and is not skerry's; name another directory, or replace it with --force", path)
	case os.SameFile(info, own):
		return fmt.Errorf("%s is this very binary; rename it to skerry first", path)
	case info.IsDir() || info.Mode()&0o111 == 0:
		return fmt.Errorf("%s exists and is not a command; name another directory, or remove it", path)
	}
	return nil
}

// IsLink reports whether path is a link that Link made, to this binary or another skerry.
func IsLink(path, binary string) bool {
	target, err := os.Readlink(path)
	return err == nil && (target == binary || filepath.Base(target) == "skerry")
}
