package install

// This file manages what goes beneath /usr/local: the binary, the links with Slurm's names, and the manual.

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"skerry/cli/manual"
	"skerry/cli/slurm"
)

// prefix is a directory with bin and share beneath it.
type prefix string

const (
	usrLocal prefix = "/usr/local"

	binaryName = "skerry"
	// previousBinary is the name of the binary that last worked, for as long as an upgrade has not succeeded.
	previousBinary = "skerry.previous"
	// packagedBinary is where the deb and the rpm put the binary. It runs from there, and is not copied.
	packagedBinary = "/usr/bin/skerry"
)

func (p prefix) binDir() string           { return filepath.Join(string(p), "bin") }
func (p prefix) bin(name string) string   { return filepath.Join(p.binDir(), name) }
func (p prefix) share(name string) string { return filepath.Join(string(p), "share", name) }

func (p prefix) putBinary(source string) error {
	content, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return replaceFile(p.bin(binaryName), content, 0o755)
}

// keepBinary keeps the installed binary as previousBinary. If one was kept by an upgrade that failed, that is the one
// that worked, and it stays.
func (p prefix) keepBinary() error {
	if !exists(p.bin(binaryName)) || exists(p.bin(previousBinary)) {
		return nil
	}
	return os.Link(p.bin(binaryName), p.bin(previousBinary))
}

func isLinkToSkerry(path string) bool { return slurm.IsLink(path, packagedBinary) }

// findSlurm returns the path of a command that one of the links would replace or hide, or "" if there is none.
func (p prefix) findSlurm() string {
	return slurm.FindOther(slurm.SlurmNames(), p.binDir(), packagedBinary)
}

// link takes Slurm's names for the binary, and sets aside the files that had them.
func (p prefix) link(binary string) error {
	for _, name := range slurm.SlurmNames() {
		path := p.bin(name)
		if !exists(path) || isLinkToSkerry(path) {
			continue
		}
		if err := setAside(path); err != nil {
			return err
		}
	}
	_, err := slurm.Link(p.binDir(), binary, false)
	return err
}

// unlink undoes link. It goes on after an error.
func (p prefix) unlink() error {
	var errs []error
	for _, name := range slurm.Names() {
		path := p.bin(name)
		if isLinkToSkerry(path) {
			errs = append(errs, os.Remove(path))
		}
		errs = append(errs, putBack(path))
	}
	return errors.Join(errs...)
}

// putManual makes these the only man pages and completions of skerry's beneath the prefix.
// A file that skerry did not write always stays, and so does Slurm's compressed page of the same name.
func (p prefix) putManual(sets ...manual.Set) error {
	if err := p.removeManual(); err != nil {
		return err
	}
	for _, set := range sets {
		for name, text := range set {
			path := p.share(name)
			if exists(path) || exists(path+".gz") {
				continue
			}
			if err := replaceFile(path, []byte(text), 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeManual removes the man pages and completions that any release of skerry wrote. It goes on after an error.
func (p prefix) removeManual() error {
	var errs []error
	for _, dir := range manual.Dirs() {
		files, _ := os.ReadDir(p.share(dir)) // A missing directory holds none.
		for _, file := range files {
			path := filepath.Join(p.share(dir), file.Name())
			if file.Type().IsRegular() && isGenerated(path) {
				errs = append(errs, os.Remove(path))
			}
		}
	}
	return errors.Join(errs...)
}

// isGenerated reports whether a file has manual.Mark in its first lines.
func isGenerated(path string) bool {
	const firstLines = 128 // This many bytes hold the mark even where it is on the second line.
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, firstLines)) // What cannot be read has no mark.
	return bytes.Contains(start, []byte(manual.Mark))
}
