package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

const watchEvery = time.Second

func statusCommand() *cli.Command {
	return &cli.Command{
		Name: "status", Usage: "show the cluster at a glance, and anything that is wrong",
		Flags: []cli.Flag{jsonFlag(), &cli.BoolFlag{Name: "watch", Aliases: []string{"w"}, Usage: "show it again every second"}},
		Action: func(ctx context.Context, c *cli.Command) error {
			for ; ; time.Sleep(watchEvery) {
				status, err := readStatus(ctx)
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
				if err == nil && !c.Bool("watch") && status.Leader == "" {
					return cli.Exit("", 1)
				} else if err != nil || !c.Bool("watch") {
					return err
				}
			}
		},
	}
}

// electionPatience is how long status waits for a leader before it says what is missing.
const electionPatience = 5 * time.Second

func readStatus(ctx context.Context) (report.Status, error) {
	client := api.Local()
	if _, err := api.Members.Do(ctx, client, api.None{}); err != nil {
		return report.Status{}, err
	}
	led, cancel := context.WithTimeout(ctx, electionPatience)
	defer cancel()
	var view *api.ClusterView
	var queue api.JobList
	if found, err := api.Cluster.Do(led, client, api.None{}); err == nil {
		view = &found
		filter := api.JobFilter{States: []job.State{job.Pending, job.Running, job.Suspended, job.Completing}, Brief: true}
		if queue, err = api.Jobs.Do(ctx, client, filter); err != nil {
			return report.Status{}, err
		}
	}
	members, err := api.Members.Do(ctx, client, api.None{}) // Asked again, since an election may have passed.
	return report.NewStatus(members, view, queue.Jobs), err
}
