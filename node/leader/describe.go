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

func (c *Core) describeCluster(now time.Time, call *activeCall, _ *api.None) {
	view := api.ClusterView{
		Now:          now,
		Leader:       c.self.Name,
		Format:       c.state.Format,
		Settings:     *c.state.Settings,
		Reservations: c.state.Reservations,
	}
	digest := view.Settings.Digest()
	for _, n := range c.state.Nodes() {
		view.Nodes = append(view.Nodes, c.describeNode(now, n, digest))
	}
	if !call.by.Admin {
		view = report.ViewForUsers(view)
	}
	call.reply(view)
}

// describeNode joins what the state and the node's session know. The digest is that of the settings in force.
func (c *Core) describeNode(now time.Time, n *state.Node, digest string) api.Node {
	node := api.Node{
		Name:        n.Name,
		Address:     n.Address,
		Island:      n.Island,
		Partitions:  c.partitionsOf(n.Name),
		Features:    n.Settings.Features,
		CPUs:        len(n.Hardware.CPUs),
		Memory:      n.Hardware.Memory,
		GPUs:        n.Hardware.GPUs,
		OffGPUs:     n.OffGPUs,
		GPUDrains:   n.GPUDrains,
		Pretend:     n.Hardware.Pretend,
		Booted:      n.Booted,
		Joined:      n.JoinedAt,
		Down:        cmp.Or(n.Down, n.Lost),
		Drain:       n.Drain,
		Reservation: c.reservationOn(now, n.Name),
		Version:     n.Version,
		Format:      n.Format,
		PathFault:   n.PathFault,
		ClockOffset: n.ClockOffset,
	}
	node.Sockets, node.Cores = countSocketsAndCores(n.Hardware.CPUs)
	addHealth(&node, n, c.sessionOf(now, n.Name), digest)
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
		for i := range alloc.GPUs {
			if index := alloc.LocateGPU(i, n.Hardware.GPUs); index >= 0 {
				node.UsedGPUs = append(node.UsedGPUs, index)
			}
		}
		if j.State == job.Completing {
			node.Completing = true
		}
	}
	slices.Sort(node.UsedGPUs)
	node.UsedGPUs = slices.Compact(node.UsedGPUs) // Several jobs may share a card.
}

func (c *Core) partitionsOf(node string) []string {
	isNode := func(name string) bool { return strings.EqualFold(name, node) }
	var names []string
	for _, partition := range c.state.Settings.Policy.Partitions {
		if partition.Nodes == nil || slices.ContainsFunc(partition.Nodes, isNode) {
			names = append(names, partition.Name)
		}
	}
	return names
}

// reservationOn names the newest reservation that has the node now, or nothing.
func (c *Core) reservationOn(now time.Time, node string) string {
	for _, r := range slices.Backward(c.state.Reservations) {
		if !now.Before(r.Start) && now.Before(r.End) && slices.Contains(r.Nodes, node) {
			return r.Name
		}
	}
	return ""
}

// outages replies with the times at which each node was out of service, for sreport.
func (c *Core) outages(now time.Time, call *activeCall, _ *api.None) {
	byNode := map[string][]api.Outage{}
	for _, n := range c.state.Nodes() {
		byNode[n.Name] = n.OutagesUntil(now)
	}
	call.reply(byNode)
}
