package accounting

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
)

// rootAccount is the top of Slurm's tree of accounts. Here it also holds the jobs that name no account.
const rootAccount = "root"

// usageRow is a line of sreport, in hours of one resource.
type usageRow struct {
	account  string
	user     string // It is empty on the line of a whole account.
	resource string

	usedHours  float64
	downHours  float64
	totalHours float64 // It is what the cluster's present nodes offer over the whole period.
}

// subtotal is what an account, or one user of it, was allocated during the period.
type subtotal struct {
	account string
	user    string
	usage.Total
}

// rows makes a row for each subtotal and each resource.
func (o *sreportOptions) rows(inv *command.Invocation, cluster *api.ClusterView, runs api.JobList) ([]usageRow, error) {
	subtotals := []subtotal{{account: rootAccount, Total: o.sum(runs.Jobs, runs.Now)}}
	var down usage.Total
	if o.byUser {
		subtotals = append(subtotals, o.accountSubtotals(runs)...)
	} else {
		var err error
		down, err = o.downTime(inv, cluster, runs)
		if err != nil {
			return nil, err
		}
	}
	resources, err := o.reportedResources(cluster.Nodes)
	if err != nil {
		return nil, err
	}
	periodHours := o.period.End.Sub(o.period.Start).Hours()
	var rows []usageRow
	for _, sub := range subtotals {
		for _, resource := range resources {
			row := usageRow{
				account:    sub.account,
				user:       sub.user,
				resource:   resource.name,
				usedHours:  resource.hoursIn(sub.Total),
				totalHours: resource.capacity * periodHours,
			}
			row.downHours = min(resource.hoursIn(down), max(0, row.totalHours-row.usedHours))
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (o *sreportOptions) resourceNames() []string {
	switch {
	case len(o.resources) == 0:
		return []string{"cpu"}
	case strings.EqualFold(o.resources[0], "ALL"):
		return []string{"cpu", "mem", "node", "gres/gpu"}
	}
	return o.resources
}

// reportedResource is one of the resources that --tres can name.
type reportedResource struct {
	name     string
	capacity float64 // The cluster has this many units of it.
	hoursIn  func(usage.Total) float64
}

// reportedResources looks up the resources of --tres. Its error names the last one that is unknown.
func (o *sreportOptions) reportedResources(nodes []api.Node) (resources []reportedResource, err error) {
	const mibPerGiB = 1024
	_, capacity := query.Capacity(nodes, func(n *api.Node) bool { return n.CPUs > 0 })
	for _, name := range o.resourceNames() {
		resource := reportedResource{name: name}
		switch strings.ToLower(name) {
		case "cpu", "billing":
			resource.capacity = float64(capacity.CPUs)
			resource.hoursIn = func(t usage.Total) float64 { return t.CPUHours }
		case "gres/gpu":
			resource.capacity = float64(capacity.GPUs)
			resource.hoursIn = func(t usage.Total) float64 { return t.GPUHours }
		case "mem":
			resource.capacity = float64(capacity.Memory.MiB())
			resource.hoursIn = func(t usage.Total) float64 { return t.GiBHours * mibPerGiB }
		case "node":
			resource.capacity = float64(capacity.Nodes)
			resource.hoursIn = func(t usage.Total) float64 { return t.NodeHours }
		default:
			err = fmt.Errorf("--tres: %.40q is not one of cpu, gres/gpu, mem and node", name)
		}
		resources = append(resources, resource)
	}
	return resources, err
}

// sum adds up the parts of some runs that lie within the period.
func (o *sreportOptions) sum(runs []*job.Job, now time.Time) usage.Total {
	var sum usage.Total
	for _, run := range runs {
		sum = sum.Plus(usage.Clip(run, o.period, now))
	}
	return sum
}

// accountSubtotals lists the users of the root account, and then each other account followed by its users.
func (o *sreportOptions) accountSubtotals(runs api.JobList) []subtotal {
	runsByAccount := map[string][]*job.Job{}
	for _, run := range runs.Jobs {
		account := usage.ByAccount(run)
		if account == rootAccount {
			account = "" // That sorts first.
		}
		runsByAccount[account] = append(runsByAccount[account], run)
	}
	var subtotals []subtotal
	for _, account := range slices.Sorted(maps.Keys(runsByAccount)) {
		accountRuns := runsByAccount[account]
		if sum := o.sum(accountRuns, runs.Now); account != "" && sum.Runs > 0 {
			subtotals = append(subtotals, subtotal{account: account, Total: sum})
		}
		for _, ofUser := range usage.Sum(accountRuns, o.period, runs.Now, usage.ByUser) {
			subtotals = append(subtotals, subtotal{
				account: cmp.Or(account, rootAccount),
				user:    ofUser.Name,
				Total:   ofUser.Total,
			})
		}
	}
	return subtotals
}

// downTime is what no job had of the nodes while they were out of service. A cluster of format 1 does not record
// that, and then this warns and returns nothing.
func (o *sreportOptions) downTime(
	inv *command.Invocation, cluster *api.ClusterView, runs api.JobList,
) (usage.Total, error) {
	outages, err := api.Outages.Do(inv.Ctx, inv.Client, api.None{})
	leaderLacksCall := api.Is(err, api.Invalid)
	if leaderLacksCall || cluster.Format == 1 {
		inv.Warnf("time spent down counts as Idle, since it is recorded only once every node has the newer skerry")
		return usage.Total{}, nil
	}
	if err != nil {
		return usage.Total{}, query.ContactError(err)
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
	return usage.Down(nodes, runs.Jobs, o.period, runs.Now), nil
}
