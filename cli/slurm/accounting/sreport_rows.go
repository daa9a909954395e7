package accounting

import (
	"cmp"
	"fmt"
	"strings"

	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/usage"
)

// usageRow is a line of sreport, in hours of one resource.
type usageRow struct {
	account  string
	user     string // It is empty on the line of a whole account.
	resource string

	usedHours  float64
	downHours  float64
	totalHours float64 // It is what the cluster's present nodes offer over the whole period.
}

// rows makes a row for each subtotal and each resource.
func (o *sreportOptions) rows(used *periodUsage, nodes []api.Node) ([]usageRow, error) {
	down := used.downTime()
	resources, err := o.reportedResources(nodes)
	if err != nil {
		return nil, err
	}
	periodHours := o.period.End.Sub(o.period.Start).Hours()
	var rows []usageRow
	for _, sub := range o.lines(used.subtotals(), resources[0]) {
		for _, resource := range resources {
			row := usageRow{
				account:    cmp.Or(sub.account, job.RootAccount),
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
