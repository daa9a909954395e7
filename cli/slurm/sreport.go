package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os/user"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
)

type reportQuery struct {
	now       time.Time
	clusters  []string
	style     reportStyle
	unit      timeUnit
	resources []string
	period    usage.Period
	filter    api.JobFilter
	format    string
}

// timeUnit is how sreport prints time.
type timeUnit struct {
	name    string
	size    time.Duration // Zero prints only the percentage.
	percent bool
}

func sreportOptions() option.Table[reportQuery] {
	type q = reportQuery
	return slices.Concat(queryOptions("-h --help", func(q *q) *[]string { return &q.clusters }), styleOptions(func(q *q) *reportStyle { return &q.style }), option.Table[q]{
		option.Parsed("-t=UNIT", "Seconds, Minutes (the default), Hours, Percent, SecPer, MinPer or HourPer.", parseTimeUnit, func(q *q) *timeUnit { return &q.unit }),
		listOption("-T --tres=NAMES $SREPORT_TRES", "Report on cpu (the default), gres/gpu, mem or node, or ALL.", func(q *q) *[]string { return &q.resources }),
		option.Ignore[q]("-a --all_clusters", "There is one cluster."),
		option.Ignore[q]("-Q --quiet", "There is nothing less to print."),
	})
}

func sreportDetails() string {
	return `The reports are Utilization and AccountUtilizationByUser. The period is yesterday unless start= and end= say
otherwise, and jobs are clipped to it. users=, accounts= and format= also work. Reported is the present
nodes over the whole period; Down is what no job held while a node was off, down or drained.
`
}

func parseTimeUnit(text string) (timeUnit, error) {
	unit, found := findKeyword(text, []keyword[timeUnit]{
		{"seconds", 1, timeUnit{"Seconds", time.Second, false}}, {"secper", 4, timeUnit{"Seconds/Percentage of Total", time.Second, true}},
		{"minutes", 1, timeUnit{"Minutes", time.Minute, false}}, {"minper", 4, timeUnit{"Minutes/Percentage of Total", time.Minute, true}},
		{"hours", 1, timeUnit{"Hours", time.Hour, false}}, {"hourper", 5, timeUnit{"Hours/Percentage of Total", time.Hour, true}},
		{"percent", 1, timeUnit{"Percentage of Total", 0, true}},
	})
	if !found {
		return unit, fmt.Errorf("%.40q is not one of Seconds, Minutes, Hours, Percent, SecPer, MinPer and HourPer", text)
	}
	return unit, nil
}

func (u timeUnit) text(hours, ofHours float64) string {
	percent := "0.00%"
	if ofHours > 0 {
		percent = fraction(100*hours/ofHours, 2) + "%"
	}
	if u.size == 0 {
		return percent
	}
	count := fraction(math.Round(hours*float64(time.Hour/u.size)), 0)
	if u.percent {
		return count + "(" + percent + ")"
	}
	return count
}

func reportKeys() []key[reportQuery] {
	moment := func(names string, field func(*usage.Period) *time.Time) key[reportQuery] {
		return key[reportQuery]{names, func(q *reportQuery, text string) (err error) {
			*field(&q.period), err = ParseTime(text, q.now, true)
			return err
		}}
	}
	return []key[reportQuery]{
		moment("Start", func(p *usage.Period) *time.Time { return &p.Start }),
		moment("End", func(p *usage.Period) *time.Time { return &p.End }),
		{"Users", func(q *reportQuery, text string) error { return addUsers(&q.filter, text) }},
		valueKey("Accounts", asList, func(q *reportQuery) *[]string { return &q.filter.Accounts }),
		valueKey("Clusters", asList, func(q *reportQuery) *[]string { return &q.clusters }),
		valueKey("Format", asText, func(q *reportQuery) *string { return &q.format }),
	}
}

// usageRow is a line of a report, in hours of one resource.
type usageRow struct {
	account, user, resource string
	used, down, offered     float64
}

func sreport(c *call) error {
	today := atTimeOfDay(c.now, time.Time{})
	q := reportQuery{now: c.now, unit: timeUnit{name: "Minutes", size: time.Minute}, period: usage.Period{Start: today.AddDate(0, 0, -1)}}
	words, err := readOptions(c, sreportOptions(), &q)
	if err != nil {
		return err
	}
	words = slices.DeleteFunc(words, func(word string) bool { return strings.EqualFold(word, "tree") })
	_, ofCluster := findKeyword(append(words, "")[0], []keyword[bool]{{"cluster", 2, true}})
	byUser, found := findKeyword(append(words, "", "")[1], []keyword[bool]{{"utilization", 2, false}, {"accountutilizationbyuser", 1, true}})
	if !ofCluster || !found {
		return errors.New("the reports are: cluster Utilization, and cluster AccountUtilizationByUser; skerry usage has more")
	}
	if err := applyKeys(&q, reportKeys(), words[2:]); err != nil {
		return err
	}
	if q.period.End.IsZero() {
		q.period.End = today
		if !q.period.Start.Before(today) {
			q.period.End = c.now
		}
	}
	if _, err := c.checkClusters(q.clusters); err != nil {
		return err
	}
	cluster, err := c.loadCluster()
	if err != nil {
		return err
	}
	if q.period.End.After(cluster.Now) {
		q.period.End = cluster.Now
	}
	if !q.period.Start.Before(q.period.End) {
		return errors.New("the period is empty; give a start= in the past, before end=")
	}
	q.filter.Brief = true
	list, err := api.ReadHistory(c.ctx, c.client, api.HistoryFilter{JobFilter: q.filter, Since: q.period.Start, Until: q.period.End, Duplicates: true})
	if err != nil {
		return contactError(err)
	}
	var down usage.Total
	if !byUser {
		down, err = c.downTime(&cluster, list, q.period)
		if err != nil {
			return err
		}
	}
	rows, err := q.rows(list, cluster.Nodes, down, byUser)
	if err != nil {
		return err
	}
	return q.print(c, cluster.Settings.Cluster, rows, byUser)
}

// downTime warns if the cluster does not know it.
func (c *call) downTime(cluster *api.ClusterView, list api.JobList, period usage.Period) (usage.Total, error) {
	outages, err := api.Outages.Do(c.ctx, c.client, api.None{})
	if api.Is(err, api.Invalid) || cluster.Format == 1 {
		c.warn("time spent down counts as Idle, since it is recorded only once every node has the newer skerry")
		return usage.Total{}, nil
	}
	if err != nil {
		return usage.Total{}, contactError(err)
	}
	nodes := map[string]usage.Node{}
	for _, n := range cluster.Nodes {
		if n.CPUs == 0 {
			continue
		}
		node := usage.Node{Offers: job.Amount{CPUs: n.CPUs, GPUs: len(n.GPUs), Memory: n.Memory}}
		for _, outage := range outages[n.Name] {
			node.Outages = append(node.Outages, usage.Period(outage))
		}
		nodes[n.Name] = node
	}
	return usage.Down(nodes, list.Jobs, period, list.Now), nil
}

// rows gives the whole cluster's line and, byUser, one for each account followed by its users'.
func (q *reportQuery) rows(list api.JobList, nodes []api.Node, down usage.Total, byUser bool) ([]usageRow, error) {
	_, all := capacity(nodes, func(n *api.Node) bool { return n.CPUs > 0 })
	resources := q.resources
	if len(resources) == 0 {
		resources = []string{"cpu"}
	} else if strings.EqualFold(resources[0], "ALL") {
		resources = []string{"cpu", "mem", "node", "gres/gpu"}
	}
	var rows []usageRow
	var unknown error
	add := func(account, user string, t usage.Total) {
		for _, name := range resources {
			hours, known := map[string]struct{ used, down, size float64 }{
				"cpu":      {t.CPUHours, down.CPUHours, float64(all.CPUs)},
				"billing":  {t.CPUHours, down.CPUHours, float64(all.CPUs)},
				"gres/gpu": {t.GPUHours, down.GPUHours, float64(all.GPUs)},
				"mem":      {t.GiBHours * 1024, down.GiBHours * 1024, float64(all.Memory.MiB())},
				"node":     {t.NodeHours, down.NodeHours, float64(all.Nodes)},
			}[strings.ToLower(name)]
			if !known {
				unknown = fmt.Errorf("--tres: %.40q is not one of cpu, gres/gpu, mem and node", name)
			}
			offered := hours.size * q.period.End.Sub(q.period.Start).Hours()
			unallocated := max(0, offered-hours.used)
			rows = append(rows, usageRow{account, user, name, hours.used, min(hours.down, unallocated), offered})
		}
	}
	// Slurm's tree of accounts starts at root, which here also holds the jobs that name none.
	byAccount := map[string][]*job.Job{}
	for _, j := range list.Jobs {
		account := usage.ByAccount(j)
		if account == "root" {
			account = ""
		}
		byAccount[account] = append(byAccount[account], j)
	}
	total := func(jobs []*job.Job) (t usage.Total) {
		for _, j := range jobs {
			t = t.Plus(usage.Clip(j, q.period, list.Now))
		}
		return t
	}
	add("root", "", total(list.Jobs))
	if !byUser {
		return rows, unknown
	}
	for _, name := range slices.Sorted(maps.Keys(byAccount)) {
		if t := total(byAccount[name]); name != "" && t.Runs > 0 {
			add(name, "", t)
		}
		for _, user := range usage.Sum(byAccount[name], q.period, list.Now, usage.ByUser) {
			add(cmp.Or(name, "root"), user.Name, user.Total)
		}
	}
	return rows, unknown
}

func (q *reportQuery) print(c *call, cluster string, rows []usageRow, byUser bool) error {
	title := "Cluster Utilization"
	length := ""
	format := "Cluster,%sAllocated,Down,PlannedDown,Idle,Planned,Reported"
	if byUser {
		title, length = "Cluster/Account/User Utilization", " ("+seconds(q.period.End.Sub(q.period.Start))+" secs)"
		format = "Cluster,Account,Login,Proper,%sUsed,Energy"
	}
	resource := "CPU "
	resourceColumn := ""
	if len(q.resources) > 0 {
		resource = "TRES "
		resourceColumn = "TresName,"
		format = strings.TrimSuffix(format, ",Energy")
	}
	if q.unit.size == 0 {
		resource = ""
	}
	if !q.style.noHeader {
		fmt.Fprintf(c.out, "%s\n%s %s - %s%s\nUsage reported in %s%s\n%s\n", rule(), title,
			q.period.Start.Format(isoLayout), q.period.End.In(q.now.Location()).Add(-time.Second).Format(isoLayout), length, resource, q.unit.name, rule())
	}
	return printReport(c, q.fields(cluster, rows), cmp.Or(q.format, fmt.Sprintf(format, resourceColumn)), q.style, rows)
}

func (q *reportQuery) fields(cluster string, rows []usageRow) column.Fields[usageRow] {
	hours := func(name, header string, of func(usageRow) float64) column.Field[usageRow] {
		f := column.Field[usageRow]{Name: name, Header: header, Width: 8, Text: func(r usageRow) string { return q.unit.text(of(r), r.offered) }}
		for _, row := range rows {
			f.Width = max(f.Width, len(f.Text(row)))
		}
		return f
	}
	used := func(r usageRow) float64 { return r.used }
	none := func(usageRow) float64 { return 0 }
	return column.Fields[usageRow]{
		{Name: "Cluster", Width: 9, Text: func(usageRow) string { return cluster }},
		{Name: "Accounts", Header: "Account", Width: 15, Text: func(r usageRow) string { return r.account }},
		{Name: "Login", Width: 9, Text: func(r usageRow) string { return r.user }},
		{Name: "Proper", Header: "Proper Name", Width: 15, Text: func(r usageRow) string {
			if u, err := user.Lookup(r.user); err == nil && r.user != "" {
				return u.Name
			}
			return ""
		}},
		{Name: "TresName", Header: "TRES Name", Width: 14, Text: func(r usageRow) string { return r.resource }},
		hours("Used", "", used), hours("Allocated", "", used), hours("Energy", "", none),
		hours("Down", "", func(r usageRow) float64 { return r.down }),
		hours("PlannedDown", "PLND Down", none), hours("Planned", "", none),
		hours("Idle", "", func(r usageRow) float64 { return max(0, r.offered-r.used-r.down) }),
		hours("Reported", "", func(r usageRow) float64 { return r.offered }),
	}
}
