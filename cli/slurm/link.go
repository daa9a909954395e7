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

// checkReplaceable returns an error unless a link may take the place of path.
// With force it may replace another command, but never data or the binary itself.
func checkReplaceable(path, binary string, force bool) error {
	existing, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || IsLink(path, binary) {
		return nil
	}
	if err != nil {
		return err
	}
	binaryInfo, _ := os.Stat(binary) // If the binary is missing, os.SameFile reports false.
	isCommand := !existing.IsDir() && existing.Mode()&0o111 != 0
	switch {
	case !force:
		return fmt.Errorf("%s exists and is not skerry's; name another directory, or replace it with --force", path)
	case os.SameFile(existing, binaryInfo):
		return fmt.Errorf("%s is this very binary; rename it to skerry first", path)
	case !isCommand:
		return fmt.Errorf("%s exists and is not a command; name another directory, or remove it", path)
	}
	return nil
}

// IsLink reports whether path is a link that Link made, to this binary or another skerry.
func IsLink(path, binary string) bool {
	target, err := os.Readlink(path)
	return err == nil && (target == binary || filepath.Base(target) == "skerry")
}
