package queue

import (
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
)

// Sprio returns the command that lists waiting jobs with what bears on their priorities.
func Sprio() command.Command {
	return command.Command{
		Name:    "sprio",
		Summary: "list waiting jobs with their priorities",
		Details: sprioDetails,
		Options: func() option.Table { return new(sprioOptions).table() },
		Run:     runSprio,
	}
}

func sprioDetails() string {
	return command.HelpFields("Fields", sprioFields(nil)) +
		`PRIORITY gives the order: higher goes first. It is no sum of the other columns, which tell what bears on it:
AGE is the minutes waited, FAIRSHARE is sshare's factor in thousandths, and SITE is what an admin set.
`
}

// sprioOptions is all that sprio's options can say.
type sprioOptions struct {
	listingOptions
	filter     api.JobFilter
	normalized bool
}

func (o *sprioOptions) table() option.Table {
	return append(o.commonTable("SPRIO"),
		option.Append("-j --jobs[=JOBS]", &o.filter.Refs, job.ParseRefs,
			"Only these jobs."),
		option.Func("-u --user=USERS --users", parse.UsersInto(&o.filter),
			"Only these users' jobs."),
		option.Append("-p --partition=NAMES", &o.filter.Partitions, parse.List,
			"Only jobs in these partitions."),
		option.Flag("-n --norm", &o.normalized,
			"Print the factors as fractions."),
		option.Refuse("-w --weights",
			"a priority is a place in the queue, not a weighted sum; skerry why JOB explains it"),
	)
}

func runSprio(inv *command.Invocation) error {
	o := sprioOptions{filter: api.JobFilter{States: []job.State{job.Pending}, Brief: true}}
	operands, err := inv.ReadOptions(o.table())
	if err != nil {
		return err
	}
	// The value of -j is optional, so one that stands apart is an operand.
	refs, err := job.ParseRefs(strings.Join(operands, ","))
	if err != nil {
		return err
	}
	o.filter.Refs = append(o.filter.Refs, refs...)
	if _, err := query.CheckClusters(inv, o.clusters); err != nil {
		return err
	}
	list, err := query.Jobs(inv, o.filter)
	if err != nil {
		return err
	}
	factors, err := fairShareFactors(inv)
	if err != nil {
		return err
	}
	defaults := defaultLayout{columns: o.defaultColumns(), sort: "i"}
	layout, order, err := chooseLayout(inv, &o.listingOptions, sprioFields(factors), defaults)
	if err != nil {
		return err
	}
	formatter := query.JobFormatter(inv, list)
	var rows []jobRow
	for _, j := range list.Jobs {
		if j.Hold == "" {
			rows = append(rows, formatter.Row(j))
		}
	}
	order.Sort(rows)
	layout.Print(inv.Stdout, rows, !o.noHeader)
	return nil
}

func (o *sprioOptions) defaultColumns() string {
	switch {
	case o.normalized && o.long:
		return "%.15i %9r %.8u %10y %10a %10b %10f %10j %10p %10q %20t"
	case o.normalized:
		return "%.15i %9r %10y %10a %10f"
	case o.long:
		return "%.15i %9r %.8u %.10Y %.10S %.10A %.10B %.10F %.10J %.10P %.10Q %.11N %.20T"
	}
	return "%.15i %9r %.10Y %.10S %.10A %.10F"
}

// fairShareFactors gives the factor of each user with recent usage, by their id.
func fairShareFactors(inv *command.Invocation) (map[uint32]float64, error) {
	standings, err := query.Standings(inv)
	if err != nil {
		return nil, err
	}
	factors := map[uint32]float64{}
	for _, standing := range standings {
		factors[standing.UID] = query.FairShareFactor(standing, len(standings))
	}
	return factors, nil
}

// sprioFields is all that sprio can print. Most factors have a field in upper case, and one as a fraction.
func sprioFields(fairShareByUID map[uint32]float64) column.Fields[jobRow] {
	const digits = 7
	fairShare := func(r jobRow) float64 {
		if factor, hasUsage := fairShareByUID[r.User.UID]; hasUsage {
			return factor
		}
		return 1
	}
	fixed := column.Fixed[jobRow]
	return column.Fields[jobRow]{
		idField("JobID", "JOBID"),
		column.Text('r', "Partition", "PARTITION", jobRow.PartitionList),
		column.Text('u', "User", "USER", jobRow.UserName),
		column.Text('o', "Account", "ACCOUNT", func(r jobRow) string { return r.Request.Account }),
		column.Text('n', "QOSName", "QOSNAME", jobRow.QOS),
		column.Text('c', "Cluster", "CLUSTER", func(r jobRow) string { return r.Cluster }),
		column.Number('Y', "Priority", "PRIORITY", jobRow.EffectivePriority),
		normalizedPriorityField('y', "NormPriority", 8),
		column.Number('S', "Site", "SITE", func(r jobRow) int64 { return r.Priority }),
		column.Number('A', "Age", "AGE", minutesEligible),
		column.Text('a', "NormAge", "AGE", func(r jobRow) string { return format.Float(ageFactor(r), digits) }),
		column.Number('F', "FairShare", "FAIRSHARE", func(r jobRow) int { return int(1000 * fairShare(r)) }),
		column.Text('f', "NormFairShare", "FAIRSHARE",
			func(r jobRow) string { return format.Float(fairShare(r), digits) }),
		column.Number('N', "Nice", "NICE", func(r jobRow) int { return r.Request.Nice }),
		fixed('B', "Assoc", "ASSOC", "0"),
		fixed('b', "NormAssoc", "ASSOC", "0.0000000"),
		fixed('J', "JobSize", "JOBSIZE", "0"),
		fixed('j', "NormJobSize", "JOBSIZE", "0.0000000"),
		fixed('P', "PartitionFactor", "PARTITION", "0"),
		fixed('p', "NormPartitionFactor", "PARTITION", "0.0000000"),
		fixed('Q', "QOS", "QOS", "0"),
		fixed('q', "NormQOS", "QOS", "0.0000000"),
		fixed('T', "TRES", "TRES", ""),
		fixed('t', "NormTRES", "TRES", ""),
	}
}

// minutesEligible is how long a job has waited for resources alone.
func minutesEligible(r jobRow) int {
	since := format.FirstTime(r.EligibleTime(), r.Now)
	return max(0, int(r.Now.Sub(since).Minutes()))
}

// ageFactor rises from 0 to 1 over a week, which is Slurm's default PriorityMaxAge.
func ageFactor(r jobRow) float64 {
	const minutesInWeek = 7 * 24 * 60
	return min(1, float64(minutesEligible(r))/minutesInWeek)
}
