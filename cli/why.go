package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"skerry/node/report"
)

func whyCommand() *cli.Command {
	return &cli.Command{
		Name:      "why",
		Usage:     "say why a job waits, or why it ended",
		ArgsUsage: "JOB",
		Flags:     []cli.Flag{jsonFlag()},
		Action:    runWhy,
	}
}

func runWhy(ctx context.Context, cmd *cli.Command) error {
	found, step, err := findJob(ctx, cmd)
	if err != nil {
		return err
	}
	why := found.Why()
	if step != nil {
		why = report.NewWhyOfStep(found.First, step)
	}
	if cmd.Bool("json") {
		return printJSON(why)
	}
	_, err = fmt.Print(why.Text())
	return err
}
