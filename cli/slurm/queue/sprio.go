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
	return command.HelpFields("Fields", sprioFields(&priorityFactors{})) +
		`PRIORITY gives the order: higher goes first. It is no sum of the other columns, which tell what bears on it:
AGE is the minutes waited, FAIRSHARE is sshare's factor in thousandths, SITE is what an admin set,
and the second PARTITION is that partition's priority.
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
	warnOfUnknownUsers(inv, &o.filter, list)
	factors, err := loadPriorityFactors(inv)
	if err != nil {
		return err
	}
	defaults := defaultLayout{columns: o.defaultColumns(factors), sort: "i"}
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

func (o *sprioOptions) defaultColumns(factors *priorityFactors) string {
	switch {
	case o.normalized && o.long:
		return "%.15i %9r %.8u %10y %10a %10b %10f %10j %10p %10q %20t"
	case o.normalized && factors.highestPriority != 0:
		return "%.15i %9r %10y %10a %10f %10p"
	case o.normalized:
		return "%.15i %9r %10y %10a %10f"
	case o.long:
		return "%.15i %9r %.8u %.10Y %.10S %.10A %.10B %.10F %.10J %.10P %.10Q %.11N %.20T"
	case factors.highestPriority != 0:
		return "%.15i %9r %.10Y %.10S %.10A %.10F %.10P"
	}
	return "%.15i %9r %.10Y %.10S %.10A %.10F"
}

// priorityFactors is what bears on a job's priority, apart from the job itself.
type priorityFactors struct {
	// fairShare is by account and user. A user in no account is under the empty name.
	fairShare map[[2]string]float64
	// partitions has their priorities, by their names. highestPriority is the largest of those, without its sign.
	partitions      map[string]int
	highestPriority int
}

func loadPriorityFactors(inv *command.Invocation) (*priorityFactors, error) {
	associations, cluster, err := query.Associations(inv, nil)
	if err != nil {
		return nil, err
	}
	f := &priorityFactors{fairShare: map[[2]string]float64{}, partitions: map[string]int{}}
	for _, a := range associations {
		account := ""
		if a.Declared != nil {
			account = a.Account
		}
		f.fairShare[[2]string{account, a.User}] = a.FairShare
	}
	for _, p := range cluster.Settings.Policy.Partitions {
		f.partitions[p.Name] = p.Priority
		f.highestPriority = max(f.highestPriority, p.Priority, -p.Priority)
	}
	return f, nil
}

// fairShareOf is the factor of a job's owner in its account or, if that is only a label, in none.
func (f *priorityFactors) fairShareOf(r jobRow) float64 {
	for _, account := range []string{r.Request.Account, ""} {
		if factor, found := f.fairShare[[2]string{account, r.User.Name}]; found {
			return factor
		}
	}
	return 1
}

// sprioFields is all that sprio can print. Most factors have a field in upper case, and one as a fraction.
func sprioFields(factors *priorityFactors) column.Fields[jobRow] {
	const digits = 7
	fairShare := factors.fairShareOf
	ofPartition := func(r jobRow) int { return factors.partitions[r.Partition] }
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
		column.Number('P', "PartitionFactor", "PARTITION", ofPartition),
		column.Text('p', "NormPartitionFactor", "PARTITION", func(r jobRow) string {
			return format.Float(float64(ofPartition(r))/float64(max(1, factors.highestPriority)), digits)
		}),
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
