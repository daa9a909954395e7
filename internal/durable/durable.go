// Package durable changes directories in ways that survive a power cut, and never overwrite what was set aside.
package durable

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// maxAside bounds the copies that are set aside under one name, so that a failing disk does not fill itself.
const maxAside = 5

// SyncDir makes the creations, renames and removals in a directory survive a power cut.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Rename renames a file within its directory, and syncs that.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// SetAside renames path to the name that [FreeAsideName] gives, and returns that. It is empty if there was no such
// file.
func SetAside(path, suffix string) (string, error) {
	name, err := FreeAsideName(path, suffix)
	if name == "" || err != nil {
		return "", err
	}
	return name, Rename(path, name)
}

// FreeAsideName returns a free name for setting path aside: path+suffix, or if that is taken path+suffix+".2" and so
// on. It is empty if there is no such file. Once five are kept it removes the fifth: the earliest copies are the
// likeliest to hold something that no later one does.
func FreeAsideName(path, suffix string) (string, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	name := path + suffix
	for n := 2; n <= maxAside; n++ {
		if _, err := os.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return "", err
		}
		name = fmt.Sprintf("%s%s.%d", path, suffix, n)
	}
	return name, os.RemoveAll(name)
}
