package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/node/api"
	"skerry/node/report"
)

const (
	watchEvery = time.Second
	// clearScreen moves a terminal's cursor to the top, and erases all that is below it.
	clearScreen = "\x1b[H\x1b[J"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "show the cluster at a glance, and anything that is wrong",
		Flags: []cli.Flag{
			jsonFlag(),
			&cli.BoolFlag{Name: "watch", Aliases: []string{"w"}, Usage: "show it again every second"},
		},
		Action: runStatus,
	}
}

// runStatus exits with 1 while the cluster can record nothing.
func runStatus(ctx context.Context, cmd *cli.Command) error {
	if cmd.Bool("watch") {
		return watchStatus(ctx, cmd)
	}
	overview, err := api.ReadOverview(ctx, api.Local(), false)
	if err != nil {
		return err
	}
	status := report.NewStatus(overview)
	if err := printReport(cmd, status); err != nil {
		return err
	}
	if !status.CanCommit {
		return cli.Exit("", 1)
	}
	return nil
}

// watchStatus ends only when it cannot print. A daemon that does not answer is shown as one more problem, since its
// restart may be just what the user is watching.
func watchStatus(ctx context.Context, cmd *cli.Command) error {
	redraw := !cmd.Bool("json") && stdoutIsTerminal()
	cluster := "(unknown)"
	for {
		overview, err := api.ReadOverview(ctx, api.Local(), false)
		if err != nil {
			overview = api.Overview{Members: api.Membership{Cluster: cluster, Waiting: err.Error()}}
		}
		cluster = overview.Members.Cluster
		status := report.NewStatus(overview)
		if redraw {
			_, err = fmt.Print(clearScreen + status.Text(palette())) // One write keeps the screen from flickering.
		} else {
			err = printReport(cmd, status)
		}
		if err != nil {
			return err
		}
		time.Sleep(watchEvery)
	}
}
