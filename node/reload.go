package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
)

// recheckReloadEvery is how often a node whose reload failed looks whether another node's has made up for it.
const recheckReloadEvery = 3 * time.Second

// asRoot is the caller of what the daemon does of its own accord.
func asRoot() protocol.Call {
	return protocol.Call{User: job.User{UID: uint32(os.Geteuid()), Name: "root"}, Root: true}
}

func (d *daemon) answerReload(ctx context.Context, c *localCall) ([]string, error) {
	// The leader checks too, but an error about the file could quote it.
	if !d.caller(c).Admin {
		return nil, api.Errorf(api.Denied, "Access/permission denied: only root, "+
			"or a group named under admins in the config file, may reload the settings")
	}
	return d.reload(ctx, c.Call, c.Op == string(api.ConfirmedReload))
}

// reload puts the file in force, and returns the differences. Unless it is confirmed, it deletes no history.
func (d *daemon) reload(ctx context.Context, as protocol.Call, confirmed bool) ([]string, error) {
	file, err := d.file.load()
	if err == nil && file.UnclearHistory != nil {
		err = file.UnclearHistory
	}
	if err != nil {
		return nil, fmt.Errorf("%w; nothing was changed", err)
	}
	if !confirmed {
		if err := d.refuseDeletion(ctx, file.Settings.KeepHistory); err != nil {
			return nil, err
		}
	}
	differences, err := askLeader(ctx, d, as, protocol.Configure, file.Settings)
	if err != nil {
		return nil, err
	}
	d.reloadTrouble.Store(nil)
	d.noteRetention(file.Settings.KeepHistory)
	d.outbox.RetryNow()
	for _, key := range config.Unapplied(&d.started.Local, &file.Local) {
		const unapplied = "! %s has changed, and is not in force until skerry restarts on %s"
		differences = append(differences, fmt.Sprintf(unapplied, key, d.Name))
	}
	return differences, nil
}

// serveReloads reloads on each signal until ctx ends. It first does so if the start left a part of the file out.
func (d *daemon) serveReloads(ctx context.Context, due bool) {
	for {
		if due {
			d.reloadUnattended(ctx)
		}
		var recheck <-chan time.Time
		if d.reloadTrouble.Load() != nil {
			recheck = time.After(recheckReloadEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-d.Reload:
			due = true
		case <-recheck:
			due = false
			view, err := askLeader(ctx, d, asRoot(), api.Cluster, api.None{})
			if err == nil && view.Settings.Digest() == d.file.digest() {
				d.reloadTrouble.Store(nil)
			}
		}
	}
}

// reloadUnattended has nobody to answer, so the outcome goes to the log and to `skerry status`.
func (d *daemon) reloadUnattended(ctx context.Context) {
	differences, err := d.reload(ctx, asRoot(), false)
	if err == nil {
		d.Log.Info("reloaded the config file", "changes", len(differences))
		for _, line := range differences {
			d.Log.Info("reloaded", "change", line)
		}
		return
	}
	d.Log.Error("the config file was not reloaded", "error", err)
	trouble := &contract.Problem{
		What:   "its config file was not reloaded",
		Remedy: "`skerry reload` on that node says why, and so does its log",
	}
	if fault, ok := errors.AsType[*config.Error](err); ok && fault.Line > 0 {
		trouble.What += fmt.Sprintf(", as line %d is at fault", fault.Line)
	} else if api.Is(err, api.Unconfirmed) {
		trouble.What += ": " + err.Error()
		trouble.Remedy = ""
	}
	d.reloadTrouble.Store(trouble)
}
