package queue

import (
	"fmt"
	"io"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/document"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
	"skerry/node/api"
)

// Sdiag returns the command that says what the leader has done.
func Sdiag() command.Command {
	return command.Command{
		Name:    "sdiag",
		Summary: "count jobs and the scheduler's passes",
		Details: sdiagDetails,
		Options: func() option.Table { return new(sdiagOptions).table() },
		Run:     runSdiag,
	}
}

func sdiagDetails() string {
	return "The counts start with each leader. Every pass backfills too, and counts under the main scheduler.\n" +
		"The figures for threads, agents, backfill and calls are zero.\n"
}

// sdiagOptions is all that sdiag's options can say.
type sdiagOptions struct {
	clusters []string
	json     bool
}

func (o *sdiagOptions) table() option.Table {
	const noCalls = "Calls are not counted."
	return append(command.QueryOptions("-h --help", &o.clusters).Replace(command.JSONOption(&o.json)),
		option.Ignore("-a --all", "All is always printed."),
		option.Ignore("-i --sort-by-id", noCalls),
		option.Ignore("-t --sort-by-time", noCalls),
		option.Ignore("-T --sort-by-time2", noCalls),
		option.Refuse("-r --reset", "the counts start again only with a new leader; subtract an earlier reading"),
	)
}

func runSdiag(inv *command.Invocation) error {
	var o sdiagOptions
	if err := inv.ReadOptionsWithoutOperands(o.table()); err != nil {
		return err
	}
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return err
	}
	statistics, err := api.Statistics.Do(inv.Ctx, inv.Client, api.None{})
	if err != nil {
		return query.NoAnswer(inv, err, "slurm_get_statistics", 1)
	}
	if o.json {
		return document.WriteStatistics(document.ForCommand(inv), &statistics)
	}
	printStatistics(inv.Stdout, &statistics, inv.Now.Location())
	return nil
}

// printStatistics has Slurm's labels in Slurm's order, since exporters find a figure by those.
func printStatistics(w io.Writer, s *api.LeaderStatistics, zone *time.Location) {
	const stars = "*******************************************************"
	stamp := func(t time.Time) string {
		return fmt.Sprintf("%s (%d)", t.In(zone).Format("Mon Jan 02 15:04:05 2006"), t.Unix())
	}
	line := func(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }
	means := document.MeansOf(s)

	line("%s\nsdiag output at %s\nData since      %s\n%[1]s", stars, stamp(s.Now), stamp(s.Since))
	line("Server thread count:  0")
	line("RPC queue enabled:    0")
	line("Agent queue size:     0")
	line("Agent count:          0")
	line("Agent thread count:   0")
	line("DBD Agent queue size: 0")
	line("")
	line("Jobs submitted: %d", s.Submitted)
	line("Jobs started:   %d", s.Started)
	line("Jobs completed: %d", s.Completed)
	line("Jobs canceled:  %d", s.Cancelled)
	line("Jobs failed:    %d", s.Failed)
	line("")
	line("Job states ts:  %s", stamp(s.Now))
	line("Jobs pending:   %d", s.Pending)
	line("Jobs running:   %d", s.Running)
	line("")
	line("Main schedule statistics (microseconds):")
	line("\tLast cycle:   %d", s.LastPass.Microseconds())
	line("\tMax cycle:    %d", s.LongestPass.Microseconds())
	line("\tTotal cycles: %d", s.Passes)
	line("\tMean cycle:   %d", means.Time.Microseconds())
	line("\tMean depth cycle:  %d", means.Depth)
	if s.Now.Sub(s.Since) >= time.Minute {
		line("\tCycles per minute: %d", means.PerMinute)
	}
	line("\tLast queue length: %d", s.LastDepth)
	line("")
	line("Main scheduler exit:")
	line("\tEnd of job queue:%2d", s.Passes)
	line("")
	line("Backfilling stats")
	line("\tTotal backfilled jobs (since last slurm start): 0")
	line("\tTotal backfilled jobs (since last stats cycle start): 0")
	line("\tTotal backfilled heterogeneous job components: 0")
	line("\tTotal cycles: 0")
	line("\tLast cycle: 0")
	line("\tMax cycle:  0")
}
