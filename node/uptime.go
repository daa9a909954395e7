package node

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"skerry/internal/wake"
	"skerry/node/api"
)

// The time of a file's last change says when this daemon last ran, so that reports can count the time since as down.
const (
	aliveFile  = "alive"
	aliveEvery = 2 * time.Second
)

// lastStop is the time for which this node had no daemon, up to now. It is zero for a new node.
func (d *daemon) lastStop() api.Outage {
	info, err := os.Stat(filepath.Join(d.State, aliveFile))
	if err != nil {
		if !errors.Is(err, os.ErrNotExist) {
			d.Log.Warn("the time for which this node was off is not known", "error", err)
		}
		return api.Outage{}
	}
	// It ran on for up to one period after the mark, so a quick restart leaves no outage.
	return api.Outage{Start: info.ModTime().Add(aliveEvery), End: d.now()}
}

// markAlive keeps the mark current until ctx ends.
func (d *daemon) markAlive(ctx context.Context) {
	path := filepath.Join(d.State, aliveFile)
	err := os.WriteFile(path, nil, 0o600)
	for err == nil {
		err = os.Chtimes(path, time.Time{}, d.now())
		if !wake.After(ctx, aliveEvery) {
			return
		}
	}
	// A stale mark would make all the time from now on look like an outage.
	d.Log.Warn("the time for which this node is off will not be known", "error", errors.Join(err, os.Remove(path)))
}
