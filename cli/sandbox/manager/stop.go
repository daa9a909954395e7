package manager

// This file takes a sandbox down. The manager does that, and Stop does it for a manager that has been killed.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"skerry/cli/sandbox/home"
	"skerry/launch"
	"skerry/launch/protocol"
	"skerry/node"
	"skerry/node/api"
)

const (
	// termTimeout is how long daemons and supervisors get to end their jobs and exit, before they are killed.
	termTimeout = 10 * time.Second
	// killTimeout allows for a process that has much memory to free.
	killTimeout = 10 * time.Second
	// commandTimeout is how long a command gets to notice that its sandbox has stopped, and to say so.
	commandTimeout = time.Second
	// managerTimeout is longer than all of the manager's own waits together.
	managerTimeout = time.Minute
	// maxSweeps is how many nodes are swept at a time.
	maxSweeps = 8
)

// Stop returns when nothing of the sandbox remains but, with keepLogs, its logs.
func Stop(ctx context.Context, h home.Home, record *home.Record, keepLogs bool) error {
	stoppedWell := askToStop(ctx, h, keepLogs)
	var errSweep error
	if !stoppedWell {
		errSweep = endWithoutManager(h, record)
	}
	awaitExit(findOwn(h, anyNode, managerRole, commandRole), commandTimeout)
	errKill := killAll(func() []process {
		return findOwn(h, anyNode, managerRole, daemonRole, supervisorRole, commandRole)
	})
	if stoppedWell {
		return errKill
	}
	return errors.Join(errSweep, errKill, removeFiles(h, record, keepLogs))
}

// askToStop reports whether the manager has done all that it was asked to.
func askToStop(ctx context.Context, h home.Home, keepLogs bool) bool {
	ctx, cancel := context.WithTimeout(ctx, managerTimeout)
	defer cancel()
	managers := findOwn(h, anyNode, managerRole)
	// A manager that is still starting has no socket yet, and one that is already stopping has none any more.
	for h.IsLive() {
		_, err := stopCall.Do(ctx, Client(h), keepLogs)
		if err == nil {
			break
		}
		if _, errSocket := os.Stat(Client(h).Socket); errSocket == nil || ctx.Err() != nil {
			return false
		}
		time.Sleep(pollInterval)
	}
	for h.IsLive() && ctx.Err() == nil {
		time.Sleep(pollInterval)
	}
	return len(managers) > 0 && ctx.Err() == nil && awaitExit(managers, managerTimeout) && h.IsGone()
}

func endWithoutManager(h home.Home, record *home.Record) error {
	errKill := killAll(func() []process { return findOwn(h, anyNode, managerRole, daemonRole) })
	return errors.Join(errKill, sweep(h, record.NodeNames()))
}

// sweep ends the jobs of nodes whose daemons could not, and removes their cgroups. No daemon may be running.
func sweep(h home.Home, nodes []string) error {
	if len(nodes) == 0 {
		return nil
	}
	findSupervisors := func() []process { return findOwn(h, anyNode, supervisorRole) }
	terminate(findSupervisors(), termTimeout)
	errKill := killAll(findSupervisors)
	var sweeping errgroup.Group
	sweeping.SetLimit(maxSweeps)
	for _, name := range nodes {
		sweeping.Go(func() error { return sweepNode(h, name) })
	}
	return errors.Join(errKill, sweeping.Wait())
}

// sweepNode starts a supervisor and shuts it down, since a new one clears away whatever a killed one left. Without the
// node's records, it still finds the cgroups by their names.
func sweepNode(h home.Home, name string) error {
	dir := node.RunsDir(h.StateDir(name))
	if h.IsGone() {
		empty, err := os.MkdirTemp("", "skerry-sweep-")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(empty) }() // It has only a few files of this user's.
		dir = empty
	}
	config := launch.Config{Dir: dir, Cluster: h.Cluster(), Node: name, Log: slog.New(slog.DiscardHandler)}
	runner, _, err := launch.Open(config)
	if err == nil {
		err = runner.Shutdown()
	}
	if err != nil {
		return fmt.Errorf("cleaning up after the jobs of %s: %w", name, err)
	}
	return nil
}

// removeFiles puts the supervisors' logs beside those of the daemons, if logs are to be kept.
func removeFiles(h home.Home, record *home.Record, keepLogs bool) error {
	if keepLogs {
		for _, name := range record.NodeNames() {
			kept := strings.TrimSuffix(h.Log(name), "log") + protocol.LogName
			_ = os.Rename(filepath.Join(node.RunsDir(h.StateDir(name)), protocol.LogName), kept) // It may have none.
		}
	}
	return h.Remove(record, keepLogs)
}

// Client reaches a sandbox's manager.
func Client(h home.Home) api.Client { return api.Client{Socket: h.Path(home.ControlSocket)} }
