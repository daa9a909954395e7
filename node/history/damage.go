package history

// This file says what damage is, and replaces a damaged file with an empty one.
//
// The name under which the damaged file is kept belongs in the new file's metadata, so that its rows can be salvaged.
// A crash between the rename and the new file's first flush would lose that name. For that moment the names are also
// kept in a small text file, the salvage list.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"skerry/internal/durable"
)

// ErrDamaged means that the file does not hold what was written to it.
var ErrDamaged = errors.New("the history file is damaged")

// damagedSuffix is added to the name of a damaged file when it is set aside.
const damagedSuffix = ".damaged"

// damagef returns an ErrDamaged that says what was found.
func damagef(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// asDamage turns an error, if there is one, into an ErrDamaged. It is for operations that fail only on a damaged
// file, such as a change to a bucket, which bbolt makes in memory.
func asDamage(err error) error {
	if err == nil {
		return nil
	}
	return damagef("%v", err)
}

// replaceFile sets the damaged file aside and starts an empty one. It marks every row as missing, which is the gap
// that the replica then fetches from the others. The caller holds s.writeMu.
func (s *Store) replaceFile(damage error) error {
	keptAs, err := s.setDamagedFileAside()
	if err != nil {
		return errors.Join(damage, err)
	}
	s.mu.Lock()
	s.meta.Gap = Range{Last: s.meta.Last}
	s.dirty = true
	s.mu.Unlock()

	empty, _, err := openFile(s.path)
	if err != nil {
		_ = os.Remove(s.path) // The next try must not set a half-made file aside too.
		return errors.Join(damage, err)
	}
	s.log.Error("this node's history is set aside, and is fetched anew", "error", damage, "kept", keptAs)

	s.mu.Lock()
	old := s.file
	s.file = empty
	s.mu.Unlock()
	if old != nil {
		old.close()
	}
	return nil
}

// setDamagedFileAside renames the file and returns its new path, which is empty if there was no file.
// The caller holds s.writeMu.
func (s *Store) setDamagedFileAside() (string, error) {
	keptAs, err := durable.FreeAsideName(s.path, damagedSuffix)
	if keptAs == "" || err != nil {
		return "", err
	}
	name := filepath.Base(keptAs)

	s.mu.Lock()
	toSalvage := slices.Clone(s.meta.ToSalvage)
	// A recovery of the cluster rewinds history, which drops the rows after some point. If that has not reached this
	// file yet, salvaging it would bring those rows back.
	holdsDroppedRows := s.rewoundTo != nil
	if !holdsDroppedRows && !slices.Contains(toSalvage, name) {
		toSalvage = append(toSalvage, name)
	}
	s.meta.ToSalvage = toSalvage
	s.mu.Unlock()

	if err := s.writeSalvageList(toSalvage); err != nil {
		return "", err
	}
	return keptAs, durable.Rename(s.path, keptAs)
}

func (s *Store) salvageListPath() string { return s.path + ".salvage" }

// writeSalvageList replaces the list with one name on each line, in a way that survives a power cut.
func (s *Store) writeSalvageList(names []string) error {
	temporary := s.salvageListPath() + ".new"
	if err := writeSynced(temporary, strings.Join(names, "\n")); err != nil {
		return err
	}
	s.hasSalvageList = true
	return durable.Rename(temporary, s.salvageListPath())
}

func writeSynced(path, text string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, writeErr := out.WriteString(text)
	syncErr := out.Sync()
	closeErr := out.Close()
	return errors.Join(writeErr, syncErr, closeErr)
}

// readSalvageList returns the names in the list, and notes whether there is one.
func (s *Store) readSalvageList() ([]string, error) {
	text, err := os.ReadFile(s.salvageListPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	s.hasSalvageList = true
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), nil
}

// removeSalvageList removes the list, if there is one. It syncs the directory, since a list that came back after a
// rewind would name files with rows that were dropped. The caller holds s.writeMu.
func (s *Store) removeSalvageList() error {
	if !s.hasSalvageList {
		return nil
	}
	if err := os.Remove(s.salvageListPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := durable.SyncDir(filepath.Dir(s.path)); err != nil {
		return err
	}
	s.hasSalvageList = false
	return nil
}
