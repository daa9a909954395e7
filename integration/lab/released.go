package lab

// This file builds the last release from git, for the tests of upgrades.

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

// errNoHistory is worded as the thing that is lacking, which is how testneed.Lacks takes it.
var errNoHistory = errors.New("a git clone that has commit " + releasedCommit)

// releasedOnce keeps the parallel tests of one process from each building the release.
var releasedOnce = sync.OnceValues(findOrBuildReleased)

// Released returns the path of the skerry of the last release. It is built from git once, and kept in the user's
// cache. Root can run it, and other users only if they may enter that cache.
func Released(t testing.TB) string {
	t.Helper()
	path, err := releasedOnce()
	if errors.Is(err, errNoHistory) {
		testneed.Lacks(t, err.Error())
	}
	requireNoError(t, err)
	return path
}

func findOrBuildReleased() (string, error) {
	cacheDir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cacheDir, "skerry", "release-"+releasedCommit, "skerry")
	_, err = os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = buildReleased(path)
	}
	return path, err
}

// buildReleased moves the binary into place only when it is whole, since other test processes may be looking for it.
func buildReleased(path string) error {
	archive, err := archiveOfRelease()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	sourceDir, err := os.MkdirTemp(filepath.Dir(path), "source-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(sourceDir) }() // If this fails, it only wastes some of the cache.

	unpack := exec.Command("tar", "-x", "-C", sourceDir)
	unpack.Stdin = bytes.NewReader(archive)
	if output, err := unpack.CombinedOutput(); err != nil {
		return fmt.Errorf("unpacking commit %s: %w\n%s", releasedCommit, err, output)
	}
	linkFlags := "-ldflags=-s -w -X skerry/cli.commit=" + releasedCommit
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", linkFlags, "-o", "skerry", ".")
	build.Dir = sourceDir
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building commit %s: %w\n%s", releasedCommit, err, output)
	}
	return os.Rename(filepath.Join(sourceDir, "skerry"), path)
}

// archiveOfRelease returns the source of the release as a tar archive.
func archiveOfRelease() ([]byte, error) {
	// From a directory within the clone, git would archive only that directory.
	root, err := exec.Command("git", "rev-parse", "--show-toplevel").Output()
	if err != nil {
		return nil, errNoHistory
	}
	archive, err := exec.Command("git", "-C", strings.TrimSpace(string(root)), "archive", releasedCommit).Output()
	if err != nil {
		return nil, errNoHistory
	}
	return archive, nil
}
