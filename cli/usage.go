package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v3"

	"skerry/cli/slurm"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
)

func usageCommand() *cli.Command {
	return &cli.Command{
		Name: "usage", Usage: "sum up CPU-hours, GPU-hours, memory and efficiency over a period",
		Description: "A job that crosses an edge of the period counts only for its part inside.\n" +
			"Times are as in sacct: 2026-01-31, 2026-01-31T09:00, today or now-7days.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "since", Aliases: []string{"start", "S"}, DefaultText: "30 days before its end", Usage: "the `TIME` at which the period starts"},
			&cli.StringFlag{Name: "until", Aliases: []string{"end", "E"}, Value: "now", Usage: "the `TIME` at which it ends"},
			&cli.StringFlag{Name: "by", Value: "user", Usage: "a line for each `user` or account"},
			&cli.StringSliceFlag{Name: "user", Aliases: []string{"u"}, Usage: "count only the jobs of these `NAMES`"},
			&cli.StringSliceFlag{Name: "account", Aliases: []string{"A"}, Usage: "count only the jobs with these accounts, by `NAMES`"},
			&cli.BoolFlag{Name: "csv", Usage: "print CSV"}, jsonFlag(),
		},
		Action: func(ctx context.Context, c *cli.Command) error {
			if c.Bool("csv") && c.Bool("json") {
				return errors.New("give --csv or --json, not both")
			}
			r, err := readUsage(ctx, c)
			switch {
			case err != nil:
				return err
			case c.Bool("json"):
				return printJSON(r)
			case c.Bool("csv"):
				return r.writeCSV(os.Stdout)
			}
			return r.writeTable(os.Stdout)
		},
	}
}

type usageReport struct {
	Since time.Time  `json:"since"`
	Until time.Time  `json:"until"`
	By    string     `json:"by"`
	Rows  []usageRow `json:"rows"` // The most CPU-hours first.
	Total usageRow   `json:"total"`
}

type usageRow struct {
	Name     string  `json:"name"`
	Jobs     int     `json:"jobs"` // A requeued job counts once for each run.
	CPUHours float64 `json:"cpu_hours"`
	GPUHours float64 `json:"gpu_hours"`
	GiBHours float64 `json:"memory_gib_hours"`
	// These are fractions of what the ended jobs held, and null if none has ended.
	CPUEfficiency    *float64 `json:"cpu_efficiency"`
	MemoryEfficiency *float64 `json:"memory_efficiency"`
}

func readUsage(ctx context.Context, c *cli.Command) (usageReport, error) {
	name := map[string]func(*job.Job) string{"user": usage.ByUser, "account": usage.ByAccount}[c.String("by")]
	if name == nil {
		return usageReport{}, fmt.Errorf("--by takes user or account, not %.40q", c.String("by"))
	}
	now := time.Now()
	since, errSince := slurm.ParseTime(cmp.Or(c.String("since"), "now"), now, true)
	until, errUntil := slurm.ParseTime(c.String("until"), now, true)
	if c.String("since") == "" {
		since = until.AddDate(0, 0, -30)
	}
	if err := cmp.Or(errSince, errUntil); err != nil {
		return usageReport{}, err
	}
	if !since.Before(until) {
		return usageReport{}, fmt.Errorf("the period from %s to %s is empty; give a --since before --until", since.Format(time.DateTime), until.Format(time.DateTime))
	}
	filter := api.JobFilter{Users: c.StringSlice("user"), Accounts: c.StringSlice("account"), Brief: true}
	tally := usage.NewTally(usage.Period{Start: since, End: until}, name)
	err := api.EachHistoryPage(ctx, api.Local(), api.HistoryFilter{JobFilter: filter, Since: since, Until: until, Duplicates: true},
		func(page api.JobList) { tally.Add(page.Jobs, page.Now) })
	return newUsageReport(since, until, c.String("by"), tally.Groups()), err
}

func newUsageReport(since, until time.Time, by string, groups []usage.Group) usageReport {
	r := usageReport{Since: since.Truncate(time.Second), Until: until.Truncate(time.Second), By: by, Rows: []usageRow{}}
	var all usage.Group
	for _, g := range groups {
		r.Rows = append(r.Rows, rowOf(g))
		all.Total = all.Plus(g.Total)
	}
	slices.SortStableFunc(r.Rows, func(a, b usageRow) int { return cmp.Compare(b.CPUHours, a.CPUHours) })
	r.Total = rowOf(all)
	return r
}

func rowOf(g usage.Group) usageRow {
	row := usageRow{Name: g.Name, Jobs: g.Runs, CPUHours: g.CPUHours, GPUHours: g.GPUHours, GiBHours: g.GiBHours}
	if g.EndedCPUHours > 0 {
		row.CPUEfficiency, row.MemoryEfficiency = new(g.CPUEfficiency()), new(g.MemoryEfficiency())
	}
	return row
}

func (r usageReport) writeTable(w io.Writer) error {
	percent := func(fraction *float64) string {
		if fraction == nil {
			return "-"
		}
		return fmt.Sprintf("%.0f%%", 100**fraction)
	}
	const layout = "2006-01-02 15:04"
	fmt.Fprintf(w, "Usage from %s to %s\n\n", r.Since.Format(layout), r.Until.Format(layout))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\t   JOBS\t CPU-HOURS\t GPU-HOURS\t GIB-HOURS\tCPU USED\tMEMORY USED\n", strings.ToUpper(r.By))
	r.Total.Name = "total"
	for _, row := range append(r.Rows, r.Total) {
		fmt.Fprintf(table, "%s\t%7d\t%10.2f\t%10.2f\t%10.2f\t%8s\t%11s\n", cmp.Or(job.Printable(row.Name), "(none)"),
			row.Jobs, row.CPUHours, row.GPUHours, row.GiBHours, percent(row.CPUEfficiency), percent(row.MemoryEfficiency))
	}
	return table.Flush()
}

// writeCSV leaves out the total, so that a column can be summed.
func (r usageReport) writeCSV(w io.Writer) error {
	number := func(n *float64) string {
		if n == nil {
			return ""
		}
		return strconv.FormatFloat(*n, 'f', 4, 64)
	}
	records := [][]string{{r.By, "jobs", "cpu_hours", "gpu_hours", "memory_gib_hours", "cpu_efficiency", "memory_efficiency"}}
	for _, row := range r.Rows {
		records = append(records, []string{
			asCellText(job.Printable(row.Name)), strconv.Itoa(row.Jobs),
			number(&row.CPUHours), number(&row.GPUHours), number(&row.GiBHours), number(row.CPUEfficiency), number(row.MemoryEfficiency),
		})
	}
	return csv.NewWriter(w).WriteAll(records)
}

// asCellText keeps a spreadsheet from taking a name for a formula, a number or a date.
// Where the decimal mark is a comma, a semicolon starts a new cell, so each part is marked.
func asCellText(name string) string {
	parts := strings.Split(name, ";")
	for i, part := range parts {
		if first, _ := utf8.DecodeRuneInString(part); part != "" && !unicode.IsLetter(first) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
