package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"skerry/node/config"
	"skerry/node/consensus"
	"skerry/node/replica"
)

const recoveryWarning = "Warning: the latest submissions and results may be lost, so new job ids skip ahead.\n" +
	"Waiting jobs are held, since they may have run or been cancelled after this copy was made. " +
	"`skerry status` lists them.\n" +
	"Jobs start once every node has reported or is down. For a node that is gone: scontrol delete NodeName=NAME"

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name:      "recover",
		Usage:     "restart a cluster from this node, when most voters are lost for good",
		ArgsUsage: "[BACKUP]",
		Description: `Stop skerry on this node, run this, and start it again. The other nodes follow by themselves.
Run it on one node only: a surviving voter or, with a file from "skerry backup", any node.
Changes that only the lost voters held are gone, so never use it for an outage that will pass.`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "state", Value: config.DefaultStateDir, Usage: "the `DIR` of this node's data"},
		},
		Action: runRecover,
	}
}

// runRecover works on the data directory of a stopped daemon, and makes its node the cluster's only voter.
func runRecover(_ context.Context, cmd *cli.Command) error {
	stateDir := cmd.String("state")
	var recovery consensus.Recovery
	var err error
	switch cmd.NArg() {
	case 0:
		recovery, err = consensus.Recover(stateDir, nil)
	case 1:
		recovery, err = recoverFromBackup(stateDir, cmd.Args().First())
	default:
		err = errors.New("name at most one backup file")
	}
	if err != nil {
		return err
	}
	printRecovery(recovery)
	return nil
}

func recoverFromBackup(stateDir, path string) (consensus.Recovery, error) {
	backup, err := os.Open(path)
	if err != nil {
		return consensus.Recovery{}, err
	}
	defer backup.Close()
	return replica.RecoverFrom(stateDir, backup)
}

func printRecovery(recovery consensus.Recovery) {
	fmt.Println("This node is now the cluster's only voter. Start skerry on it.")
	if recovery.Damage != nil {
		fmt.Printf("Its state was damaged, and is kept up to entry %d: %v\n", recovery.LastIndex, recovery.Damage)
	}
	if recovery.Kept != "" {
		fmt.Printf("Its earlier state is kept in %s.\n", recovery.Kept)
	}
	fmt.Println(recoveryWarning)
}
