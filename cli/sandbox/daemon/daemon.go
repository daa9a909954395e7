// Package daemon is the daemon of a sandbox's node. It is the real one, with the hooks of [node.Options] set.
package daemon

import (
	"context"
	"fmt"
	"slices"

	"skerry/cli/sandbox/home"
	"skerry/job"
	"skerry/node"
	"skerry/node/agent"
)

// Serve runs a node's daemon until ctx ends. The options say what `skerry serve` and the sandbox have in common.
// The working directory must be the sandbox's private one.
func Serve(ctx context.Context, h home.Home, name string, options node.Options) error {
	record, err := h.ReadRecord()
	if err != nil {
		return err
	}
	index := slices.Index(record.NodeNames(), name)
	if index < 0 {
		return fmt.Errorf("the sandbox has no node %q", name)
	}
	options.Name = name
	options.ConfigFile = h.ConfigFile()
	options.StateDir = h.StateDir(name)
	options.Listen = record.Nodes[index].Address
	options.Socket = home.NodeSocket(name)
	options.Throwaway = true
	options.WrapLauncher = func(real agent.Launcher) agent.Launcher { return &launcher{real, h, name} }
	return node.Serve(ctx, options)
}

type launcher struct {
	agent.Launcher
	home home.Home
	node string
}

func (l *launcher) StartStep(run job.Run, step *job.Step, program *job.Program) {
	program.Env = l.home.ForJob(program.Env, l.node)
	l.Launcher.StartStep(run, step, program)
}
