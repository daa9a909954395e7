package cli

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/node/api"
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
	} else if failed := found.Failed(); failed != nil {
		why.ErrorOutput = errorOutput(ctx, failed)
	}
	if cmd.Bool("json") {
		return printJSON(why)
	}
	_, err = fmt.Print(why.Text())
	return err
}

// errorOutput is nil for anyone but the job's owner, and where the daemon is too old to know the call.
func errorOutput(ctx context.Context, j *job.Job) *report.ErrorOutput {
	ref, err := job.ParseRef(j.Label()) // An element's own id may be that of its whole array.
	if err != nil {
		return nil
	}
	tail, err := api.ErrorTail.Do(ctx, api.Local(), ref)
	if err != nil {
		return nil
	}
	return report.NewErrorOutput(j, tail)
}
