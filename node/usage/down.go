package usage

import (
	"time"

	"skerry/job"
	"skerry/topology"
)

// Node is what a node offers, and when it could take no work. The outages must not overlap.
type Node struct {
	Offers  job.Amount
	Outages []Period
}

// Down is what the nodes offered during their outages within a period, less what jobs held there meanwhile,
// as on a node that is draining.
func Down(nodes map[string]Node, runs []*job.Job, p Period, now time.Time) Total {
	held := map[string]Total{}
	for _, j := range runs {
		if j.Started.IsZero() || j.State == job.Pending {
			continue
		}
		end := j.Ended
		if end.IsZero() {
			end = now
		}
		for _, share := range j.Allocation {
			amount := job.Amount{CPUs: len(share.CPUs), GPUs: len(share.GPUs), Memory: share.Memory}
			hours := nodes[share.Node].hoursOut(p, Period{j.Started, end})
			held[share.Node] = held[share.Node].Plus(onOneNode(amount, hours))
		}
	}
	var down Total
	for name, n := range nodes {
		out := onOneNode(n.Offers, n.hoursOut(p, p))
		busy := held[name]
		down.NodeHours += max(0, out.NodeHours-busy.NodeHours)
		down.CPUHours += max(0, out.CPUHours-busy.CPUHours)
		down.GPUHours += max(0, out.GPUHours-busy.GPUHours)
		down.GiBHours += max(0, out.GiBHours-busy.GiBHours)
	}
	return down
}

// hoursOut is how long the node was out within both periods.
func (n Node) hoursOut(a, b Period) (hours float64) {
	if b.Start.After(a.Start) {
		a.Start = b.Start
	}
	if b.End.Before(a.End) {
		a.End = b.End
	}
	for _, outage := range n.Outages {
		hours += a.Overlap(outage.Start, outage.End).Hours()
	}
	return hours
}

func onOneNode(a job.Amount, hours float64) Total {
	return Total{
		NodeHours: hours, CPUHours: hours * float64(a.CPUs), GPUHours: hours * float64(a.GPUs),
		GiBHours: hours * float64(a.Memory) / float64(topology.GiB),
	}
}
