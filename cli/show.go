package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v3"

	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
	"skerry/node/report"
)

func showCommand() *cli.Command {
	return &cli.Command{
		Name:      "show",
		Usage:     "report on a job: its steps, what they used, and what to ask for next time",
		ArgsUsage: "JOB",
		Flags:     []cli.Flag{jsonFlag()},
		Action:    runShow,
	}
}

func runShow(ctx context.Context, cmd *cli.Command) error {
	found, step, err := findJob(ctx, cmd)
	if err != nil {
		return err
	}
	if filter, needed := found.EarlierRuns(); needed {
		if err := api.EachHistoryPage(ctx, api.Local(), filter, found.AddEarlierRuns); err != nil {
			fmt.Fprintln(os.Stderr, "skerry: warning: no advice, as the earlier runs cannot be read:", err)
		}
	}
	if found.IsArray() {
		return printReport(cmd, found.Array())
	}
	j := found.First
	jobReport := report.NewJob(j, found.Now, liveUsage(ctx, j))
	jobReport.Advice = found.Advice()
	if step != nil {
		isAnotherStep := func(s report.Step) bool { return s.ID != step.ID.String() }
		jobReport.Steps = slices.DeleteFunc(jobReport.Steps, isAnotherStep)
	}
	return printReport(cmd, jobReport)
}

// liveUsage is what a running job uses on each of its nodes just now. It is nil for any other job.
func liveUsage(ctx context.Context, j *job.Job) map[string]contract.LiveUsage {
	if !j.State.Active() {
		return nil
	}
	byNode, _ := api.Stats.Do(ctx, api.Local(), j.ID) // Without it, the report still has the steps that have ended.
	return byNode
}
