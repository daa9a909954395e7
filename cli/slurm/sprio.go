package slurm

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
)

type priorityQuery struct {
	listingQuery
	filter     api.JobFilter
	normalized bool
}

func sprioOptions() option.Table[priorityQuery] {
	type q = priorityQuery
	return append(listingOptions("SPRIO", func(q *q) *listingQuery { return &q.listingQuery }),
		appendOption("-j --jobs[=JOBS]", "Only these jobs.", job.ParseRefs, func(q *q) *[]job.Ref { return &q.filter.Refs }),
		option.New("-u --user=USERS --users", "Only these users' jobs.", func(q *q, text string) error { return addUsers(&q.filter, text) }),
		listOption("-p --partition=NAMES", "Only jobs in these partitions.", func(q *q) *[]string { return &q.filter.Partitions }),
		option.Flag("-n --norm", "Print the factors as fractions.", func(q *q) *bool { return &q.normalized }),
		option.Refuse[q]("-w --weights", "a priority is a place in the queue, not a weighted sum; skerry why JOB explains it"),
	)
}

func sprioDetails() string {
	return listFields("Fields", priorityFields(nil)) + `PRIORITY gives the order: higher goes first. It is no sum of the other columns, which tell what bears on it:
AGE is the minutes waited, FAIRSHARE is sshare's factor in thousandths, and SITE is what an admin set.
`
}

func priorityFields(fairShare map[uint32]float64) column.Fields[jobRow] {
	const week = 7 * 24 * 60
	share := func(r jobRow) float64 {
		if factor, used := fairShare[r.User.UID]; used {
			return factor
		}
		return 1
	}
	age := func(r jobRow) int { return max(0, int(r.now.Sub(firstTime(r.eligible(), r.now)).Minutes())) }
	fixed := fixedField[jobRow]
	return column.Fields[jobRow]{
		ranked(textField('i', "JobID", "JOBID", jobRow.label), jobRow.rank),
		textField('r', "Partition", "PARTITION", jobRow.partitions),
		textField('u', "User", "USER", jobRow.userName),
		textField('o', "Account", "ACCOUNT", func(r jobRow) string { return r.Request.Account }),
		textField('n', "QOSName", "QOSNAME", jobRow.qos),
		textField('c', "Cluster", "CLUSTER", func(r jobRow) string { return r.cluster }),
		numberField('Y', "Priority", "PRIORITY", jobRow.priority),
		ranked(textField('y', "NormPriority", "PRIORITY", func(r jobRow) string { return fraction(float64(r.priority())/math.MaxUint32, 8) }), jobRow.priority),
		numberField('S', "Site", "SITE", func(r jobRow) int64 { return r.Priority }),
		numberField('A', "Age", "AGE", age),
		textField('a', "NormAge", "AGE", func(r jobRow) string { return fraction(min(1, float64(age(r))/week), 7) }),
		numberField('F', "FairShare", "FAIRSHARE", func(r jobRow) int { return int(1000 * share(r)) }),
		textField('f', "NormFairShare", "FAIRSHARE", func(r jobRow) string { return fraction(share(r), 7) }),
		numberField('N', "Nice", "NICE", func(r jobRow) int { return r.Request.Nice }),
		fixed('B', "Assoc", "ASSOC", "0"), fixed('b', "NormAssoc", "ASSOC", "0.0000000"),
		fixed('J', "JobSize", "JOBSIZE", "0"), fixed('j', "NormJobSize", "JOBSIZE", "0.0000000"),
		fixed('P', "PartitionFactor", "PARTITION", "0"), fixed('p', "NormPartitionFactor", "PARTITION", "0.0000000"),
		fixed('Q', "QOS", "QOS", "0"), fixed('q', "NormQOS", "QOS", "0.0000000"),
		fixed('T', "TRES", "TRES", ""), fixed('t', "NormTRES", "TRES", ""),
	}
}

func sprio(c *call) error {
	q := priorityQuery{filter: api.JobFilter{States: []job.State{job.Pending}, Brief: true}}
	operands, errOptions := readOptions(c, sprioOptions(), &q)
	refs, errRefs := job.ParseRefs(strings.Join(operands, ","))
	if err := cmp.Or(errOptions, errRefs); err != nil {
		return err
	}
	if _, err := c.checkClusters(q.clusters); err != nil {
		return err
	}
	q.filter.Refs = append(q.filter.Refs, refs...)
	list, err := c.loadJobs(q.filter)
	if err != nil {
		return err
	}
	standings, err := c.standings()
	if err != nil {
		return err
	}
	fairShare := map[uint32]float64{}
	for _, s := range standings {
		fairShare[s.UID] = shareRow{Standing: s, users: len(standings)}.fairShare()
	}
	layout, order, err := chooseLayout(c, priorityFields(fairShare), &q.listingQuery, q.format(), "i")
	if err != nil {
		return err
	}
	v := c.viewOf(list)
	var rows []jobRow
	for _, j := range slices.DeleteFunc(list.Jobs, func(j *job.Job) bool { return j.Hold != "" }) {
		rows = append(rows, jobRow{Job: j, view: v})
	}
	order.Sort(rows)
	layout.Print(c.out, rows, !q.noHeader)
	return nil
}

func (q *priorityQuery) format() string {
	switch {
	case q.normalized && q.long:
		return "%.15i %9r %.8u %10y %10a %10b %10f %10j %10p %10q %20t"
	case q.normalized:
		return "%.15i %9r %10y %10a %10f"
	case q.long:
		return "%.15i %9r %.8u %.10Y %.10S %.10A %.10B %.10F %.10J %.10P %.10Q %.11N %.20T"
	}
	return "%.15i %9r %.10Y %.10S %.10A %.10F"
}
