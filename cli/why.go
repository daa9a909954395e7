package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"skerry/node/report"
)

func whyCommand() *cli.Command {
	return &cli.Command{
		Name: "why", Usage: "say why a job waits, or why it ended", ArgsUsage: "JOB", Flags: []cli.Flag{jsonFlag()},
		Action: func(ctx context.Context, c *cli.Command) error {
			found, step, err := findJob(ctx, c)
			if err != nil {
				return err
			}
			why := report.NewWhy(found)
			if step != nil {
				why = report.NewWhyOfStep(found.Jobs[0], step)
			}
			if c.Bool("json") {
				return printJSON(why)
			}
			_, err = fmt.Print(why.Text())
			return err
		},
	}
}
