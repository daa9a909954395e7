package reload

// This file keeps a change of keep_history from deleting history that no admin has agreed to lose.
//
// A reload is checked against the history itself. A cluster of one needs more, because it also takes its settings
// from the file at each start, before it has read its log. So it saves the keep_history in force in a file of its
// own, starts with no shorter one than that, and then tries the file's value as a reload.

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
	"skerry/node/forward"
	"skerry/node/protocol"
)

// withdrawRetryPause is the pause between the tries of WithdrawUnclearRetention.
const withdrawRetryPause = time.Second

// shortens reports whether keep deletes history that inForce would not. Zero keeps history for ever.
func shortens(keep, inForce time.Duration) bool {
	return keep > 0 && (inForce == 0 || keep < inForce)
}

// refuseDeletion returns an api.Unconfirmed error if a change to this keep_history would delete history.
func (r *Reloader) refuseDeletion(ctx context.Context, keep time.Duration) error {
	deletion, err := r.describeDeletion(ctx, keep)
	if deletion == "" {
		return err
	}
	const format = "%s; nothing was changed. Lengthen it, or confirm with `skerry reload --yes`"
	return api.Errorf(api.Unconfirmed, format, deletion)
}

// describeDeletion says what history a change to this keep_history would delete, or nothing.
func (r *Reloader) describeDeletion(ctx context.Context, keep time.Duration) (string, error) {
	if keep == 0 {
		return "", nil
	}
	view, err := r.clusterView(ctx)
	if err != nil || !shortens(keep, view.Settings.KeepHistory) {
		return "", err
	}
	cutoff := view.Now.Add(-keep)
	count, err := r.countEndedBefore(ctx, cutoff)
	if err != nil {
		return "", fmt.Errorf("counting what keep_history would delete: %w", err)
	}
	if count == 0 {
		return "", nil
	}
	const format = "keep_history would delete %s for good, of the jobs that ended before %s"
	return fmt.Sprintf(format, job.Counted(count, "record"), cutoff.Local().Format(time.DateTime)), nil
}

// countEndedBefore reads history as sacct does, so that a leader of any release can answer.
func (r *Reloader) countEndedBefore(ctx context.Context, cutoff time.Time) (int, error) {
	filter := api.HistoryFilter{JobFilter: api.JobFilter{Brief: true}, Until: cutoff, Duplicates: true}
	count := 0
	for {
		page, err := forward.Ask(ctx, r.Leader, asRoot(), api.History, filter)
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

// StartingSettings returns the settings that this node proposes if it founds a cluster or is a cluster of one.
// They are the file's, but for a keep_history that must first pass as a reload would. It must be called before Run.
//
// A cluster of one takes its file once more when it first starts with peers, so only a new node has nothing to lose.
func (r *Reloader) StartingSettings(isNewNode bool) *config.Settings {
	settings := r.AtStart.Settings
	if inForce := r.savedRetention(); !isNewNode && shortens(settings.KeepHistory, inForce) {
		settings.KeepHistory = inForce
		r.reloadAtStart = r.isClusterOfOne()
	}
	r.saveRetention(settings.KeepHistory)
	return &settings
}

func (r *Reloader) isClusterOfOne() bool { return r.AtStart.Local.Secret == nil }

func (r *Reloader) retentionPath() string { return filepath.Join(r.StateDir, "keep_history") }

// savedRetention returns zero, which keeps all history, unless it can read what saveRetention wrote.
func (r *Reloader) savedRetention() time.Duration {
	text, _ := os.ReadFile(r.retentionPath())
	keep, _ := time.ParseDuration(string(text))
	return keep
}

// saveRetention saves the keep_history in force in a cluster of one. Otherwise, or if it cannot, it removes the file.
func (r *Reloader) saveRetention(keep time.Duration) {
	if r.isClusterOfOne() && keep > 0 {
		if err := renameio.WriteFile(r.retentionPath(), []byte(keep.String()), 0o600); err == nil {
			return
		}
	}
	if err := os.Remove(r.retentionPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.Log.Warn("the note of the keep_history in force is out of date", "error", err)
	}
}

// WithdrawUnclearRetention stops the deletion of history if the keep_history in force is what an earlier release
// made of an unclear value in the file, such as "6m". It tries until a leader has answered, or ctx ends.
func (r *Reloader) WithdrawUnclearRetention(ctx context.Context) {
	unclear := r.AtStart.UnclearHistory
	if unclear == nil {
		return
	}
	r.Log.Warn("keep_history is not applied", "error", unclear)
	for ctx.Err() == nil {
		if err := r.withdrawRetention(ctx, unclear.ReadAs); err == nil {
			return
		}
		wake.After(ctx, withdrawRetryPause)
	}
}

// withdrawRetention has the cluster keep history for ever, if keep is the period in force.
func (r *Reloader) withdrawRetention(ctx context.Context, keep time.Duration) error {
	view, err := r.clusterView(ctx)
	if err != nil || view.Settings.KeepHistory != keep {
		return err
	}
	view.Settings.KeepHistory = 0
	_, err = forward.Ask(ctx, r.Leader, asRoot(), protocol.Configure, view.Settings)
	return err
}
