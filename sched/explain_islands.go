package sched

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"skerry/job"
)

// IslandOutlook is what one island has free for a job, and when the job could start there.
type IslandOutlook struct {
	Name string `json:"name"`
	// Nodes counts only those with the kinds of GPUs and counted devices that the job needs.
	Nodes     int `json:"nodes"`
	IdleNodes int `json:"idle_nodes"`
	// Free counts, in its Nodes and Tasks, only what this job could use. Its GPU memory is the most on one card.
	Free     job.Amount `json:"free"`
	Start    time.Time  `json:"start,omitzero"`
	Blockers []job.ID   `json:"blockers,omitzero"`
}

// sayIslands gives a sentence and an outlook for each island in which the job may run.
func (x *explainer) sayIslands(d *demand) {
	if d.alternativeCount > 0 && d.maxNodes > 1 {
		x.say("All of its nodes must have the same one of the features in the brackets of its --constraint.")
	}
	for nodes := range groups(d.eligible, func(node *int) int { return x.nodes[*node].island }) {
		inIsland := *d
		inIsland.eligible = nodes
		outlook := x.freeInIsland(d, x.nodesWithItsDevices(d, nodes))
		outlook.Name = x.islands[x.nodes[nodes[0]].island]
		prospect, canEverFit := x.findProspect(&inIsland, &outlook)
		switch {
		case !canEverFit:
			prospect = "; the job can never fit there"
		case d.maxNodes > 1:
			prospect = fmt.Sprintf("; %d could take part of it%s", outlook.Free.Nodes, prospect)
		}
		where := islandText(outlook.Name)
		if len(x.islands) == 1 {
			where = "where it may run"
		}
		if outlook.Nodes == 0 {
			x.say("%s: no node has the GPUs or devices that the job needs.", where)
		} else {
			x.say("%s: %d of %s idle, with %s free%s.",
				where, outlook.IdleNodes, job.Counted(outlook.Nodes, "node"), outlook.Free.Text(), prospect)
		}
		x.Islands = append(x.Islands, outlook)
	}
}

// freeInIsland sums what an island's nodes have free now, whoever it is planned or reserved for.
func (x *explainer) freeInIsland(d *demand, nodes []int) IslandOutlook {
	outlook := IslandOutlook{Nodes: len(nodes)}
	now := x.fromNow(soon)
	now.ignoreReservations = true
	for _, node := range nodes {
		n := &x.nodes[node]
		if n.Unavailable != "" {
			continue
		}
		if x.isIdle(node) {
			outlook.IdleNodes++
		}
		free := slices.Clone(x.free.of(node))
		d.dropUnavailableGPUs(n, free)
		n.dropHeldMemory(free)
		usable := d.usableAmount(n, free)
		if d.gpuShare > 0 { // A share comes from one card, so a sum would mislead.
			overlap := min(usable.Of(job.GPUMemory), outlook.Free.Of(job.GPUMemory))
			usable.Others = usable.Others.Plus(job.Quantity{Resource: job.GPUMemory, Amount: -overlap})
		}
		if units := x.candidateOn(d, node, now).units; units > 0 {
			usable.Nodes = 1
			usable.Tasks = units * d.tasksPerUnit
		}
		outlook.Free = outlook.Free.Plus(usable)
	}
	return outlook
}

// findProspect fills in an island's start and blockers, and returns them as the end of a sentence.
// The demand's eligible nodes are those of the island.
func (x *explainer) findProspect(d *demand, outlook *IslandOutlook) (prospect string, canEverFit bool) {
	if !x.fits(d, emptyCluster()) {
		return "", d.SpanIslands || x.fits(d, emptyClusterWindow())
	}
	nodes, start := x.awaitedNodes(d)
	for _, node := range nodes {
		outlook.Blockers = append(outlook.Blockers, x.blockersOn(d, node, start)...)
	}
	outlook.Blockers = sortedIDs(outlook.Blockers)
	prospect = x.noteBlockers(outlook.Blockers)
	if start == never {
		return prospect, true
	}
	outlook.Start = x.now.Add(start)
	if len(x.islands) > 1 {
		prospect += "; there is room at " + momentText(outlook.Start)
	}
	return prospect, true
}

// awaitedNodes is the nodes that the job waits for among its eligible ones, and when it can have them.
// That is never if it is not known.
func (x *explainer) awaitedNodes(d *demand) (nodes []int, start time.Duration) {
	planned := filter(d.eligible, func(node int) bool { return x.Planned.On(x.nodes[node].Name) != nil })
	if len(planned) > 0 {
		return planned, x.Wait.Start.Sub(x.now)
	}
	if g := x.earliestStart(d, 0, false); g != nil {
		for _, name := range g.allocation.Nodes() {
			nodes = append(nodes, x.byName[name])
		}
		return nodes, g.start
	}
	noneGone := func(*booking) bool { return false }
	if x.placeOnceRequiredNodesClear(d, noneGone, 0) != nil {
		return slices.Sorted(maps.Keys(d.required)), never
	}
	return d.eligible, never
}

// noteBlockers adds jobs to the explanation's blockers, and returns the end of a sentence that names them.
func (x *explainer) noteBlockers(ids []job.ID) string {
	if len(ids) == 0 {
		return ""
	}
	x.Blockers = sortedIDs(append(x.Blockers, ids...))
	return "; in the way: " + x.snapshot.jobsText(ids)
}

// blockersOn lists the jobs that have a part of what the job needs of a node, and that leave by some moment.
func (x *explainer) blockersOn(d *demand, node int, until time.Duration) []job.ID {
	if x.isAsGoodAsEmpty(d, node) {
		return nil
	}
	n := &x.nodes[node]
	waitsForDevices := x.waitsForDevicesOn(d, node)
	return x.holders(node, until, func(use vector) bool {
		return !waitsForDevices || slices.ContainsFunc(d.devicePools(n), func(pool int) bool { return use[pool] > 0 })
	})
}

// isAsGoodAsEmpty reports whether a node could hold as much of the job now as if it had no other.
func (x *explainer) isAsGoodAsEmpty(d *demand, node int) bool {
	empty := x.candidateOn(d, node, emptyCluster())
	now := x.candidateOn(d, node, &window{to: d.limit, free: x.free, ignoreReservations: true})
	return now.units == empty.units && now.gpus == empty.gpus
}

// waitsForDevicesOn reports whether the devices that the job needs are all that it lacks on a node, or are all taken.
// Jobs without such devices are then not in its way.
func (x *explainer) waitsForDevicesOn(d *demand, node int) bool {
	n := &x.nodes[node]
	free := x.free.of(node)
	available := slices.Clone(free)
	d.dropUnavailableGPUs(n, available)
	if d.wantsWholeGPUs() && d.usableGPUs(n, available) == 0 || !d.hasPerNodeResources(n, available) {
		return true
	}
	pools := d.devicePools(n)
	if len(pools) == 0 {
		return false
	}
	// The timeline is changed only for this one question, since a copy of it for each node would be slow.
	defer copy(free, slices.Clone(free))
	for _, pool := range pools {
		free[pool] = n.full[pool]
	}
	return x.isAsGoodAsEmpty(d, node)
}

// devicePools lists the places of a node's pools of the kinds of devices that the job asks for.
func (d *demand) devicePools(n *node) (places []int) {
	for place, pool := range n.pools {
		isItsGPU := pool.Resource == job.GPU && d.usesGPUs() && d.acceptsGPU(n, place-job.FirstGPUPool)
		if isItsGPU || d.perNode.Of(pool.Resource) > 0 {
			places = append(places, place)
		}
	}
	return places
}

// holders lists the jobs, running or planned, whose bookings on a node pass a test and will be gone by some moment.
func (t *timeline) holders(node int, until time.Duration, isInWay func(use vector) bool) (ids []job.ID) {
	for b := range t.runningOn(node) {
		if (b.end <= until || b.preemptible) && isInWay(b.use) {
			ids = append(ids, b.job.ID)
		}
	}
	for _, b := range t.bookings[node].planned {
		if b.end <= until && !b.preemptible && isInWay(b.use) {
			ids = append(ids, b.job.ID)
		}
	}
	return ids
}

// sayClusterPools tells what the cluster has free of its own resources, if the job must wait for those.
func (x *explainer) sayClusterPools(d *demand) {
	if x.clusterPoolsSuffice(d, x.fromNow(d.limit)) {
		return
	}
	var parts []string
	for _, q := range x.clusterQuantities(d, x.free.of(x.clusterNode)) {
		parts = append(parts, q.Resource.Text(q.Amount))
	}
	until := never
	if !x.Wait.Start.IsZero() {
		until = x.Wait.Start.Sub(x.now)
	}
	blockers := x.holders(x.clusterNode, until, func(use vector) bool {
		common := slices.Clone(use)
		common.lowerTo(d.clusterUse)
		return slices.Max(common) > 0
	})
	x.say("The cluster has %s free%s.", job.JoinWords(parts, "and"), x.noteBlockers(sortedIDs(blockers)))
}
