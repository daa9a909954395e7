// Package reload puts this node's config file in force for the whole cluster.
//
// The settings in force are part of the replicated state. They change only when a daemon sends its file to the
// leader, which it does for `skerry reload` and for SIGHUP. [File] is the node's copy of the file, and [Reloader]
// sends it. The leader first says what the file would do to jobs, which is all that `skerry reload --dry-run` asks.
//
// These must always hold:
//
//   - A file with a fault changes nothing.
//   - No history is deleted for a shorter keep_history unless an admin has confirmed that, not even by a restart.
package reload

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/daemonlog"
	"skerry/node/forward"
	"skerry/node/protocol"
)

// recheckEvery is how often a node whose reload failed looks whether another node's reload has made up for it.
const recheckEvery = 3 * time.Second

// Reloader reloads one node's file. Its fields must not change once it is in use.
type Reloader struct {
	Node     string // It is this node's name.
	StateDir string
	File     *File
	// AtStart is the file as it was when the daemon started.
	AtStart *config.File
	Leader  *forward.Leader
	// Reloaded is called after each reload that succeeded.
	Reloaded func()
	Log      *slog.Logger

	// reloadAtStart says that StartingSettings left out a keep_history, which Run must try as a reload.
	reloadAtStart bool
	problem       atomic.Pointer[contract.Problem]
}

// Problem says that a reload which nobody was waiting for has failed, or is nil.
func (r *Reloader) Problem() *contract.Problem { return r.problem.Load() }

// Reload puts the file in force with the rights of the caller of as, and returns the differences and then any
// warnings, a line each. Unless mayDelete is set, it refuses a keep_history that would delete history.
func (r *Reloader) Reload(ctx context.Context, as protocol.Call, mayDelete bool) ([]string, error) {
	file, err := r.load()
	if err != nil {
		return nil, err
	}
	if !mayDelete {
		if err := r.refuseDeletion(ctx, file.Settings.KeepHistory); err != nil {
			return nil, err
		}
	}
	// A leader of the first release refuses the call. Any other refusal comes again from the next.
	preview, err := r.askForPreview(ctx, as, file)
	if err != nil && !api.Is(err, api.Invalid) {
		return nil, err
	}
	differences, err := forward.Ask(ctx, r.Leader, as, protocol.Configure, file.Settings)
	if err != nil {
		return nil, err
	}
	r.problem.Store(nil)
	r.saveRetention(file.Settings.KeepHistory)
	r.Reloaded()
	for _, warning := range preview.Warnings {
		differences = append(differences, api.ReloadWarning+warning)
	}
	return differences, nil
}

// Preview says what Reload would do.
func (r *Reloader) Preview(ctx context.Context, as protocol.Call) (api.ReloadPreview, error) {
	file, err := r.load()
	if err != nil {
		return api.ReloadPreview{}, err
	}
	preview, err := r.askForPreview(ctx, as, file)
	if err != nil {
		return preview, err
	}
	deletion, err := r.describeDeletion(ctx, file.Settings.KeepHistory)
	if deletion != "" {
		preview.Warnings = append(preview.Warnings, deletion)
	}
	return preview, err
}

func (r *Reloader) load() (*config.File, error) {
	file, err := r.File.Load()
	if err == nil && file.UnclearHistory != nil {
		err = file.UnclearHistory
	}
	if err != nil {
		return nil, fmt.Errorf("%w; nothing was changed", err)
	}
	return file, nil
}

// askForPreview adds this node's own warnings to the leader's, even if it returns an error.
func (r *Reloader) askForPreview(ctx context.Context, as protocol.Call, file *config.File) (api.ReloadPreview, error) {
	preview, err := forward.Ask(ctx, r.Leader, as, protocol.Preview, file.Settings)
	for _, key := range config.Unapplied(&r.AtStart.Local, &file.Local) {
		const unapplied = "%s has changed, and is not in force until skerry restarts on %s"
		preview.Warnings = append(preview.Warnings, fmt.Sprintf(unapplied, key, r.Node))
	}
	return preview, err
}

// Run reloads on each signal until ctx ends.
func (r *Reloader) Run(ctx context.Context, signals <-chan os.Signal) {
	if r.reloadAtStart {
		r.reloadUnattended(ctx)
	}
	for {
		var recheck <-chan time.Time
		if r.Problem() != nil {
			recheck = time.After(recheckEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-signals:
			r.reloadUnattended(ctx)
		case <-recheck:
			view, err := r.clusterView(ctx)
			if err == nil && view.Settings.Digest() == r.File.Digest() {
				r.problem.Store(nil)
			}
		}
	}
}

// reloadUnattended has nobody to answer, so its result goes to the log and to `skerry status`.
func (r *Reloader) reloadUnattended(ctx context.Context) {
	differences, err := r.Reload(ctx, asRoot(), false)
	if err != nil {
		// The error may quote the file, and so the secret.
		r.Log.Error("the config file was not reloaded", "error", daemonlog.Private(err.Error()))
		r.problem.Store(problemFor(err))
		return
	}
	r.Log.Info("reloaded the config file", "changes", len(differences))
	for _, line := range differences {
		// A line's values are private, since one may be a command with a password.
		r.Log.Info("reloaded", "key", changedKey(line), "change", daemonlog.Private(line))
	}
}

// changedKey picks the key out of a difference such as "~ kill_wait = 10s (was 30s)".
func changedKey(difference string) string {
	_, afterSign, _ := strings.Cut(difference, " ")
	key, _, _ := strings.Cut(afterSign, " ")
	return key
}

// problemFor words a failed reload for `skerry status`. Every user can read that, so it never quotes the file.
func problemFor(err error) *contract.Problem {
	problem := &contract.Problem{
		What:   "its config file was not reloaded",
		Remedy: "`skerry reload` on that node says why, and so does its log",
	}
	fault, isInFile := errors.AsType[*config.Error](err)
	switch {
	case isInFile && fault.Line > 0:
		problem.What += fmt.Sprintf(", as line %d is at fault", fault.Line)
	case api.Is(err, api.Unconfirmed):
		problem.What += ": " + err.Error()
		problem.Remedy = "" // The error has its own.
	}
	return problem
}

// clusterView asks the leader for the settings in force, among other things.
func (r *Reloader) clusterView(ctx context.Context) (api.ClusterView, error) {
	return forward.Ask(ctx, r.Leader, asRoot(), api.Cluster, api.None{})
}

// asRoot is the caller of what the daemon does of its own accord.
func asRoot() protocol.Call {
	return protocol.Call{User: job.User{UID: uint32(os.Geteuid()), Name: "root"}, Root: true}
}
