package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v3"

	"skerry/node/api"
	"skerry/node/config"
)

// UninstallCommand is `skerry uninstall`.
func UninstallCommand() *cli.Command {
	return &cli.Command{
		Name:  "uninstall",
		Usage: "stop the service and undo install, but keep the config file and the data",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "force", Usage: "go ahead though jobs run on this node; they are not killed"}},
		Action: func(ctx context.Context, c *cli.Command) error {
			if err := checkCaller(c); err != nil {
				return err
			}
			return uninstall(ctx, c.Bool("force"))
		},
	}
}

func uninstall(ctx context.Context, force bool) error {
	self, members, err := ownNode(ctx)
	if err != nil && !force {
		return fmt.Errorf("cannot tell whether jobs run on this node: %w; try again, or go ahead with --force", err)
	}
	if len(self.Jobs) > 0 && !force {
		return fmt.Errorf("jobs still run on %s (%d of them); wait for them after `scontrol update NodeName=%[1]s State=DRAIN Reason=leaving`, "+
			"end them with `scancel -w %[1]s`, or leave them running with --force", self.Name, len(self.Jobs))
	}
	if err := removeService(); err != nil {
		return err
	}
	if err := errors.Join(restoreLogind(), local.unlink(), local.putManual(), removeIfThere(local.bin(previous))); err != nil {
		return err
	}
	if err := removeIfThere(local.bin("skerry")); err != nil { // Last, so that a failure above can be tried again.
		return err
	}
	fmt.Printf("Uninstalled. The data in %s and any %s are kept.\n", cmp.Or(members.StateDir, config.DefaultStateDir), cmp.Or(members.ConfigFile, config.DefaultPath))
	if len(members.Members) > 1 {
		fmt.Printf("If this node is gone for good, run on another: scontrol delete NodeName=%s\n", members.Self)
	}
	return nil
}

// ownNode is this node as the cluster sees it. It is empty without a daemon or a leader, since uninstall must work then too.
func ownNode(ctx context.Context) (api.Node, api.Membership, error) {
	members, err := askDaemon(ctx)
	if err != nil || members.Leader == "" {
		return api.Node{}, members, nil
	}
	view, err := api.Cluster.Do(ctx, daemon(), api.None{})
	if i := slices.IndexFunc(view.Nodes, func(n api.Node) bool { return n.Name == members.Self }); i >= 0 {
		return view.Nodes[i], members, nil
	}
	return api.Node{}, members, err
}
