package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/node/api"
	"skerry/node/report"
)

const watchEvery = time.Second

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show the cluster at a glance, and anything that is wrong",
		Flags: []cli.Flag{jsonFlag(), &cli.BoolFlag{Name: "watch", Aliases: []string{"w"}, Usage: "show it again every second"}},
		Action: func(ctx context.Context, c *cli.Command) error {
			for cluster := "(unknown)"; ; time.Sleep(watchEvery) {
				overview, err := api.ReadOverview(ctx, api.Local(), false)
				if err != nil && c.Bool("watch") { // A restart of the daemon is just what one watches.
					overview = api.Overview{Members: api.Membership{Cluster: cluster, Waiting: err.Error()}}
					err = nil
				}
				cluster = overview.Members.Cluster
				status := report.NewStatus(overview)
				switch {
				case err != nil:
					return err
				case c.Bool("json"):
					err = printJSON(status)
				case c.Bool("watch") && onTerminal():
					const home, clearBelow = "\x1b[H", "\x1b[J"
					_, err = fmt.Print(home, clearBelow, status.Text(palette()))
				default:
					_, err = fmt.Print(status.Text(palette()))
				}
				if err == nil && !c.Bool("watch") && !status.CanCommit {
					return cli.Exit("", 1)
				} else if err != nil || !c.Bool("watch") {
					return err
				}
			}
		},
	}
}
