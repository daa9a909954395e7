package leader

// This file describes the nodes, for sinfo, `skerry status` and the web page.

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
	"skerry/node/state"
	"skerry/topology"
)

// maxQuickItems is how many nodes and reservations a reply may describe and still not wait at the gate.
const maxQuickItems = 200

func (c *Core) describeCluster(now time.Time, call *activeCall, _ *api.None) {
	view := api.ClusterView{
		Now:          now,
		Leader:       c.self.Name,
		Format:       c.state.Format,
		Settings:     *c.state.Settings,
		Reservations: c.state.Reservations,
	}
	if len(view.Settings.Policy.Resources) > 0 {
		view.UsedResources = c.usedResources()
	}
	digest := view.Settings.Digest()
	partitions := c.partitionMembers()
	reservations := c.reservationsByNode(now)
	for _, n := range c.state.Nodes() {
		node := c.describeNode(now, n, digest)
		node.Partitions = partitions.of(n.Name)
		node.Reservation = reservations[n.Name]
		view.Nodes = append(view.Nodes, node)
	}
	if !call.by.Admin {
		view = report.ViewForUsers(view)
	}
	if len(view.Nodes)+len(view.Reservations) > maxQuickItems {
		call.replyThroughGate(view)
	} else {
		call.reply(view)
	}
}

// describeNode joins what the state and the node's session know. The digest is that of the settings in force.
func (c *Core) describeNode(now time.Time, n *state.Node, digest string) api.Node {
	node := api.Node{
		Name:        n.Name,
		Address:     n.Address,
		Island:      n.Island,
		Features:    n.Features(),
		Workstation: n.Settings.Workstation,
		CPUs:        len(n.Hardware.CPUs),
		Memory:      n.Hardware.Memory,
		GPUs:        n.Hardware.GPUs,
		OffGPUs:     n.OffGPUs,
		GPUDrains:   n.GPUDrains,
		Counted:     n.Hardware.Counted,
		Pretend:     n.Hardware.Pretend,
		Booted:      n.Booted,
		Joined:      n.JoinedAt,
		Down:        cmp.Or(n.Down, n.Lost),
		Drain:       n.Drain,
		Version:     n.Version,
		Format:      n.Format,
		PathFault:   n.PathFault,
		ClockOffset: n.ClockOffset,
	}
	node.Sockets, node.Cores = countSocketsAndCores(n.Hardware.CPUs)
	addHealth(&node, n, c.sessionOf(now, n.Name), digest)
	addGPUStates(&node, n, c.sessionOf(now, n.Name))
	node.HeldMemory = c.sessions[n.Name].heldMemory()
	node.HeldMemoryInWay = node.HeldMemory.Bytes > 0 && c.planner.heldMemoryInWay[n.Name]
	node.Reboot = n.Reboot
	node.RebootObstacle = c.reboots.obstacles[n.Name]
	c.addUse(&node, n)
	return node
}

func countSocketsAndCores(cpus []topology.CPU) (sockets, cores int) {
	seenSockets := map[int]bool{}
	seenCores := map[int]bool{}
	for _, cpu := range cpus {
		seenSockets[cpu.Socket] = true
		seenCores[cpu.Core] = true
	}
	return len(seenSockets), len(seenCores)
}

// addHealth fills in what the node has said of itself.
func addHealth(node *api.Node, n *state.Node, s *session, digest string) {
	heartbeat := &s.heartbeat
	node.Silent = !s.responding() || heartbeat.Unchecked
	node.Load = heartbeat.Load
	node.FreeMemory = heartbeat.FreeMemory
	node.Stuck = heartbeat.Stuck
	node.Problems = heartbeat.Problems
	node.FileDiffers = heartbeat.Digest != "" && heartbeat.Digest != digest
	if s.hello != nil {
		node.Unenforced = s.hello.Unenforced
	}
	if sickness := n.Sickness(); sickness != "" {
		node.Sick = &api.Notice{Reason: sickness, At: n.JoinedAt}
	} else if why := s.unavailable(); why != "" && !node.Silent {
		node.Sick = &api.Notice{Reason: why, At: cmp.Or(s.sickSince, n.JoinedAt)}
	}
}

// addUse fills in the node's jobs, and what they have booked.
func (c *Core) addUse(node *api.Node, n *state.Node) {
	for _, id := range c.state.Involving(n.Name) {
		j := c.state.Job(id)
		alloc := j.Allocation.On(n.Name)
		if alloc == nil || alloc.Released {
			continue
		}
		node.Jobs = append(node.Jobs, id)
		node.UsedCPUs += len(alloc.CPUs)
		node.UsedMemory += alloc.Memory
		addDeviceUse(node, id, alloc)
		if j.State == job.Completing {
			node.Completing = true
		}
	}
	slices.Sort(node.UsedGPUs)
	node.UsedGPUs = slices.Compact(node.UsedGPUs) // Several jobs may share a card.
}

// addGPUStates fills in what the node has read of its cards, and lists those that it withholds.
func addGPUStates(node *api.Node, n *state.Node, s *session) {
	for _, status := range s.gpuStatuses(n) {
		node.GPUStates = append(node.GPUStates, api.GPUState{Status: status})
	}
	for _, withheld := range n.Machine.Withheld {
		isListed := slices.ContainsFunc(node.GPUs, func(gpu topology.GPU) bool { return gpu.Path == withheld.GPU.Path })
		// Where the settings list the cards, the others are left out on purpose.
		if !isListed && (n.Settings.Overrides.GPUs == nil || withheld.Reason == topology.InMIGMode) {
			node.WithheldGPUs = append(node.WithheldGPUs, withheld)
		}
	}
}

// addDeviceUse adds the GPUs and counted devices of one alloc.
func addDeviceUse(node *api.Node, id job.ID, alloc *job.NodeAlloc) {
	for i := range alloc.GPUs {
		index := alloc.LocateGPU(i, node.GPUs)
		if index < 0 {
			continue
		}
		node.UsedGPUs = append(node.UsedGPUs, index)
		card := &node.GPUStates[index]
		card.Jobs = append(card.Jobs, id)
		if share := alloc.GPUShare(); share != nil {
			card.Shared += job.Bytes(share.Amount)
		}
	}
	for _, q := range alloc.Amount().Others {
		if !q.Resource.OfCluster() {
			node.UsedOthers = node.UsedOthers.Plus(q)
		}
	}
}

// usedResources adds up what the booked jobs hold of the cluster's own resources.
func (c *Core) usedResources() (used job.Quantities) {
	for _, j := range c.state.Booked() {
		used = used.Plus(j.Allocation.OfCluster()...)
	}
	return used
}

// partitionSets is the partitions in the sequence of the settings.
type partitionSets []partitionSet

// partitionSet has the names of a partition's nodes in lower case, or nil if it has every node.
type partitionSet struct {
	name  string
	nodes map[string]bool
}

func (c *Core) partitionMembers() partitionSets {
	var sets partitionSets
	for _, partition := range c.state.Settings.Policy.Partitions {
		set := partitionSet{name: partition.Name}
		if partition.Nodes != nil {
			set.nodes = map[string]bool{}
		}
		for _, node := range partition.Nodes {
			set.nodes[strings.ToLower(node)] = true
		}
		sets = append(sets, set)
	}
	return sets
}

// of names the partitions that have a node.
func (sets partitionSets) of(node string) []string {
	var names []string
	for _, set := range sets {
		if set.nodes == nil || set.nodes[strings.ToLower(node)] {
			names = append(names, set.name)
		}
	}
	return names
}

// reservationsByNode names, for each node that is reserved now, the newest reservation that has it.
func (c *Core) reservationsByNode(now time.Time) map[string]string {
	byNode := map[string]string{}
	for _, r := range c.state.Reservations {
		if now.Before(r.Start) || !now.Before(r.End) {
			continue
		}
		for _, node := range r.Nodes {
			byNode[node] = r.Name
		}
	}
	return byNode
}

// outages replies with the times at which each node was out of service, for sreport.
func (c *Core) outages(now time.Time, call *activeCall, _ *api.None) {
	byNode := map[string][]api.Outage{}
	for _, n := range c.state.Nodes() {
		byNode[n.Name] = n.OutagesUntil(now)
	}
	call.replyThroughGate(byNode)
}
