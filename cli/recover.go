package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"skerry/node"
	"skerry/node/config"
)

func recoverCommand() *cli.Command {
	return &cli.Command{
		Name: "recover", Usage: "restart a cluster from this node, when most voters are lost for good", ArgsUsage: "[BACKUP]",
		Description: `Stop skerry on this node, run this, and start it again. The other nodes follow by themselves.
Run it on one node only: a surviving voter or, with a file from "skerry backup", any node.
Changes that only the lost voters held are gone, so never use it for an outage that will pass.`,
		Flags: []cli.Flag{&cli.StringFlag{Name: "state", Value: config.DefaultStateDir, Usage: "the `DIR` of this node's data"}},
		Action: func(_ context.Context, c *cli.Command) error {
			var from io.Reader
			if c.NArg() > 1 {
				return errors.New("name at most one backup file")
			} else if c.NArg() == 1 {
				file, err := os.Open(c.Args().First())
				if err != nil {
					return err
				}
				defer file.Close()
				from = file
			}
			recovery, err := node.Recover(c.String("state"), from)
			if err == nil {
				describeRecovery(recovery)
			}
			return err
		},
	}
}

func describeRecovery(r node.Recovery) {
	fmt.Println("This node is now the cluster's only voter. Start skerry on it.")
	if r.Damage != nil {
		fmt.Printf("Its state was damaged, and is kept up to entry %d: %v\n", r.LastIndex, r.Damage)
	}
	if r.Kept != "" {
		fmt.Printf("Its earlier state is kept in %s.\n", r.Kept)
	}
	fmt.Println(`Warning: the latest submissions and results may be lost, so new job ids skip ahead.
Waiting jobs are held, since they may have run or been cancelled after this copy was made. ` + "`skerry status`" + ` lists them.
Jobs start once every node has reported or is down. For a node that is gone: scontrol delete NodeName=NAME`)
}
