// Package daemon is the daemon of a sandbox's node. It is the real one, with the hooks of [node.Options] set.
//
// All that a sandbox does differently happens at two edges. One is the socket, where calls are refused during an outage
// (handler.go), jobs are delayed, and history is made to lag (lag.go). The other is the way from the agent to the
// supervisor (launcher.go). The socket also takes the manager's calls that make things fail (calls.go).
//
// The leader, the scheduler and the state know nothing of any of this.
package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	"skerry/cli/sandbox/home"
	"skerry/job"
	"skerry/node"
	"skerry/node/agent"
	"skerry/node/socket"
)

// Serve runs a node's daemon until ctx ends. The options have the node's name, and what the daemon gets of its process.
// The working directory must be the sandbox's private one.
func Serve(ctx context.Context, h home.Home, options node.Options) error {
	record, err := h.ReadRecord()
	if err != nil {
		return err
	}
	name := options.Name
	index := slices.Index(record.NodeNames(), name)
	if index < 0 {
		return fmt.Errorf("the sandbox has no node %q", name)
	}
	options.ConfigFile = h.ConfigFile()
	options.StateDir = h.StateDir(name)
	options.Listen = record.Nodes[index].Address
	options.Socket = home.NodeSocket(name)
	options.Throwaway = true
	options.SharesShm = true
	options.TokensForRoot = true
	options.WithoutPage = index > 0

	l := &launcher{home: h, node: name, graces: map[job.Run]time.Duration{}}
	options.WrapLauncher = func(next agent.Launcher) agent.Launcher {
		l.Launcher = next
		return l
	}
	options.WrapHandler = func(next socket.Handler, parts node.Parts) socket.Handler {
		return (&handler{Parts: parts, next: next, home: h, record: record, launcher: l}).handle
	}
	return node.Serve(ctx, options)
}
