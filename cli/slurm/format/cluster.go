package format

import (
	"cmp"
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
// It is zero if such a job gets none.
func DefaultMemoryPerCPU(cluster *api.ClusterView, partition string) job.Bytes {
	policy := &cluster.Settings.Policy
	at := slices.IndexFunc(policy.Partitions, func(p sched.Partition) bool { return p.Name == partition })
	if at < 0 {
		return 0
	}
	if given := policy.DefaultMemoryIn(&policy.Partitions[at]); given != 0 {
		return max(0, given)
	}
	least := policy.Partitions[at].MaxMemory
	for i := range cluster.Nodes {
		n := &cluster.Nodes[i]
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

// PriorityTier is a partition's priority. If it has none, a preemptible partition is below the others, which is how
// Slurm would be set up to do the same.
func PriorityTier(p *sched.Partition) string {
	if p.Priority != 0 {
		return Int(p.Priority)
	}
	return Bit(!p.Preemptible)
}

// PartitionState is Slurm's word for whether a partition takes new jobs.
func PartitionState(p *sched.Partition) string {
	if p.Closed {
		return "DRAIN"
	}
	return "UP"
}

// NoReservations is printed in place of an empty list of reservations.
const NoReservations = "No reservations in the system"

// ReservationState says whether a reservation has begun and has not ended.
func ReservationState(r *job.Reservation, now time.Time) string {
	if now.Before(r.Start) || !now.Before(r.End) {
		return "INACTIVE"
	}
	return "ACTIVE"
}

// ReservationFlags lists Slurm's flags of a reservation.
func ReservationFlags(r *job.Reservation) []string {
	var flags []string
	if r.Maintenance {
		flags = append(flags, "MAINT")
	}
	if r.Repeat != nil {
		flags = append(flags, string(r.Repeat.Every))
	}
	return append(flags, "SPEC_NODES")
}
