package node

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"skerry/launch/contract"
	"skerry/node/config"
	"skerry/node/protocol"
)

// ownFile is this node's copy of the config file.
type ownFile struct {
	path     string
	optional bool
	sum      atomic.Pointer[string]
	unclear  atomic.Bool // Its keep_history is.
}

func (f *ownFile) load() (*config.File, error) {
	file, err := config.Load(f.path)
	if f.optional && errors.Is(err, os.ErrNotExist) {
		return config.Default(), nil
	}
	return file, err
}

// digest is that of the settings in the file as it is now, so that status names a node whose copy is stale.
// It never waits for the file, which may be on a hung mount.
func (f *ownFile) digest() string {
	if sum := f.sum.Load(); sum != nil {
		return *sum
	}
	return ""
}

// trouble names a value that the daemon has left out in order to start, or is nil.
func (f *ownFile) trouble() *contract.Problem {
	if !f.unclear.Load() {
		return nil
	}
	return &contract.Problem{
		What:   "keep_history in its config file has no clear unit, so it is not applied",
		Remedy: `write days or hours, as in "180d" or "12h", and run ` + "`skerry reload`",
	}
}

// watch keeps the digest current until done is closed.
func (f *ownFile) watch(done <-chan struct{}) {
	const unreadable = "unreadable" // Its remedy may be a chmod, or in secret_file, and leave no mark on this file.
	var seen os.FileInfo
	for first := true; ; first = false {
		info, _ := os.Stat(f.path) // A missing file is one more state of it.
		if first || f.digest() == unreadable || (info == nil) != (seen == nil) || info != nil && (info.ModTime() != seen.ModTime() || !os.SameFile(info, seen)) {
			sum := unreadable
			if file, err := f.load(); err == nil {
				f.unclear.Store(file.UnclearHistory != nil)
				sum = file.Settings.Digest()
			}
			f.sum.Store(&sum)
		}
		seen = info
		select {
		case <-done:
			return
		case <-time.After(protocol.ReadFileEvery):
		}
	}
}
