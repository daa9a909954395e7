package accounting

// This file reads history for sreport, and keeps only a few numbers of each run.

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
)

// payer is an account, or one user of it.
type payer struct {
	account string // It is empty for the root account, which therefore sorts first.
	user    string // It is empty for a whole account.
}

// subtotal is what a payer was allocated during the period.
type subtotal struct {
	payer
	usage.Total
}

// periodUsage is what the runs of a period were allocated. It is kept by run, because history repeats a row that it
// has corrected.
type periodUsage struct {
	period usage.Period
	nodes  map[string]usage.Node // It is empty if outages are not known, or not needed.
	now    time.Time

	byRun map[job.Run]*subtotal
	// duringOutages has the runs that had a node while it was out of service.
	duringOutages map[job.Run]*job.Job
}

func (o *sreportOptions) loadUsage(inv *command.Invocation, cluster *api.ClusterView) (*periodUsage, error) {
	u := &periodUsage{period: o.period, byRun: map[job.Run]*subtotal{}, duringOutages: map[job.Run]*job.Job{}}
	if o.report == clusterUtilization {
		var err error
		u.nodes, err = loadOutages(inv, cluster)
		if err != nil {
			return nil, err
		}
	}
	filter := api.HistoryFilter{JobFilter: o.filter, Since: o.period.Start, Until: o.period.End, Duplicates: true}
	filter.Brief = true
	err := api.EachHistoryPage(inv.Ctx, inv.Client, filter, u.addPage)
	return u, query.ContactError(err)
}

// loadOutages gives each node with the times when it was out of service. A cluster of format 1 does not record those,
// and then this warns and returns no nodes.
func loadOutages(inv *command.Invocation, cluster *api.ClusterView) (map[string]usage.Node, error) {
	nodes := map[string]usage.Node{}
	outages, err := api.Outages.Do(inv.Ctx, inv.Client, api.None{})
	leaderLacksCall := api.Is(err, api.Invalid)
	if leaderLacksCall || cluster.Format == 1 {
		inv.Warnf("time spent down counts as Idle, since it is recorded only once every node has the newer skerry")
		return nodes, nil
	}
	if err != nil {
		return nil, query.ContactError(err)
	}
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
	return nodes, nil
}

func (u *periodUsage) addPage(page api.JobList) {
	u.now = page.Now
	for _, j := range page.Jobs {
		delete(u.byRun, j.Run())
		delete(u.duringOutages, j.Run())
		total := usage.Clip(j, u.period, u.now)
		if total.Runs == 0 {
			continue
		}
		u.byRun[j.Run()] = &subtotal{payer: payerOf(j), Total: total}
		if u.ranDuringOutage(j) {
			u.duringOutages[j.Run()] = j
		}
	}
}

func payerOf(j *job.Job) payer {
	account := usage.ByAccount(j)
	if account == job.RootAccount {
		account = ""
	}
	return payer{account: account, user: usage.ByUser(j)}
}

func (u *periodUsage) ranDuringOutage(j *job.Job) bool {
	overlapsRun := func(outage usage.Period) bool {
		return outage.Overlap(j.Started, format.FirstTime(j.Ended, u.now)) > 0
	}
	return slices.ContainsFunc(j.Allocation, func(alloc job.NodeAlloc) bool {
		return slices.ContainsFunc(u.nodes[alloc.Node].Outages, overlapsRun)
	})
}

// subtotals lists the whole cluster, the users of the root account, and then each other account followed by its users.
func (u *periodUsage) subtotals() []subtotal {
	var wholeCluster payer
	totals := map[payer]usage.Total{wholeCluster: {}}
	add := func(to payer, run *subtotal) { totals[to] = totals[to].Plus(run.Total) }
	// Adding in a fixed order keeps the last digits of the sums the same from one report to the next.
	for _, run := range inOrderOfRuns(u.byRun) {
		add(wholeCluster, run)
		add(run.payer, run)
		if run.account != "" {
			add(payer{account: run.account}, run)
		}
	}
	byName := func(a, b payer) int { return cmp.Or(cmp.Compare(a.account, b.account), cmp.Compare(a.user, b.user)) }
	var subtotals []subtotal
	for _, p := range slices.SortedFunc(maps.Keys(totals), byName) {
		subtotals = append(subtotals, subtotal{payer: p, Total: totals[p]})
	}
	return subtotals
}

// downTime is what no job had of the nodes while they were out of service.
func (u *periodUsage) downTime() usage.Total {
	return usage.Down(u.nodes, inOrderOfRuns(u.duringOutages), u.period, u.now)
}
