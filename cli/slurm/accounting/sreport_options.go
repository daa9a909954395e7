package accounting

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/node/api"
	"skerry/node/usage"
)

// sreportOptions is all that sreport's options and operands can say.
type sreportOptions struct {
	clusters  []string
	style     tableStyle
	unit      timeUnit
	resources []string

	// The operands set these.
	report   reportKind
	period   usage.Period
	filter   api.JobFilter
	columns  string
	topCount int
	// joinsAccounts is the word "group", with which TopUsage sums each user's accounts.
	joinsAccounts bool
}

func (o *sreportOptions) table() option.Table {
	own := option.Table{
		option.Parsed("-t=UNIT", &o.unit, parseTimeUnit,
			"Seconds, Minutes (the default), Hours, Percent, SecPer, MinPer or HourPer."),
		option.Append("-T --tres=NAMES $SREPORT_TRES", &o.resources, parse.List,
			"Report on cpu (the default), gres/gpu, mem or node, or ALL."),
		option.Ignore("-a --all_clusters", "There is one cluster."),
		option.Ignore("-Q --quiet", "There is nothing less to print."),
	}
	return slices.Concat(command.QueryOptions("-h --help", &o.clusters), o.style.options(), own)
}

// keys are the KEY=VALUE operands that may follow the name of the report.
func (o *sreportOptions) keys(now time.Time) option.Keys {
	return option.Keys{
		option.ParsedKey("Start", &o.period.Start, parse.PastTime(now)),
		option.ParsedKey("End", &o.period.End, parse.PastTime(now)),
		option.FuncKey("Users", parse.UsersInto(&o.filter)),
		option.ParsedKey("Accounts", &o.filter.Accounts, parse.AccountFilter),
		option.ParsedKey("TopCount", &o.topCount, parse.Count),
		option.ParsedKey("Clusters", &o.clusters, parse.List),
		option.ParsedKey("Format", &o.columns, parse.Text),
	}
}

// readSreportOptions reads the command line. The period is yesterday unless the operands say otherwise.
func readSreportOptions(inv *command.Invocation) (*sreportOptions, error) {
	today := format.StartOfDay(inv.Now)
	o := &sreportOptions{
		unit:     timeUnit{name: "Minutes", length: time.Minute},
		period:   usage.Period{Start: today.AddDate(0, 0, -1)},
		topCount: defaultTopCount,
	}
	operands, err := inv.ReadOptions(o.table())
	if err != nil {
		return nil, err
	}
	count := len(operands)
	operands = withoutWord(operands, "group")
	o.joinsAccounts = len(operands) < count
	operands = withoutWord(operands, "tree") // In Slurm it indents the accounts, which here are all at one level.
	o.report, err = parseReportKind(operands)
	if err != nil {
		return nil, err
	}
	if err := o.keys(inv.Now).Apply(operands[2:]); err != nil {
		return nil, err
	}
	switch {
	case !o.period.End.IsZero():
	case o.period.Start.Before(today):
		o.period.End = today
	default:
		o.period.End = inv.Now
	}
	return o, nil
}

func withoutWord(words []string, unwanted string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return strings.EqualFold(word, unwanted) })
}

// timeUnit is how sreport prints an amount of time: as a count of some unit, as a percentage, or as both.
type timeUnit struct {
	name        string
	length      time.Duration // A length of zero prints only the percentage.
	withPercent bool
}

func parseTimeUnit(text string) (timeUnit, error) {
	plain := func(name string, length time.Duration) timeUnit { return timeUnit{name: name, length: length} }
	withPercent := func(name string, length time.Duration) timeUnit {
		return timeUnit{name: name + "/Percentage of Total", length: length, withPercent: true}
	}
	unit, found := option.FindKeyword(text,
		option.Word("seconds", 1, plain("Seconds", time.Second)),
		option.Word("secper", 4, withPercent("Seconds", time.Second)),
		option.Word("minutes", 1, plain("Minutes", time.Minute)),
		option.Word("minper", 4, withPercent("Minutes", time.Minute)),
		option.Word("hours", 1, plain("Hours", time.Hour)),
		option.Word("hourper", 5, withPercent("Hours", time.Hour)),
		option.Word("percent", 1, timeUnit{name: "Percentage of Total", withPercent: true}),
	)
	if !found {
		const units = "Seconds, Minutes, Hours, Percent, SecPer, MinPer and HourPer"
		return unit, fmt.Errorf("%.40q is not one of %s", text, units)
	}
	return unit, nil
}

// text writes a number of hours, which is part of totalHours.
func (u timeUnit) text(hours, totalHours float64) string {
	percent := "0.00%"
	if totalHours > 0 {
		percent = format.Float(100*hours/totalHours, 2) + "%"
	}
	if u.length == 0 {
		return percent
	}
	count := format.Float(math.Round(hours*float64(time.Hour/u.length)), 0)
	if u.withPercent {
		return count + "(" + percent + ")"
	}
	return count
}
