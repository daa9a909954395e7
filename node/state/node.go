package state

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"skerry/job"
	"skerry/node/config"
	"skerry/node/schema"
	"skerry/sched"
	"skerry/topology"
)

// Node is a machine that has joined.
type Node struct {
	// Joined is its latest hello, which was applied at JoinedAt and in that Epoch.
	Joined   `json:"joined"`
	JoinedAt time.Time `json:"joined_at"`
	Epoch    uint64    `json:"epoch,omitzero"`
	// HadGPUs is the most GPUs that it has detected since an admin last resumed it.
	HadGPUs int `json:"had_gpus,omitzero"`
	// OffGPUs has the current indexes of the drained GPUs, and GPUDrains says who took each out, and why.
	// From format 2 on, both follow from DrainedGPUs.
	OffGPUs     []int                 `json:"off_gpus,omitzero"`
	GPUDrains   map[int]schema.Notice `json:"gpu_drains,omitzero"`
	DrainedGPUs []GPUDrain            `json:"drained_gpus,omitzero" format:"2"`
	// Faults counts the runs in a row that have failed for the node's own reasons.
	Faults int `json:"faults,omitzero"`
	// ClockOffset is how far its clock is ahead of the leader's, if that is more than seconds.
	ClockOffset time.Duration `json:"clock_offset,omitzero"`
	// Lost is set from a silence of NodeTimeout until it joins again. Down and Drain last until an admin resumes it.
	Lost   *schema.Notice `json:"lost,omitzero"`
	Down   *schema.Notice `json:"down,omitzero"`
	Drain  *schema.Notice `json:"drain,omitzero"`
	Reboot *schema.Reboot `json:"reboot,omitzero" format:"2"`
	// AuditedAsSick says that its last audit record of health is of a failure.
	AuditedAsSick bool `json:"audited_as_sick,omitzero" format:"2"`
	// PathFault is a recent path that jobs could not use here. It keeps only those jobs off the node.
	PathFault *schema.PathFault `json:"path_fault,omitzero" format:"2"`
	// Outages is when it was out of service, and OutSince the start of one that goes on.
	Outages  []schema.Outage `json:"outages,omitzero" format:"2"`
	OutSince time.Time       `json:"out_since,omitzero" format:"2"`

	// The rest follows from the machine and the settings.
	Settings     config.Node       `json:"-"`
	Hardware     topology.Hardware `json:"-"`
	Island       string            `json:"-"`
	Switch       int               `json:"-"`
	BadOverrides string            `json:"-"` // This says why the settings do not suit the machine.
}

// Unavailable says why the record keeps work off the node, or nothing.
func (n *Node) Unavailable() string {
	switch {
	case n.Down != nil:
		return "down: " + n.Down.Reason
	case n.Reboot.IsIssued():
		return "rebooting"
	case n.Lost != nil:
		return "down: " + n.Lost.Reason
	case n.Drain != nil:
		return "drained: " + n.Drain.Reason
	case n.Reboot != nil && n.Reboot.ASAP:
		return "drained for a reboot"
	}
	return n.Sickness()
}

// Sickness is what is wrong with the machine as it last described itself, or nothing.
func (n *Node) Sickness() string {
	if have := n.Machine.CountGPUs(); have < n.HadGPUs && n.Settings.Overrides.GPUs == nil {
		return fmt.Sprintf("it has %d of its %d GPUs; if that is right, run `scontrol update NodeName=%s State=RESUME`",
			have, n.HadGPUs, n.Name)
	}
	return n.BadOverrides
}

// Features lists those that the settings give the node, and the one that it has by itself if it runs containers.
func (n *Node) Features() []string {
	if !n.RunsContainers || slices.Contains(n.Settings.Features, job.ContainerFeature) {
		return n.Settings.Features
	}
	return append(slices.Clip(n.Settings.Features), job.ContainerFeature)
}

// ForScheduler describes the node to package sched.
func (n *Node) ForScheduler() sched.Node {
	return sched.Node{
		Name:           n.Name,
		Island:         n.Island,
		Switch:         n.Switch,
		Hardware:       n.Hardware,
		Features:       n.Features(),
		RunsContainers: n.RunsContainers,
		Workstation:    n.Settings.Workstation,
		Unavailable:    n.Unavailable(),
		OffGPUs:        n.OffGPUs,
	}
}

// NodeNames lists the nodes' names in order.
func (s *State) NodeNames() []string { return slices.Sorted(maps.Keys(s.nodes)) }

// putNode stores a new or changed node.
func (s *State) putNode(n Node) {
	if !s.inFormat1() {
		s.noteOutages(&n)
	}
	s.storeNode(n)
	s.clusterChanged()
}

// storeNode works out what follows from the settings, and puts the node in the table.
func (s *State) storeNode(n Node) {
	n.Settings = s.Settings.Node(n.Name)
	n.BadOverrides = ""
	n.Island, n.Switch = s.Settings.Locate(n.Name)
	if s.Format < 2 {
		n.Settings = s.Settings.NodeInFormat1(n.Name)
		n.Island, n.Switch = s.Settings.LocateInFormat1(n.Name)
	}
	var err error
	n.Hardware, err = topology.Offer(n.Machine, n.Settings.Overrides)
	if err != nil {
		n.BadOverrides = err.Error()
		// With no sizes given, it cannot fail.
		n.Hardware, _ = topology.Offer(n.Machine, topology.Overrides{SMT: n.Settings.Overrides.SMT})
	}
	if s.Format >= 2 {
		n.locateGPUDrains()
	}
	s.nodes[n.Name] = &n
}
