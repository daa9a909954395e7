package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/job"
)

// errUnexpanded keeps a directory named ~ from being made, which invites `rm -r ~`.
var errUnexpanded = errors.New("no shell has expanded its ~ or $")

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
	if rest, found := r.cutScratch(path); found {
		path = r.Scratch + rest
		dir = path
	}
	err := s.asUser(func() error {
		err := checkWritableDir(path)
		if unlessMissing(err) != nil || err == nil {
			return err
		}
		if strings.HasPrefix(dir, "~") || strings.Contains(dir, "$") {
			return errUnexpanded
		}
		return s.makeDirs(path, 0o700)
	})
	if err == nil {
		return env.with([]string{"TMPDIR=" + dir})
	}
	warning := fmt.Sprintf("skerry: warning: TMPDIR %s is unusable on %s (%v), so it is set to /tmp",
		dir, r.node, bare(err))
	s.change(func() { s.notice(job.Printable(warning)) })
	if s.errors != nil {
		s.errors.flush()
	}
	return env.with([]string{"TMPDIR=/tmp"})
}

// scratchEnding is the job's id and the random part that end the name of a run's scratch directory.
var scratchEnding = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.\d+\.[A-Z2-7]{8}$`) })

// cutScratch returns what follows a run's scratch directory in a path, as after `export TMPDIR=$SLURM_TMPDIR/tmp`.
// Another run's goes when that run ends, and nothing would remove a copy of it on another node.
func (r *run) cutScratch(path string) (rest string, found bool) {
	parts := strings.Split(filepath.Clean(path), "/")
	for _, part := range slices.Backward(parts) {
		if strings.HasPrefix(part, nodeName(r.cluster, "")) && scratchEnding().MatchString(part) {
			return rest, true
		}
		rest = "/" + part + rest
	}
	return "", false
}

// checkWritableDir judges by the thread's effective ids.
func checkWritableDir(path string) error {
	if _, err := os.Stat(path + "/."); err != nil {
		return err
	}
	return eintr.Retry(func() error { return unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK, unix.AT_EACCESS) })
}
