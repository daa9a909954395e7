package queue

import (
	"fmt"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/topology"
)

// Sinfo returns the command that lists partitions and their nodes.
func Sinfo() command.Command {
	return command.Command{
		Name:    "sinfo",
		Summary: "list partitions and nodes",
		Details: func() string { return command.HelpFields("Fields", sinfoFields()) },
		Options: func() option.Table { return new(sinfoOptions).table() },
		Run:     runSinfo,
	}
}

// sinfoOptions is all that sinfo's options can say.
type sinfoOptions struct {
	listingOptions

	partitions     []string
	nodes          []string
	states         []string // Each is in lower case, such as "idle&~drain". A node passes if it matches any.
	onlyDead       bool
	onlyResponding bool

	rowPerNode       bool
	summarize        bool
	listReasons      bool
	exact            bool
	listReservations bool
}

func (o *sinfoOptions) table() option.Table {
	return append(o.commonTable("SINFO").Replace(command.JSONOption(&o.json)),
		option.Append("-p --partition=NAMES $SINFO_PARTITION", &o.partitions, parse.List,
			"Only these partitions."),
		option.Append("-n --nodes=HOSTS", &o.nodes, parse.Hosts,
			"Only these nodes."),
		option.Append("-t --states=STATES", &o.states, parseNodeStates,
			"Only nodes in these states, such as idle,mix or idle&drain; ~ before a state negates it."),
		option.Flag("-N --Node", &o.rowPerNode,
			"Give each node its own line in each partition."),
		option.Flag("-s --summarize", &o.summarize,
			"Give each partition one line."),
		option.Flag("-R --list-reasons", &o.listReasons,
			"List the nodes that are down or drained, with the reasons."),
		option.Flag("-e --exact", &o.exact,
			"Keep nodes of different sizes on different lines."),
		option.Flag("-d --dead", &o.onlyDead,
			"Only nodes that do not answer."),
		option.Flag("-r --responding", &o.onlyResponding,
			"Only nodes that answer."),
		option.Flag("-T --reservation", &o.listReservations,
			"List reservations instead."),
		option.Parsed("-i --iterate=SECONDS", &o.iterateSeconds, parse.Count,
			"Repeat at this interval."),
		option.Ignore("-a --all", "No partition is hidden."),
		option.Ignore("--hide", "No partition is hidden."),
		option.Ignore("-F --future", "A node is listed once it has joined."),
		option.Ignore("--noconvert", "Memory is always in MiB."),
	)
}

// parseNodeStates reads the value of --states, and checks that Slurm knows each word in it.
func parseNodeStates(text string) ([]string, error) {
	states := parse.SplitList(strings.ToLower(text))
	for _, state := range states {
		for word := range strings.SplitSeq(state, "&") {
			var anyState format.NodeState
			if _, known := anyState.Matches(strings.TrimPrefix(word, "~")); !known {
				const advice = "write idle, mix, alloc, drain, down, maint, resv or comp"
				return nil, fmt.Errorf("%.40q is not a node state; %s", word, advice)
			}
		}
	}
	return states, nil
}

func runSinfo(inv *command.Invocation) error {
	var o sinfoOptions
	if err := inv.ReadOptionsWithoutOperands(o.table()); err != nil {
		return err
	}
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return err
	}
	if o.listReasons && len(o.states) == 0 {
		o.states = []string{"down", "drain"}
	}
	if o.json {
		return o.iterate(inv, func() error { return o.printDocument(inv) })
	}
	layout, order, err := chooseLayout(inv, &o.listingOptions, sinfoFields(), o.defaultLayout())
	if err != nil {
		return err
	}
	return o.iterate(inv, func() error { return o.printCluster(inv, layout, order) })
}

func (o *sinfoOptions) defaultLayout() defaultLayout {
	switch {
	case o.summarize:
		return defaultLayout{columns: "%#P %.5a %.10l %.16F %N", sort: "P"}
	case o.rowPerNode && o.long:
		return defaultLayout{columns: "%#9N %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E", sort: "N"}
	case o.rowPerNode:
		return defaultLayout{columns: "%#9N %.6D %.#P %6t", sort: "N"}
	case o.listReasons && o.long:
		return defaultLayout{columns: "%20E %12U %19H %6t %N", sort: "N"}
	case o.listReasons:
		return defaultLayout{columns: "%20E %9u %19H %N", sort: "N"}
	case o.long:
		return defaultLayout{columns: "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N", sort: "P,-t"}
	}
	return defaultLayout{columns: "%#P %.5a %.10l %.6D %.6t %N", sort: "P,-t"}
}

// printCluster prints one listing.
func (o *sinfoOptions) printCluster(
	inv *command.Invocation, layout *column.Layout[*nodeGroup], order column.Order[*nodeGroup],
) error {
	cluster, err := api.Cluster.Do(inv.Ctx, inv.Client, api.None{})
	if err != nil {
		return query.NoAnswer(inv, err, "slurm_load_partitions", 1)
	}
	formatter := query.NewFormatter(inv, cluster.Now)
	formatter.Cluster = cluster.Settings.Cluster
	o.printPreamble(inv, formatter)
	if o.listReservations {
		return o.printReservations(inv, formatter, cluster.Reservations)
	}
	o.nodes = query.Spelling(&cluster).Respell(o.nodes)
	groups := o.groupNodes(&cluster, formatter, layout)
	order.Sort(groups)
	layout.Print(inv.Stdout, groups, !o.noHeader)
	return nil
}

// printReservations carries out --reservation, whose columns cannot be chosen.
func (o *sinfoOptions) printReservations(
	inv *command.Invocation, formatter *format.Formatter, reservations []job.Reservation,
) error {
	if len(reservations) == 0 {
		return inv.Print(format.NoReservations + "\n")
	}
	field := func(letter byte, header string, text func(job.Reservation) string) column.Field[job.Reservation] {
		return column.Text(letter, header, header, text)
	}
	fields := column.Fields[job.Reservation]{
		field('n', "RESV_NAME", func(r job.Reservation) string { return r.Name }),
		field('t', "STATE", func(r job.Reservation) string { return format.ReservationState(&r, formatter.Now) }),
		field('s', "START_TIME", func(r job.Reservation) string { return formatter.FormatTime(r.Start, "Unknown") }),
		field('e', "END_TIME", func(r job.Reservation) string { return formatter.FormatTime(r.End, "Unknown") }),
		field('d', "DURATION", func(r job.Reservation) string { return format.Clock(r.End.Sub(r.Start)) }),
		field('N', "NODELIST", func(r job.Reservation) string { return topology.Compress(r.Nodes) }),
	}
	layout, err := fields.ParseLetters("%#n  %.8t  %.19s  %.19e  %.11d  %N")
	if err != nil {
		return err
	}
	layout.Print(inv.Stdout, reservations, !o.noHeader)
	return nil
}
