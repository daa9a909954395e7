package task

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"skerry/internal/eintr"
	"skerry/job"
	"skerry/launch/scratch"
)

// errUnexpanded keeps a directory named ~ from being made, which invites `rm -r ~`.
var errUnexpanded = errors.New("no shell has expanded its ~ or $")

// setTempDir sees to it that TMPDIR works on this node, since the submitter's may be on its machine alone.
// A missing directory is made as the user. If that fails, /tmp takes its place, as in Slurm.
func setTempDir(l *Launch, template *Process) error {
	value, _ := template.Env.Lookup("TMPDIR")
	if value == "" {
		return nil
	}
	path := value
	if !filepath.IsAbs(path) {
		path = template.Dir + "/" + value
	}
	// After `export TMPDIR=$SLURM_TMPDIR/tmp`, it may be in the scratch directory of another run or node. That goes
	// when its run ends, and nothing would remove a copy of it here, so this run's own takes its place.
	if rest, found := scratch.Cut(path, l.Cluster); found {
		path = l.Scratch + rest
		value = path
	}
	err := l.files.AsUser(func() error {
		if err := checkWritableDir(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if strings.HasPrefix(value, "~") || strings.Contains(value, "$") {
			return errUnexpanded
		}
		return l.files.makeDirs(path, 0o700)
	})
	if err != nil {
		warning := fmt.Sprintf("skerry: warning: TMPDIR %s is unusable on %s (%v), so it is set to /tmp",
			value, l.Node, withoutPath(err))
		l.Notify(job.Printable(warning))
		value = "/tmp"
	}
	template.Env.Set("TMPDIR", value)
	return nil
}

// checkWritableDir judges by the thread's effective ids.
func checkWritableDir(path string) error {
	if _, err := os.Stat(path + "/."); err != nil {
		return err
	}
	return eintr.Retry(func() error { return unix.Faccessat(unix.AT_FDCWD, path, unix.W_OK, unix.AT_EACCESS) })
}
