package accounting

import (
	"cmp"
	"errors"
	"fmt"
	"os/user"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/query"
)

// Sreport returns the command that sums up the use of the cluster over a period.
func Sreport() command.Command {
	return command.Command{
		Name:     "sreport",
		Summary:  "sum up the cluster's use over a period",
		Operands: "cluster|user REPORT [start=WHEN] [end=WHEN]",
		Details:  sreportDetails,
		Options:  func() option.Table { return new(sreportOptions).table() },
		Run:      runSreport,
	}
}

func sreportDetails() string {
	return `The reports are cluster Utilization, cluster AccountUtilizationByUser, cluster UserUtilizationByAccount and
user TopUsage, which takes topcount= and group. The period is yesterday unless start= and end= say otherwise,
and jobs are clipped to it. users=, accounts= and format= also work. Reported is the present nodes over the
whole period; Down is what no job held while a node was off, down or drained.
`
}

func runSreport(inv *command.Invocation) error {
	o, err := readSreportOptions(inv)
	if err != nil {
		return err
	}
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return err
	}
	cluster, err := query.Cluster(inv)
	if err != nil {
		return err
	}
	if o.period.End.After(cluster.Now) {
		o.period.End = cluster.Now
	}
	if !o.period.Start.Before(o.period.End) {
		return errors.New("the period is empty; give a start= in the past, before end=")
	}
	used, err := o.loadUsage(inv, &cluster)
	if err != nil {
		return err
	}
	rows, err := o.rows(used, cluster.Nodes)
	if err != nil {
		return err
	}
	if !o.style.noHeader {
		o.printTitle(inv)
	}
	fields := o.fields(cluster.Settings.Cluster, rows)
	return printTable(inv, fields, cmp.Or(o.columns, o.defaultColumns()), o.style, rows)
}

func (o *sreportOptions) printTitle(inv *command.Invocation) {
	lastSecond := o.period.End.In(inv.Now.Location()).Add(-time.Second)
	period := o.period.Start.Format(format.ISOTime) + " - " + lastSecond.Format(format.ISOTime)
	title := o.title() + " " + period
	if o.report != clusterUtilization {
		title += " (" + format.Seconds(o.period.End.Sub(o.period.Start)) + " secs)"
	}
	var unit string
	switch {
	case o.unit.length == 0:
		unit = o.unit.name
	case len(o.resources) > 0:
		unit = "TRES " + o.unit.name
	default:
		unit = "CPU " + o.unit.name
	}
	fmt.Fprintf(inv.Stdout, "%s\n%s\nUsage reported in %s\n%s\n", dashedLine(), title, unit, dashedLine())
}

// fields is all that sreport can print. A column of hours is as wide as the widest of the given rows needs.
func (o *sreportOptions) fields(cluster string, rows []usageRow) column.Fields[usageRow] {
	const minHoursWidth = 8
	text := func(name, header string, width int, textOf func(usageRow) string) column.Field[usageRow] {
		return column.Field[usageRow]{Name: name, Header: header, Width: width, Text: textOf}
	}
	hours := func(name, header string, hoursOf func(usageRow) float64) column.Field[usageRow] {
		textOf := func(r usageRow) string { return o.unit.text(hoursOf(r), r.totalHours) }
		width := minHoursWidth
		for _, row := range rows {
			width = max(width, len(textOf(row)))
		}
		return text(name, header, width, textOf)
	}
	used := func(r usageRow) float64 { return r.usedHours }
	none := func(usageRow) float64 { return 0 }
	return column.Fields[usageRow]{
		text("Cluster", "Cluster", 9, func(usageRow) string { return cluster }),
		text("Accounts", "Account", 15, func(r usageRow) string { return r.account }),
		text("Login", "Login", 9, func(r usageRow) string { return r.user }),
		text("Proper", "Proper Name", 15, func(r usageRow) string { return fullName(r.user) }),
		text("TresName", "TRES Name", 14, func(r usageRow) string { return r.resource }),
		hours("Used", "Used", used),
		hours("Allocated", "Allocated", used),
		hours("Energy", "Energy", none),
		hours("Down", "Down", func(r usageRow) float64 { return r.downHours }),
		hours("PlannedDown", "PLND Down", none),
		hours("Planned", "Planned", none),
		hours("Idle", "Idle", func(r usageRow) float64 { return max(0, r.totalHours-r.usedHours-r.downHours) }),
		hours("Reported", "Reported", func(r usageRow) float64 { return r.totalHours }),
	}
}

// fullName is a user's real name, or "" if this machine does not know it.
func fullName(login string) string {
	if login == "" {
		return ""
	}
	known, err := user.Lookup(login)
	if err != nil {
		return ""
	}
	return known.Name
}
