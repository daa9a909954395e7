package web

import (
	"cmp"
	"slices"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/topology"
)

// clusterPage is what assets/cluster.html shows. While there is no leader, only Status and Self are set.
type clusterPage struct {
	report.Status
	Self string // This is the name of the node that serves the page.

	// These are totals over the cluster.
	CPUs    report.Gauge
	Memory  report.Gauge
	GPUs    report.Gauge
	Running int
	Waiting int

	Islands   []island
	FreeGPUs  []freeGPUs
	BusyCards []busyCard

	Jobs     []report.Job // The running jobs come first.
	Unlisted int          // This many more jobs did not fit.
	Timeline timeline
}

// island is a group of nodes on the page. The nodes that are in no island form one with an empty name.
type island struct {
	Name  string
	Nodes []report.Node
}

// freeGPUs is the GPUs of one model that a job could get now, and the nodes that have them.
type freeGPUs struct {
	Model string
	Count int64
	Nodes []string
}

type busyCard struct {
	Node string
	report.Card
}

// newClusterPage takes the jobs from the digest, and not from the overview.
func newClusterPage(overview api.Overview, digest *queueDigest) clusterPage {
	page := clusterPage{Status: digest.sum.Status(overview), Self: overview.Members.Self}
	if overview.View == nil {
		return page
	}
	for _, n := range page.Nodes {
		page.CPUs = page.CPUs.Plus(n.CPUs)
		page.Memory = page.Memory.Plus(n.Memory)
		page.GPUs = page.GPUs.Plus(n.GPUs)
		page.addToIsland(n)
		page.addFreeGPUs(n)
		page.addBusyCards(n)
	}
	slices.SortFunc(page.Islands, func(a, b island) int { return cmp.Compare(a.Name, b.Name) })
	for _, queue := range page.Queue {
		page.Running += queue.Running
		page.Waiting += queue.Waiting
	}
	now := overview.View.Now
	for _, j := range digest.listed {
		page.Jobs = append(page.Jobs, report.NewJob(j, now, nil))
	}
	page.Unlisted = digest.jobs - len(page.Jobs)
	page.Timeline = newTimeline(page.Jobs, now)
	return page
}

func (p *clusterPage) addToIsland(n report.Node) {
	i := slices.IndexFunc(p.Islands, func(other island) bool { return other.Name == n.Island })
	if i < 0 {
		i = len(p.Islands)
		p.Islands = append(p.Islands, island{Name: n.Island})
	}
	p.Islands[i].Nodes = append(p.Islands[i].Nodes, n)
}

func (p *clusterPage) addFreeGPUs(n report.Node) {
	if takesJobs := n.State == "idle" || n.State == "mixed"; !takesJobs {
		return
	}
	for _, card := range n.Cards {
		if card.State != "free" {
			continue
		}
		i := slices.IndexFunc(p.FreeGPUs, func(other freeGPUs) bool { return other.Model == card.Model })
		if i < 0 {
			i = len(p.FreeGPUs)
			p.FreeGPUs = append(p.FreeGPUs, freeGPUs{Model: card.Model})
		}
		free := &p.FreeGPUs[i]
		free.Count++
		free.Nodes = slices.Compact(append(free.Nodes, n.Name))
	}
}

// addBusyCards lists the cards that jobs hold or share, as far as there are rows.
func (p *clusterPage) addBusyCards(n report.Node) {
	for _, card := range n.Cards {
		if len(card.Jobs) > 0 && len(p.BusyCards) < maxRows {
			p.BusyCards = append(p.BusyCards, busyCard{Node: n.Name, Card: card})
		}
	}
}

// queueDigest is what the page keeps of a queue, which it reads page by page.
type queueDigest struct {
	sum    report.QueueSum
	jobs   int
	listed []*job.Job
}

// add takes the next page. A job that has no row among some jobs has none among more, so it can be forgotten.
func (d *queueDigest) add(page []*job.Job) {
	d.sum.Add(page)
	d.jobs += len(page)
	d.listed = listedJobs(append(d.listed, page...))
}

// listedJobs chooses the rows of the queue's table: running jobs by their ids, and then waiting jobs by priority.
func listedJobs(all []*job.Job) []*job.Job {
	var running, waiting []*job.Job
	for _, j := range all {
		if j.State == job.Pending {
			waiting = append(waiting, j)
		} else {
			running = append(running, j)
		}
	}
	slices.SortStableFunc(running, func(a, b *job.Job) int { return topology.CompareNames(a.Label(), b.Label()) })
	slices.SortStableFunc(waiting, func(a, b *job.Job) int { return cmp.Compare(b.Wait.Priority, a.Wait.Priority) })

	owner := func(j *job.Job) uint32 { return j.User.UID }
	running = keepRoundRobin(running, maxRows, owner)
	waiting = keepRoundRobin(waiting, maxRows, owner)
	return slices.Concat(running, waiting)
}
