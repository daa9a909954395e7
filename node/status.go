package node

// This file gathers from the daemon's parts what it says of itself, to the leader and to commands.

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/report"
)

// problems is what this node tells the leader is wrong with it, so that `skerry status` shows it on every node.
// It must never block. Every user can read it, so it quotes neither the config file nor a program's output.
func (d *daemon) problems() []contract.Problem {
	all := slices.Clone(d.runner.Problems())
	ofParts := []*contract.Problem{d.socket.Problem(), d.reloader.Problem(), d.file.Problem()}
	for _, problem := range ofParts {
		if problem != nil {
			all = append(all, *problem)
		}
	}
	all = append(all, d.notifier.Problems()...)
	if d.member.Unreachable() {
		all = append(all, contract.Problem{
			What:   "the other nodes cannot connect to it",
			Remedy: "open its port in the firewalls, or correct its --listen or `network`",
			Unfit:  true,
		})
	}
	return all
}

// readClusterStatus returns what `skerry status` shows to any user.
func (d *daemon) readClusterStatus(ctx context.Context) (report.Status, error) {
	var queue report.QueueSum
	overview, err := api.ReadOverviewInPages(ctx, api.Client{Socket: d.Socket}, false, queue.Add)
	if err != nil || overview.View == nil {
		return report.Status{}, cmp.Or(err, errors.New("the leader does not answer"))
	}
	overview.View = new(report.ViewForUsers(*overview.View))
	return queue.Status(overview), nil
}

// membership is the reply to api.Members. It names a leader only if that can commit, and so takes up to 2 s when the
// leader does not answer.
func (d *daemon) membership() api.Membership {
	status := d.member.ConfirmedStatus()
	reply := api.Membership{
		Cluster:  d.clusterName(),
		Self:     d.Name,
		Leader:   status.Leader,
		Voters:   status.Voters,
		Stalled:  status.Stalled,
		Waiting:  status.Waiting,
		Problems: status.Problems,
		StateDir: d.StateDir,
	}
	if d.ConfigFile != "" {
		reply.ConfigFile = d.absoluteConfigPath()
	}
	if problem := d.pageProblem.Load(); problem != nil {
		reply.Problems = append(reply.Problems, *problem)
	}
	for _, member := range status.Members {
		reply.Members = append(reply.Members, api.Member{
			Name:    member.Name,
			Address: member.Addr,
			Version: member.Version,
			Alive:   member.Alive,
		})
	}
	return reply
}

// info is the reply to api.Debug. It takes no lock but the log's, so that a daemon whose state is stuck still answers.
func (d *daemon) info() api.DaemonInfo {
	return api.DaemonInfo{
		Node:       d.Name,
		Version:    d.Version,
		PID:        os.Getpid(),
		Started:    d.began,
		LogLevel:   d.LogLevel.String(),
		ConfigFile: d.absoluteConfigPath(),
		StateDir:   d.StateDir,
		Log:        d.daemonLog.Recent(),
		Warnings:   d.daemonLog.Warnings(),
	}
}

func (d *daemon) absoluteConfigPath() string {
	path, _ := filepath.Abs(d.file.Path()) // Without a working directory, there is no such file either.
	return path
}
