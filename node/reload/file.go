package reload

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync/atomic"

	"skerry/internal/wake"
	"skerry/launch/contract"
	"skerry/node/config"
	"skerry/node/protocol"
)

// unreadable is the digest of a file that does not load.
const unreadable = "unreadable"

// File is this node's own copy of the config file. The file may be on a hung mount, so only Load and Watch touch
// it, and the other methods tell what Watch last saw.
type File struct {
	path     string
	optional bool // A missing file then stands for a cluster of one.

	digest           atomic.Pointer[string]
	unclearRetention atomic.Bool // It says that keep_history in the file has no clear unit.
}

// NewFile returns the file at path. An empty path means the default file, which need not exist.
func NewFile(path string) *File {
	return &File{path: cmp.Or(path, config.DefaultPath), optional: path == ""}
}

// Path is where the file is read from.
func (f *File) Path() string { return f.path }

// Load reads and checks the file as it is now.
func (f *File) Load() (*config.File, error) {
	file, err := config.Load(f.path)
	if f.optional && errors.Is(err, os.ErrNotExist) {
		return config.Default(), nil
	}
	return file, err
}

// Digest identifies the settings in the file, so that `skerry status` can name a node whose copy is stale.
// It is empty until Watch has read the file.
func (f *File) Digest() string {
	if digest := f.digest.Load(); digest != nil {
		return *digest
	}
	return ""
}

// Problem names a value of the file that the daemon leaves out in order to run, or is nil.
func (f *File) Problem() *contract.Problem {
	if !f.unclearRetention.Load() {
		return nil
	}
	return &contract.Problem{
		What:   "keep_history in its config file has no clear unit, so it is not applied",
		Remedy: `write days or hours, as in "180d" or "12h", and run ` + "`skerry reload`",
	}
}

// Watch keeps Digest and Problem current until ctx ends. On a hung mount it may never return.
func (f *File) Watch(ctx context.Context) {
	last := f.stat()
	f.refresh()
	for wake.After(ctx, protocol.ReadFileEvery) {
		current := f.stat()
		// An unreadable file may be mended by a chmod, or in its secret_file, and neither changes its time.
		if f.Digest() == unreadable || hasChanged(last, current) {
			f.refresh()
		}
		last = current
	}
}

// stat returns nil for a file that is missing.
func (f *File) stat() os.FileInfo {
	info, _ := os.Stat(f.path)
	return info
}

// hasChanged reports whether a file was made, removed, replaced or edited between two calls of stat.
func hasChanged(before, after os.FileInfo) bool {
	if before == nil || after == nil {
		return (before == nil) != (after == nil)
	}
	return !os.SameFile(before, after) || !before.ModTime().Equal(after.ModTime())
}

func (f *File) refresh() {
	digest := unreadable
	if file, err := f.Load(); err == nil {
		f.unclearRetention.Store(file.UnclearHistory != nil)
		digest = file.Settings.Digest()
	}
	f.digest.Store(&digest)
}
