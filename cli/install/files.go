package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"skerry/cli/manual"
	"skerry/cli/slurm"
)

// prefix is a directory with bin and share beneath it.
type prefix string

const (
	local prefix = "/usr/local"
	// packaged is the binary of the deb and the rpm, which runs where it is.
	packaged = "/usr/bin/skerry"
	// aside ends the name of a file that made way for one of skerry's.
	aside = ".before-skerry"
	// previous is the name of the binary that last worked, for as long as an upgrade has not succeeded.
	previous = "skerry.previous"
)

func (p prefix) bin(name string) string   { return filepath.Join(string(p), "bin", name) }
func (p prefix) share(name string) string { return filepath.Join(string(p), "share", name) }

// put replaces a file in one step, so that a program running from it is not disturbed.
func put(path string, content []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// A file made in /tmp would keep the SELinux label of that place.
	return renameio.WriteFile(path, content, mode, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
}

func removeIfThere(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// exists is true as well for a path that cannot be looked up, so that nothing is put in its place.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// setAside keeps another's file for putBack. It refuses to replace one that was kept before.
func setAside(path string) error {
	if exists(path + aside) {
		return fmt.Errorf("%s is in the way, and %s has the one from before; move or remove either", path, path+aside)
	}
	return os.Rename(path, path+aside)
}

func putBack(path string) error {
	if exists(path) || !exists(path+aside) {
		return nil
	}
	return os.Rename(path+aside, path)
}

// ownMark starts each of systemd's files that install writes.
const ownMark = "# skerry install rewrites this file"

func isOwn(path string) (bool, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return bytes.HasPrefix(content, []byte(ownMark)), err
}

// putOwn writes a file that starts with ownMark, and sets aside one that an admin wrote.
func putOwn(path, text string) error {
	own, err := isOwn(path)
	if err == nil && !own && exists(path) {
		err = setAside(path)
	}
	if err != nil {
		return err
	}
	return put(path, []byte(text), 0o644)
}

// removeOwn undoes putOwn.
func removeOwn(path string) error {
	own, err := isOwn(path)
	if own {
		err = os.Remove(path)
	}
	if err != nil {
		return err
	}
	return putBack(path)
}

func (p prefix) putBinary(source string) error {
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return put(p.bin("skerry"), content, 0o755)
}

// keepBinary saves the installed binary from an upgrade. One that was saved before is the one that worked, and stays.
func (p prefix) keepBinary() error {
	if !exists(p.bin("skerry")) || exists(p.bin(previous)) {
		return nil
	}
	return os.Link(p.bin("skerry"), p.bin(previous))
}

func isLink(path string) bool { return slurm.IsLink(path, packaged) }

// findSlurm names a command that a link would replace or hide. Names that are already links were settled before.
func (p prefix) findSlurm(searchPath string) string {
	dirs := slices.Concat([]string{p.bin("")}, filepath.SplitList(searchPath))
	for _, name := range slurm.Names() {
		if isLink(p.bin(name)) {
			continue
		}
		for _, dir := range dirs {
			path := filepath.Join(dir, name)
			// A directory that root may not search, as on NFS, is no sign of a Slurm.
			if _, err := os.Lstat(path); err == nil && filepath.IsAbs(dir) && !isLink(path) {
				return path
			}
		}
	}
	return ""
}

// link takes Slurm's names, and keeps what had them for unlink to put back.
func (p prefix) link(binary string) error {
	for _, name := range slurm.Names() {
		if path := p.bin(name); exists(path) && !isLink(path) {
			if err := setAside(path); err != nil {
				return err
			}
		}
	}
	return slurm.Link(p.bin(""), binary, false)
}

func (p prefix) unlink() (err error) {
	for _, name := range slurm.Names() {
		path := p.bin(name)
		if isLink(path) {
			err = errors.Join(err, os.Remove(path))
		}
		err = errors.Join(err, putBack(path))
	}
	return err
}

// putManual makes these the only generated files beneath the prefix. A file that another wrote always stays.
func (p prefix) putManual(sets ...manual.Set) (err error) {
	for _, dir := range manual.Dirs() {
		entries, _ := os.ReadDir(p.share(dir)) // A missing directory holds none.
		for _, entry := range entries {
			if path := filepath.Join(p.share(dir), entry.Name()); entry.Type().IsRegular() && isGenerated(path) {
				err = errors.Join(err, os.Remove(path))
			}
		}
	}
	for _, set := range sets {
		for name, text := range set {
			if path := p.share(name); err == nil && !exists(path) && !exists(path+".gz") {
				err = put(path, []byte(text), 0o644)
			}
		}
	}
	return err
}

func isGenerated(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	const twoLines = 128
	head, _ := io.ReadAll(io.LimitReader(f, twoLines)) // What cannot be read has no mark.
	return bytes.Contains(head, []byte(manual.Mark))
}
