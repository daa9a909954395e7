package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"skerry/internal/wake"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
)

// shortens reports whether keep deletes history that inForce would not. Zero is for ever.
func shortens(keep, inForce time.Duration) bool {
	return keep > 0 && (inForce == 0 || keep < inForce)
}

// refuseDeletion returns an api.Unconfirmed error if a change to this keep_history would delete records.
func (d *daemon) refuseDeletion(ctx context.Context, keep time.Duration) error {
	if keep == 0 {
		return nil
	}
	view, err := askLeader(ctx, d, asRoot(), api.Cluster, api.None{})
	if err != nil || !shortens(keep, view.Settings.KeepHistory) {
		return err
	}
	cutoff := view.Now.Add(-keep)
	count, err := d.countEndedBefore(ctx, cutoff)
	if err != nil {
		return fmt.Errorf("counting what keep_history would delete: %w", err)
	}
	if count == 0 {
		return nil
	}
	return api.Errorf(api.Unconfirmed, "keep_history would delete %s for good, of the jobs that ended before %s; "+
		"nothing was changed. Lengthen it, or confirm with `skerry reload --yes`",
		job.Counted(count, "record"), cutoff.Local().Format(time.DateTime))
}

// countEndedBefore reads history as sacct does, so that a leader of any release can answer.
func (d *daemon) countEndedBefore(ctx context.Context, cutoff time.Time) (count int, err error) {
	filter := api.HistoryFilter{JobFilter: api.JobFilter{Brief: true}, Until: cutoff, Duplicates: true}
	for {
		page, err := askLeader(ctx, d, asRoot(), api.History, filter)
		if err != nil {
			return 0, err
		}
		for _, j := range page.Jobs {
			if !j.Ended.IsZero() && j.Ended.Before(cutoff) {
				count++
			}
		}
		if len(page.Next) == 0 {
			return count, nil
		}
		filter.Cursor = page.Next
	}
}

// retentionPath holds the keep_history that is in force in a cluster of one. Such a cluster takes its settings
// from the file at each start, before its log has been read.
func (d *daemon) retentionPath() string { return filepath.Join(d.State, "keep_history") }

func (d *daemon) isAlone() bool { return d.started.Local.Secret == nil }

// startingSettings is the file's settings, but for a keep_history that must first pass as a reload would.
func (d *daemon) startingSettings() *config.Settings {
	settings := d.started.Settings
	// A cluster of one takes its file once more when it first starts with peers. Only a new node has nothing to lose.
	if _, err := os.Stat(d.runsDir()); !errors.Is(err, fs.ErrNotExist) {
		// Without a readable note, all history is kept.
		text, _ := os.ReadFile(d.retentionPath())
		inForce, _ := time.ParseDuration(string(text))
		if shortens(settings.KeepHistory, inForce) {
			settings.KeepHistory = inForce
		}
	}
	d.noteRetention(settings.KeepHistory)
	return &settings
}

func (d *daemon) noteRetention(keep time.Duration) {
	if d.isAlone() && keep > 0 && renameio.WriteFile(d.retentionPath(), []byte(keep.String()), 0o600) == nil {
		return
	}
	if err := os.Remove(d.retentionPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.Log.Warn("the note of the keep_history in force is out of date", "error", err)
	}
}

// withdrawUnclearRetention stops the deletion of history if an earlier release took it from the file's unclear value.
func (d *daemon) withdrawUnclearRetention(ctx context.Context) {
	unclear := d.started.UnclearHistory
	if unclear == nil {
		return
	}
	d.Log.Warn("keep_history is not applied", "error", unclear)
	for ctx.Err() == nil {
		view, err := askLeader(ctx, d, asRoot(), api.Cluster, api.None{})
		if err == nil && view.Settings.KeepHistory == unclear.ReadAs {
			view.Settings.KeepHistory = 0
			_, err = askLeader(ctx, d, asRoot(), protocol.Configure, view.Settings)
		}
		if err == nil {
			return
		}
		wake.After(ctx, time.Second)
	}
}
