package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/cli/slurm"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
)

// defaultUsageDays is the length of the period when --since is not given.
const defaultUsageDays = 30

func usageCommand() *cli.Command {
	return &cli.Command{
		Name:  "usage",
		Usage: "sum up CPU-hours, GPU-hours, memory and efficiency over a period",
		Description: "A job that crosses an edge of the period counts only for its part inside.\n" +
			"Times are as in sacct: 2026-01-31, 2026-01-31T09:00, today or now-7days.",
		Flags: []cli.Flag{
			&cli.StringFlag{
				Name:        "since",
				Aliases:     []string{"start", "S"},
				Usage:       "the `TIME` at which the period starts",
				DefaultText: "30 days before its end",
			},
			&cli.StringFlag{
				Name:    "until",
				Aliases: []string{"end", "E"},
				Usage:   "the `TIME` at which it ends",
				Value:   "now",
			},
			&cli.StringFlag{Name: "by", Value: "user", Usage: "a line for each `user` or account"},
			&cli.StringSliceFlag{Name: "user", Aliases: []string{"u"}, Usage: "count only the jobs of these `NAMES`"},
			&cli.StringSliceFlag{
				Name:    "account",
				Aliases: []string{"A"},
				Usage:   "count only the jobs with these accounts, by `NAMES`",
			},
			&cli.BoolFlag{Name: "csv", Usage: "print CSV"},
			jsonFlag(),
		},
		Action: runUsage,
	}
}

func runUsage(ctx context.Context, cmd *cli.Command) error {
	if cmd.Bool("csv") && cmd.Bool("json") {
		return errors.New("give --csv or --json, not both")
	}
	summary, err := readUsage(ctx, cmd)
	switch {
	case err != nil:
		return err
	case cmd.Bool("json"):
		return printJSON(summary)
	case cmd.Bool("csv"):
		return summary.writeCSV(os.Stdout)
	}
	return summary.writeTable(os.Stdout)
}

// readUsage sums up history a page at a time, so that a long period needs little memory.
func readUsage(ctx context.Context, cmd *cli.Command) (usageReport, error) {
	groupOf, err := usageGrouping(cmd.String("by"))
	if err != nil {
		return usageReport{}, err
	}
	period, err := usagePeriod(cmd.String("since"), cmd.String("until"), time.Now())
	if err != nil {
		return usageReport{}, err
	}
	filter := api.HistoryFilter{
		JobFilter:  api.JobFilter{Users: cmd.StringSlice("user"), Accounts: cmd.StringSlice("account"), Brief: true},
		Since:      period.Start,
		Until:      period.End,
		Duplicates: true,
	}
	sums := usage.NewAccumulator(period, groupOf)
	err = api.EachHistoryPage(ctx, api.Local(), filter, func(page api.JobList) { sums.Add(page.Jobs, page.Now) })
	if err != nil {
		return usageReport{}, err
	}
	return newUsageReport(period.Start, period.End, cmd.String("by"), sums.Groups()), nil
}

// usageGrouping reads --by, and returns the function that names the line on which a job counts.
func usageGrouping(by string) (func(*job.Job) string, error) {
	switch by {
	case "user":
		return usage.ByUser, nil
	case "account":
		return usage.ByAccount, nil
	}
	return nil, fmt.Errorf("--by takes user or account, not %.40q", by)
}

// usagePeriod reads --since and --until.
func usagePeriod(since, until string, now time.Time) (period usage.Period, err error) {
	const inThePast = true // A time of day without a date then means today's, as in sacct.
	if since != "" {
		period.Start, err = slurm.ParseTime(since, now, inThePast)
		if err != nil {
			return period, err
		}
	}
	period.End, err = slurm.ParseTime(until, now, inThePast)
	if err != nil {
		return period, err
	}
	if since == "" {
		period.Start = period.End.AddDate(0, 0, -defaultUsageDays)
	}
	if !period.Start.Before(period.End) {
		const isEmpty = "the period from %s to %s is empty; give a --since before --until"
		return period, fmt.Errorf(isEmpty, period.Start.Format(time.DateTime), period.End.Format(time.DateTime))
	}
	return period, nil
}
