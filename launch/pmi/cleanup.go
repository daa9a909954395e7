package pmi

// PMIx libraries leave it to their launcher to delete their files, since a rank that is killed cannot.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// maxFilesPerRank bounds the files that ranks may ask to have deleted.
const maxFilesPerRank = 256

// userFiles is what a server deletes when it closes.
type userFiles struct {
	dirCreated bool // This is set once a rank has been told of Config.Dir.
	toDelete   map[string]bool
}

// deleteAtClose reports whether it has accepted the path. The caller must hold s.mu.
func (s *Server) deleteAtClose(path string) bool {
	hasRoom := len(s.files.toDelete) < maxFilesPerRank*len(s.localRanks)
	if !filepath.IsAbs(path) || len(path) >= unix.PathMax || !hasRoom {
		return false
	}
	s.files.toDelete[strings.Clone(path)] = true // The clone lets the rest of the request be freed.
	return true
}

// removeUserFiles acts as the user, since a rank may name any path. It takes no lock, so it must come after the last
// request has been served.
func (s *Server) removeUserFiles() error {
	if !s.files.dirCreated && len(s.files.toDelete) == 0 {
		return nil
	}
	return s.config.AsUser(func() error {
		var failures []error
		if s.files.dirCreated {
			failures = append(failures, removeUnlessMounted(s.config.Dir))
		}
		for path := range s.files.toDelete {
			if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, err)
			}
		}
		return errors.Join(failures...)
	})
}

// removeUnlessMounted leaves a directory that has a mount beneath it, since what is mounted there is not the step's.
func removeUnlessMounted(dir string) error {
	parent, err := filepath.EvalSymlinks(filepath.Dir(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	realDir := filepath.Join(parent, filepath.Base(dir))
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(realDir))
	if err != nil {
		return err
	}
	if len(mounts) > 0 {
		return fmt.Errorf("%s is left, because %s is mounted", dir, mounts[0].Mountpoint)
	}
	return os.RemoveAll(dir)
}
