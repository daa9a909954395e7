package report

import (
	"slices"

	"skerry/job"
	"skerry/node/api"
)

// Node is one machine, as `skerry status` and the web page show it.
type Node struct {
	Name string `json:"name"`
	// State is idle, mixed, allocated, reserved, silent, sick, drained, rebooting, down or off.
	State string `json:"state"`
	// Reason says why the node takes no work.
	Reason     string   `json:"reason,omitzero"`
	Island     string   `json:"island"`
	Partitions []string `json:"partitions"`
	Features   []string `json:"features"`
	Version    string   `json:"version"`
	CPUs       Gauge    `json:"cpus"`
	// Memory is in bytes.
	Memory Gauge `json:"memory"`
	// GPUs leaves out those that are out of service, unless a job still has them.
	GPUs      Gauge    `json:"gpus"`
	GPUModels []string `json:"gpu_models"`
	Cards     []Card   `json:"cards,omitzero"`
	Jobs      []job.ID `json:"jobs"`
	// Unenforced lists the limits that the node cannot enforce.
	Unenforced []string `json:"unenforced"`
}

// These are the values of Node.State.
const (
	nodeIdle      = "idle"      // No CPU is allocated.
	nodeMixed     = "mixed"     // Some CPUs are allocated.
	nodeAllocated = "allocated" // Every CPU is allocated.
	nodeReserved  = "reserved"  // It is idle within a reservation.
	nodeSilent    = "silent"    // It does not answer, but its jobs have not yet been given up.
	nodeSick      = "sick"      // It fails a check of its own, and returns once it passes.
	nodeDrained   = "drained"   // It gets no new work until an admin resumes it.
	nodeDown      = "down"      // It was silent for too long, or an admin said so. Its jobs have ended.
	nodeOff       = "off"       // It is a workstation that does not answer.
	nodeRebooting = "rebooting" // It has been told to reboot, and is not back yet.
)

// IsAway reports whether the node is off or rebooting, so that its problems are not listed although they may last.
func (n *Node) IsAway() bool { return n.State == nodeOff || n.State == nodeRebooting }

// Gauge says how much of a resource is allocated.
type Gauge struct {
	Used  int64 `json:"used"`
	Total int64 `json:"total"`
}

// Plus adds up two gauges.
func (g Gauge) Plus(other Gauge) Gauge {
	return Gauge{Used: g.Used + other.Used, Total: g.Total + other.Total}
}

// Nodes describes each node of a view.
func Nodes(view *api.ClusterView) []Node {
	nodes := make([]Node, len(view.Nodes))
	for i := range view.Nodes {
		nodes[i] = newNode(&view.Nodes[i])
	}
	return nodes
}

func newNode(n *api.Node) Node {
	state, reason := nodeState(n)
	unenforced := []string{}
	for _, limit := range n.Unenforced {
		unenforced = append(unenforced, limit.What)
	}
	return Node{
		Name:       n.Name,
		State:      state,
		Reason:     reason,
		Island:     n.Island,
		Partitions: nonNilCopy(n.Partitions),
		Features:   nonNilCopy(n.Features),
		Version:    n.Version,
		CPUs:       Gauge{Used: int64(n.UsedCPUs), Total: int64(n.CPUs)},
		Memory:     Gauge{Used: int64(n.UsedMemory), Total: int64(n.Memory)},
		GPUs:       gpuGauge(n),
		GPUModels:  gpuModels(n),
		Cards:      cardsOf(n),
		Jobs:       nonNilCopy(n.Jobs),
		Unenforced: unenforced,
	}
}

// nodeState picks the gravest state that applies to a node.
func nodeState(n *api.Node) (state, reason string) {
	switch {
	case n.IsOff() && (n.Down == nil || n.Down.By == ""):
		return nodeOff, ""
	case n.Reboot.IsUnderWay():
		return nodeRebooting, n.Reboot.Reason
	case n.Down != nil:
		return nodeDown, n.Down.Reason
	case n.Silent:
		return nodeSilent, "Not responding"
	case n.Drain != nil:
		return nodeDrained, n.Drain.Reason
	case n.Reboot.IsIssued() || n.Reboot != nil && n.Reboot.ASAP:
		return nodeDrained, n.Reboot.Reason
	case n.Sick != nil:
		return nodeSick, n.Sick.Reason
	case n.UsedCPUs > 0 && n.UsedCPUs >= n.CPUs:
		return nodeAllocated, ""
	case n.UsedCPUs > 0:
		return nodeMixed, ""
	case n.Reservation != "":
		return nodeReserved, ""
	}
	return nodeIdle, ""
}

// gpuGauge counts a GPU that is out of service for as long as a job has it, so that Used never exceeds Total.
func gpuGauge(n *api.Node) Gauge {
	var gauge Gauge
	for index := range n.GPUs {
		isUsed := slices.Contains(n.UsedGPUs, index)
		if isUsed {
			gauge.Used++
		}
		if isUsed || !slices.Contains(n.OffGPUs, index) {
			gauge.Total++
		}
	}
	return gauge
}

// gpuModels names each model of GPU on a node once.
func gpuModels(n *api.Node) []string {
	models := []string{}
	for _, gpu := range n.GPUs {
		if gpu.Model != "" && !slices.Contains(models, gpu.Model) {
			models = append(models, gpu.Model)
		}
	}
	return models
}
