// Package uptime remembers when this node's daemon last ran, so that reports can count the time since as down time.
// It also tells one boot of the machine from the next.
//
// A running daemon keeps touching an empty file in its data directory. The file's time of change therefore survives
// a crash or a power cut as well as a clean stop.
package uptime

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"skerry/internal/wake"
	"skerry/node/api"
)

const (
	fileName   = "alive"
	touchEvery = 2 * time.Second
)

// LastOutage is the time for which the node had no daemon, up to now. It is zero for a new node.
// It must be called before Record, which touches the file.
func LastOutage(stateDir string, now time.Time, log *slog.Logger) api.Outage {
	info, err := os.Stat(filepath.Join(stateDir, fileName))
	if err != nil {
		if !errors.Is(err, os.ErrNotExist) {
			log.Warn("the time for which this node was off is not known", "error", err)
		}
		return api.Outage{}
	}
	// The daemon may have run on for one period after its last touch, so a quick restart leaves no outage.
	return api.Outage{Start: info.ModTime().Add(touchEvery), End: now}
}

// Record keeps touching the file until ctx ends.
func Record(ctx context.Context, stateDir string, now func() time.Time, log *slog.Logger) {
	path := filepath.Join(stateDir, fileName)
	err := os.WriteFile(path, nil, 0o600)
	for err == nil {
		err = os.Chtimes(path, time.Time{}, now())
		if !wake.After(ctx, touchEvery) {
			return
		}
	}
	// A file that stayed untouched would make all the time from now on look like an outage.
	removeErr := os.Remove(path)
	log.Warn("the time for which this node is off will not be known", "error", errors.Join(err, removeErr))
}
