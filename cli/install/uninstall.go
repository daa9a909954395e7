package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"skerry/node/api"
	"skerry/node/config"
)

// uninstall undoes install. Without force, it refuses while jobs run on this node.
func uninstall(ctx context.Context, force bool) error {
	members, _ := askDaemon(ctx) // Uninstall must also work without a daemon.
	if !force {
		if err := requireNoJobs(ctx, members); err != nil {
			return err
		}
	}
	if err := removeService(); err != nil {
		return err
	}
	if err := removeFiles(); err != nil {
		return err
	}
	stateDir := cmp.Or(members.StateDir, config.DefaultStateDir)
	configFile := cmp.Or(members.ConfigFile, config.DefaultPath)
	fmt.Printf("Uninstalled. The data in %s and any %s are kept.\n", stateDir, configFile)
	if len(members.Members) > 1 {
		fmt.Printf("If this node is gone for good, run on another: scontrol delete NodeName=%s\n", members.Self)
	}
	return nil
}

// requireNoJobs asks the leader whether jobs run on this node. With no leader to ask, it lets uninstall go ahead.
func requireNoJobs(ctx context.Context, members api.Membership) error {
	if members.Leader == "" {
		return nil
	}
	view, err := api.Cluster.Do(ctx, serviceClient(), api.None{})
	if err != nil {
		return fmt.Errorf("cannot tell whether jobs run on this node: %w; try again, or go ahead with --force", err)
	}
	for _, n := range view.Nodes {
		if n.Name == members.Self && len(n.Jobs) > 0 {
			const jobsRun = "jobs still run on %s (%d of them); " +
				"wait for them after `scontrol update NodeName=%[1]s State=DRAIN Reason=leaving`, " +
				"end them with `scancel -w %[1]s`, or leave them running with --force"
			return fmt.Errorf(jobsRun, n.Name, len(n.Jobs))
		}
	}
	return nil
}

// removeFiles removes as much as it can. The binary goes last, and only if all else went, so that the admin still has
// it to try again.
func removeFiles() error {
	logindErr := restoreLogind()
	linksErr := usrLocal.unlink()
	manualErr := usrLocal.removeManual()
	previousErr := removeIfThere(usrLocal.bin(previousBinary))
	if err := errors.Join(logindErr, linksErr, manualErr, previousErr); err != nil {
		return err
	}
	return removeIfThere(usrLocal.bin(binaryName))
}
