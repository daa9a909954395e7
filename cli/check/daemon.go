package check

// This file has the checks that ask this node's daemon, if one runs.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"skerry/node/api"
	"skerry/node/config"
)

// findDaemon sets daemonRuns and membership. That no daemon runs is no fault, but a frozen one is.
func (c *checker) findDaemon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	client := api.Local()
	if _, err := os.Stat(client.Socket); err != nil {
		return
	}
	membership, err := api.Members.Do(ctx, client, api.None{})
	c.membership = membership
	c.daemonRuns = err == nil
	if errors.Is(err, context.DeadlineExceeded) && isListening(client.Socket) {
		c.fault("daemon", "it holds "+client.Socket+", but does not answer", "continue or restart it")
	}
}

// isListening tells a frozen daemon's socket from one that a dead daemon left behind.
func isListening(socket string) bool {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}

// checkDaemon checks that a running daemon has a leader, and sets ownNode and joinedNodes from that leader's answer.
func (c *checker) checkDaemon(ctx context.Context) {
	if !c.daemonRuns {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	view, err := api.Cluster.Do(ctx, api.Local(), api.None{})
	if err != nil {
		c.fault("daemon", "it runs, but has no leader: "+c.membership.Waiting,
			"start the missing nodes; `skerry status` says more")
		return
	}
	for i := range view.Nodes {
		n := &view.Nodes[i]
		c.joinedNodes = append(c.joinedNodes, n.Name)
		if n.Name == c.membership.Self {
			c.ownNode = n
		}
	}
	c.checkHealth()
	c.checkSettingsInForce(&view)
}

// checkHealth passes on what the daemon has found wrong with this node. The checks that follow may say more of it.
func (c *checker) checkHealth() {
	if c.ownNode == nil {
		return
	}
	for _, problem := range c.ownNode.Problems {
		c.warn("node", problem.What, cmp.Or(problem.Remedy, "see `skerry status`"))
	}
	if c.ownNode.HasOtherSickness() {
		c.warn("node", "it takes no jobs: "+c.ownNode.Sick.Reason, "it returns by itself once that is in order")
	}
}

// checkSettingsInForce compares the file with the cluster's settings.
func (c *checker) checkSettingsInForce(view *api.ClusterView) {
	inForce := &view.Settings
	inFile := &c.file.Settings
	// Only admins are told the commands in force. For anyone else, the file's commands must not count as a difference.
	commandsAreHidden := os.Geteuid() != 0 && inForce.Digest() == inForce.Public().Digest()
	if commandsAreHidden {
		inFile = inFile.Public()
	}
	differences := config.Differences(inForce, inFile)
	if len(differences) == 0 {
		c.ok("daemon", "it runs with these settings, and "+view.Leader+" leads")
		return
	}
	what := fmt.Sprintf("the file differs from the settings in force, first in: %.200s", differences[0])
	c.warn("daemon", what, c.howToReload())
}

// howToReload allows for the fact that a reload reads the daemon's file, which need not be the one that was checked.
func (c *checker) howToReload() string {
	daemonsFile := cmp.Or(c.membership.ConfigFile, config.DefaultPath)
	if isSameFile(c.filePath, daemonsFile) {
		return "if the file is right, run `skerry reload`"
	}
	return "if the file is right, copy it to " + daemonsFile + " and run `skerry reload`"
}

func isSameFile(a, b string) bool {
	if a == b {
		return true
	}
	infoA, _ := os.Stat(a) // For a missing file, SameFile gets nil and says no.
	infoB, _ := os.Stat(b)
	return os.SameFile(infoA, infoB)
}
