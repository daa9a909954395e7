package format

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/sched"
	"skerry/topology"
)

// This file has what sinfo and scontrol both say of nodes, partitions and reservations.

// Gres lists the GPUs that a node has in service, by model: "gpu:a100:2".
func Gres(n *api.Node) string {
	var parts []string
	for _, model := range gpuModels(n) {
		inService := gpusOfModel(n, model, func(index int) bool { return !slices.Contains(n.OffGPUs, index) })
		if model == "" {
			parts = append(parts, "gpu:"+Int(len(inService)))
		} else {
			parts = append(parts, "gpu:"+model+":"+Int(len(inService)))
		}
	}
	return OrNull(strings.Join(parts, ","))
}

// GresUsed lists the GPUs that jobs have on a node, by model and with their indexes: "gpu:a100:2(IDX:0-1)".
func GresUsed(n *api.Node) string {
	var parts []string
	for _, model := range gpuModels(n) {
		used := gpusOfModel(n, model, func(index int) bool { return slices.Contains(n.UsedGPUs, index) })
		indexes := cmp.Or(job.Spans(used), "N/A")
		parts = append(parts, fmt.Sprintf("gpu:%s:%d(IDX:%s)", OrNull(model), len(used), indexes))
	}
	return OrNull(strings.Join(parts, ","))
}

// gpuModels lists each model on a node once, in the order of the GPUs.
func gpuModels(n *api.Node) []string {
	var models []string
	for _, gpu := range n.GPUs {
		if !slices.Contains(models, gpu.Model) {
			models = append(models, gpu.Model)
		}
	}
	return models
}

// gpusOfModel lists the indexes of the node's GPUs that are of one model and pass a test.
func gpusOfModel(n *api.Node, model string, passes func(index int) bool) []int {
	var indexes []int
	for index, gpu := range n.GPUs {
		if gpu.Model == model && passes(index) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// CoresPerSocket takes a node's sockets to be alike.
func CoresPerSocket(n *api.Node) int { return n.Cores / max(1, n.Sockets) }

// ThreadsPerCore takes a node's cores to be alike.
func ThreadsPerCore(n *api.Node) int { return max(1, n.CPUs/max(1, n.Cores)) }

// Features lists a node's features.
func Features(n *api.Node) string { return OrNull(strings.Join(n.Features, ",")) }

// NodeAddress splits a node's address. If that is not known, the node's name and the default port stand in.
func NodeAddress(n *api.Node) (host, port string) {
	host, port, err := net.SplitHostPort(n.Address)
	if err != nil {
		return cmp.Or(n.Address, n.Name), Int(config.DefaultPort)
	}
	return host, port
}

// NoticeAuthor names who took a node out of service. That is skerry itself if no user did.
func NoticeAuthor(notice *api.Notice) string { return cmp.Or(notice.By, "skerry") }

// DefaultMemoryPerCPU is the least that a job which names no memory gets for a CPU in a partition.
func DefaultMemoryPerCPU(nodes []api.Node, partition string) job.Bytes {
	var least job.Bytes
	for i := range nodes {
		n := &nodes[i]
		if n.CPUs <= 0 || !slices.Contains(n.Partitions, partition) {
			continue
		}
		perCPU := n.Memory / job.Bytes(n.CPUs)
		perCPU -= perCPU % topology.MiB
		if least == 0 || perCPU < least {
			least = perCPU
		}
	}
	return least
}

// PreemptMode is Slurm's word for what may happen to a partition's jobs when others need their resources.
func PreemptMode(p *sched.Partition) string {
	if p.Preemptible {
		return "REQUEUE"
	}
	return "OFF"
}

// PriorityTier puts a preemptible partition below the others, which is how Slurm would be set up to do the same.
func PriorityTier(p *sched.Partition) string { return Bit(!p.Preemptible) }

// NoReservations is printed in place of an empty list of reservations.
const NoReservations = "No reservations in the system"

// ReservationState says whether a reservation has begun and has not ended.
func ReservationState(r *job.Reservation, now time.Time) string {
	if now.Before(r.Start) || !now.Before(r.End) {
		return "INACTIVE"
	}
	return "ACTIVE"
}
