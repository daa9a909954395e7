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
		Name: "show", Usage: "report on a job: its steps, what they used, and what to ask for next time", ArgsUsage: "JOB",
		Flags: []cli.Flag{jsonFlag()},
		Action: func(ctx context.Context, c *cli.Command) error {
			found, step, err := findJob(ctx, c)
			if err != nil {
				return err
			}
			earlier, err := api.EarlierRuns(ctx, api.Local(), found.Jobs)
			if err != nil {
				fmt.Fprintln(os.Stderr, "skerry: warning: no advice, as the earlier runs cannot be read:", err)
			}
			advice := report.Advise(found.Jobs, earlier)
			var page interface{ Text(report.Palette) string }
			if report.IsArray(found.Jobs) {
				a := report.NewArray(found.Jobs, found.Now)
				a.Advice = advice
				page = a
			} else {
				r := report.NewJob(found.Jobs[0], found.Now, liveUsage(ctx, found.Jobs[0]))
				r.Steps = slices.DeleteFunc(r.Steps, func(s report.Step) bool { return step != nil && s.ID != step.ID.String() })
				r.Advice = advice
				page = r
			}
			if c.Bool("json") {
				return printJSON(page)
			}
			_, err = fmt.Print(page.Text(palette()))
			return err
		},
	}
}

func liveUsage(ctx context.Context, j *job.Job) map[string]contract.LiveUsage {
	if !j.State.Active() {
		return nil
	}
	live, _ := api.Stats.Do(ctx, api.Local(), j.ID) // Without it, the report has the steps that have ended.
	return live
}
