package install

// This file writes and removes single files without losing one that skerry did not write.

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const (
	// asideSuffix ends the name of a file that made way for one of skerry's.
	asideSuffix = ".before-skerry"
	// ownMark starts each of systemd's files that install writes.
	ownMark = "# skerry install rewrites this file"
)

// replaceFile writes a file in one step, so that a program that is running from it is not disturbed.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// A file that was made in /tmp and then moved would keep the SELinux label of /tmp.
	return renameio.WriteFile(path, content, mode, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// exists also says yes to a path that cannot be looked up, so that nothing is put in its place.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// setAside renames a file that is in the way, for putBack. It refuses to replace one that was set aside before.
func setAside(path string) error {
	asidePath := path + asideSuffix
	if exists(asidePath) {
		return fmt.Errorf("%s is in the way, and %s has the one from before; move or remove either", path, asidePath)
	}
	return os.Rename(path, asidePath)
}

// putBack undoes setAside, if a file was set aside and its place is free.
func putBack(path string) error {
	asidePath := path + asideSuffix
	if exists(path) || !exists(asidePath) {
		return nil
	}
	return os.Rename(asidePath, path)
}

// isOwn reports whether a file exists and starts with ownMark.
func isOwn(path string) (bool, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return bytes.HasPrefix(content, []byte(ownMark)), err
}

// putOwn writes a text that starts with ownMark. It sets aside a file of that name which an admin wrote.
func putOwn(path, text string) error {
	own, err := isOwn(path)
	if err != nil {
		return err
	}
	if !own && exists(path) {
		if err := setAside(path); err != nil {
			return err
		}
	}
	return replaceFile(path, []byte(text), 0o644)
}

// removeOwn undoes putOwn.
func removeOwn(path string) error {
	own, err := isOwn(path)
	if err != nil {
		return err
	}
	if own {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return putBack(path)
}
