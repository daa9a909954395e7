package lab

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"skerry/internal/testneed"
)

// releasedCommit is the last release, from which users upgrade.
const releasedCommit = "fd7fe43"

var errNoHistory = errors.New("a git clone that has commit " + releasedCommit)

// Released is the skerry of the last release. It is built from git once, and kept in the user's cache.
// The path is good for root, and for other users only where they may enter that cache.
func Released(t testing.TB) string {
	t.Helper()
	path, err := released()
	if errors.Is(err, errNoHistory) {
		testneed.Lacks(t, err.Error())
	}
	check(t, err)
	return path
}

var released = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, "skerry", "release-"+releasedCommit, "skerry")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	return path, buildReleased(path)
})

// buildReleased moves the binary into place only when it is whole, since other test processes may be looking for it.
func buildReleased(path string) error {
	root, err := exec.Command("git", "rev-parse", "--show-toplevel").Output()
	if err != nil {
		return errNoHistory
	}
	archive, err := exec.Command("git", "-C", strings.TrimSpace(string(root)), "archive", releasedCommit).Output()
	if err != nil {
		return errNoHistory
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	source, err := os.MkdirTemp(filepath.Dir(path), "source-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(source) }() // It is only a copy, in a cache.

	unpack := exec.Command("tar", "-x", "-C", source)
	unpack.Stdin = bytes.NewReader(archive)
	if output, err := unpack.CombinedOutput(); err != nil {
		return fmt.Errorf("unpacking commit %s: %w\n%s", releasedCommit, err, output)
	}
	flags := "-ldflags=-s -w -X skerry/cli.commit=" + releasedCommit
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", flags, "-o", "skerry", ".")
	build.Dir = source
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building commit %s: %w\n%s", releasedCommit, err, output)
	}
	return os.Rename(filepath.Join(source, "skerry"), path)
}
