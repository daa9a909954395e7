package slurm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
)

// Link makes each command's name in dir a link to binary, and returns those names. Without force it changes nothing
// if any of Slurm's names is taken by something other than a skerry. It leaves out PBS's names if dir or $PATH has
// another command by any of them.
func Link(dir, binary string, force bool) (linked []string, err error) {
	names := Names()
	if FindOther(namesOf(pbsCommands()), dir, binary) != "" {
		names = SlurmNames()
	}
	for _, name := range names {
		if err := checkReplaceable(filepath.Join(dir, name), binary, force); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := renameio.Symlink(binary, filepath.Join(dir, name)); err != nil {
			return nil, fmt.Errorf("linking %s in %s: %w", name, dir, err)
		}
	}
	return names, nil
}

// FindOther returns the path of a command that a link in dir would replace or hide, or "" if there is none.
// It passes over the names that are links there already.
func FindOther(names []string, dir, binary string) string {
	// A relative directory on $PATH means nothing to other users.
	isRelative := func(path string) bool { return !filepath.IsAbs(path) }
	dirs := append([]string{dir}, slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), isRelative)...)
	for _, name := range names {
		if IsLink(filepath.Join(dir, name), binary) {
			continue
		}
		for _, other := range dirs {
			path := filepath.Join(other, name)
			// Any error counts as no command. A directory that root may not search, as on NFS, is no sign of one.
			if _, err := os.Lstat(path); err == nil && !IsLink(path, binary) {
				return path
			}
		}
	}
	return ""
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
