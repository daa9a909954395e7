package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
)

func reloadCommand() *cli.Command {
	return &cli.Command{
		Name: "reload", Usage: "put this node's config file in force for the whole cluster, and print what changed",
		Description: "No restart is needed, except for the keys by which a node joins and listens:\nsecret, peers, port, network, voter and [web]. Each node reads those from its own file when it starts.",
		Action: func(ctx context.Context, _ *cli.Command) error {
			differences, err := api.Reload.Do(ctx, api.Local(), api.None{})
			if err == nil && len(differences) == 0 {
				fmt.Println("Nothing changed: the file says what is already in force.")
			}
			for _, line := range differences {
				fmt.Println(job.Printable(line))
			}
			return err
		},
	}
}
