package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"skerry/cli/slurm"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/topology"
)

func eventsCommand() *cli.Command {
	return &cli.Command{
		Name:  "events",
		Usage: "list who did what and when: reloads, drains, reservations and actions on others' jobs",
		Description: "It also lists backups, and nodes and leaders coming and going. The oldest comes first.\n" +
			"Times are as in sacct: 2026-01-31, 2026-01-31T09:00, today or now-7days.",
		// The commas of a host list such as n[1,3] do not all separate names.
		DisableSliceFlagSeparator: true,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "since", Aliases: []string{"start", "S"}, Usage: "list nothing before this `TIME`"},
			&cli.StringFlag{Name: "until", Aliases: []string{"end", "E"}, Usage: "list nothing after this `TIME`"},
			&cli.StringSliceFlag{
				Name:    "user",
				Aliases: []string{"u"},
				Usage:   "list only what users with these `NAMES` or uids did, and what was done to their jobs",
			},
			&cli.StringSliceFlag{
				Name:    "node",
				Aliases: []string{"w"},
				Usage:   "list only what concerns the nodes of this `HOSTLIST`",
			},
			jsonFlag(),
		},
		Action: runEvents,
	}
}

func runEvents(ctx context.Context, cmd *cli.Command) error {
	filter, err := eventsFilter(cmd, time.Now())
	if err != nil {
		return err
	}
	list, err := api.Audit.Do(ctx, api.Local(), filter)
	// A leader of the first release does not know the call. The empty list then says that nothing is recorded.
	if err != nil && (!api.Is(err, api.Invalid) || !logIsOfFormat1(ctx)) {
		return err
	}
	return printReport(cmd, report.NewEvents(list))
}

func logIsOfFormat1(ctx context.Context) bool {
	view, err := api.Cluster.Do(ctx, api.Local(), api.None{})
	return err == nil && view.Format < 2
}

func eventsFilter(cmd *cli.Command, now time.Time) (filter api.AuditFilter, err error) {
	filter.Since, filter.Until, err = eventsPeriod(cmd.String("since"), cmd.String("until"), now)
	if err != nil {
		return filter, err
	}
	for _, list := range cmd.StringSlice("user") {
		filter.Users = append(filter.Users, strings.Split(list, ",")...)
	}
	if slices.Contains(filter.Users, "") {
		return filter, errors.New("--user has an empty name; give names or uids, as in --user ann,bob")
	}
	if !cmd.IsSet("node") {
		return filter, nil
	}
	filter.Nodes, err = topology.Expand(strings.Join(cmd.StringSlice("node"), ","))
	if err == nil && len(filter.Nodes) == 0 {
		err = errors.New("it names no node; give a host list, as in --node 'n[1-4]'")
	}
	if err != nil {
		return filter, fmt.Errorf("--node: %w", err)
	}
	return filter, nil
}

// eventsPeriod reads --since and --until, and gives the zero time for one that is empty. The listing shows whole
// seconds, so a time that is copied from it takes in all of its second.
func eventsPeriod(since, until string, now time.Time) (start, end time.Time, err error) {
	const inThePast = true // A time of day without a date then means today's, as in sacct.
	if since != "" {
		start, err = slurm.ParseTime(since, now, inThePast)
		if err != nil {
			return start, end, fmt.Errorf("--since: %w", err)
		}
	}
	if until == "" {
		return start, end, nil
	}
	end, err = slurm.ParseTime(until, now, inThePast)
	if err != nil {
		return start, end, fmt.Errorf("--until: %w", err)
	}
	end = end.Truncate(time.Second).Add(time.Second - time.Nanosecond)
	if start.After(end) {
		const isEmpty = "the period from %s to %s is empty; give a --since before --until"
		return start, end, fmt.Errorf(isEmpty, start.Format(time.DateTime), end.Format(time.DateTime))
	}
	return start, end, nil
}
