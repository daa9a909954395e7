package history

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"skerry/internal/durable"
)

// notePath is a file that holds meta.Damaged from before a file is set aside until its successor has stored that.
func (s *Store) notePath() string { return s.path + ".salvage" }

// setDamagedAside returns the file's new name, which is empty if there was no file. The caller holds s.writing.
func (s *Store) setDamagedAside() (string, error) {
	kept, err := durable.MakeWay(s.path, ".damaged")
	if kept == "" || err != nil {
		return "", err
	}
	s.mu.Lock()
	names := slices.Clone(s.meta.Damaged)
	if name := filepath.Base(kept); s.rewoundTo == nil && !slices.Contains(names, name) {
		names = append(names, name)
	}
	s.meta.Damaged = names
	s.mu.Unlock()
	if err := s.writeNote(names); err != nil {
		return "", err
	}
	return kept, durable.Rename(s.path, kept)
}

func (s *Store) writeNote(names []string) error {
	f, err := os.OpenFile(s.notePath()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(strings.Join(names, "\n"))
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	s.noted = true
	return durable.Rename(f.Name(), s.notePath())
}

func (s *Store) readNote() ([]string, error) {
	text, err := os.ReadFile(s.notePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	s.noted = true
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), err
}

// removeNote syncs, since a note that came back after a rewind would name files with rows that were dropped.
func (s *Store) removeNote() error {
	if !s.noted {
		return nil
	}
	if err := os.Remove(s.notePath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	err := durable.SyncDir(filepath.Dir(s.path))
	s.noted = err != nil
	return err
}
