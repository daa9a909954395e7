package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/cli/slurm"
	"skerry/cli/slurm/parse"
	"skerry/node/api"
	"skerry/node/usage"
)

// defaultUsageDays is the length of the period when --since is not given.
const defaultUsageDays = 30

// dimensionWords is what --by takes.
const dimensionWords = "user, account, group, partition, gpu and month"

func usageCommand() *cli.Command {
	return &cli.Command{
		Name:  "usage",
		Usage: "sum up CPU-hours, GPU-hours, memory and efficiency over a period, and show what is left of budgets",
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
			&cli.StringSliceFlag{
				Name:  "by",
				Usage: "a line for each combination of a `LIST` of " + dimensionWords,
				Value: []string{string(usage.User)},
			},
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
	if err := summary.writeTable(os.Stdout); err != nil {
		return err
	}
	return writeBudgets(os.Stdout, summary.Budgets)
}

// readUsage sums up history a page at a time, so that a long period needs little memory.
func readUsage(ctx context.Context, cmd *cli.Command) (usageReport, error) {
	by, err := usageDimensions(cmd.StringSlice("by"))
	if err != nil {
		return usageReport{}, err
	}
	period, err := usagePeriod(cmd.String("since"), cmd.String("until"), time.Now())
	if err != nil {
		return usageReport{}, err
	}
	accounts, _ := parse.AccountFilter(strings.Join(cmd.StringSlice("account"), ","))
	filter := api.HistoryFilter{
		JobFilter: api.JobFilter{
			Users:    cmd.StringSlice("user"),
			Accounts: accounts,
			Brief:    !slices.Contains(by, usage.Group), // A brief listing has no groups.
		},
		Since:      period.Start,
		Until:      period.End,
		Duplicates: true,
	}
	sums := usage.NewAccumulator(period, by, time.Local)
	err = api.EachHistoryPage(ctx, api.Local(), filter, func(page api.JobList) { sums.Add(page.Jobs, page.Now) })
	if err != nil {
		return usageReport{}, err
	}
	lines, all := sums.Sums()
	if len(lines) == 0 {
		warnOfUnknownAccounts(ctx, cmd.StringSlice("account"))
	}
	summary := newUsageReport(period, by, lines, all)
	summary.Budgets, err = readBudgets(ctx, filter.Accounts)
	return summary, err
}

// warnOfUnknownAccounts keeps a slip in a name from passing for an account that has used nothing. It is no error,
// since history keeps the accounts that have left the file.
func warnOfUnknownAccounts(ctx context.Context, names []string) {
	if len(names) == 0 {
		return
	}
	cluster, err := api.Cluster.Do(ctx, api.Local(), api.None{})
	if err != nil || len(cluster.Settings.Policy.Accounts) == 0 {
		return
	}
	for _, name := range names {
		if err := cluster.Settings.Policy.CheckAccount(strings.ToLower(name)); err != nil {
			fmt.Fprintf(os.Stderr, "skerry: warning: %v\n", err)
		}
	}
}

// usageDimensions reads --by. A word that is repeated counts once.
func usageDimensions(words []string) ([]usage.Dimension, error) {
	var by []usage.Dimension
	for _, word := range words {
		dimension := usage.Dimension(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains(usage.Dimensions(), dimension) {
			return nil, fmt.Errorf("--by takes a list of %s, not %.40q", dimensionWords, word)
		}
		if !slices.Contains(by, dimension) {
			by = append(by, dimension)
		}
	}
	return by, nil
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
