package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"skerry/job"
)

// withTempDir returns the environment with a TMPDIR that works on this node, since the submitter's may be on its
// machine alone. A missing directory is made as the user. If that fails, /tmp takes its place, as in Slurm.
func (s *step) withTempDir(env environment) environment {
	dir := env.value("TMPDIR")
	if dir == "" {
		return env
	}
	r := s.run
	path := dir
	if !filepath.IsAbs(path) {
		path = s.workDir() + "/" + dir
	}
	var ofAnotherRun bool
	err := s.asUser(func() error {
		err := checkWritableDir(path)
		if unlessMissing(err) != nil || err == nil {
			return err
		}
		// After `export TMPDIR=$SLURM_TMPDIR` it names scratch elsewhere. Nothing would remove a copy of that here.
		ofAnotherRun = strings.HasPrefix(filepath.Base(path), namePrefix+r.cluster+".")
		if ofAnotherRun {
			return nil
		}
		return s.makeDirs(path, 0o700)
	})
	switch {
	case ofAnotherRun:
		return env.with([]string{"TMPDIR=" + r.Scratch})
	case err == nil:
		return env
	}
	warning := fmt.Sprintf("skerry: warning: TMPDIR %s is unusable on %s (%v), so it is set to /tmp",
		dir, r.node, bare(err))
	s.change(func() { s.notice(job.Printable(warning)) })
	if s.errors != nil {
		s.errors.flush()
	}
	return env.with([]string{"TMPDIR=/tmp"})
}

// checkWritableDir judges by the thread's effective ids.
func checkWritableDir(path string) error {
	if _, err := os.Stat(path + "/."); err != nil {
		return err
	}
	return retryEINTR(func() error { return unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK, unix.AT_EACCESS) })
}
