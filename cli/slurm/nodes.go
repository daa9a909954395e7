package slurm

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/topology"
)

// nodeState is a node's state in Slurm's terms.
type nodeState struct {
	base                                             string // DOWN, IDLE, MIXED or ALLOCATED.
	drain, completing, silent, reserved, maintenance bool
	notice                                           *api.Notice
}

func stateOf(n *api.Node, reservations []job.Reservation) nodeState {
	s := nodeState{
		base: "IDLE", drain: n.Drain != nil || n.Sick != nil, completing: n.Completing, silent: n.Silent,
		reserved: n.Reservation != "", notice: cmp.Or(n.Drain, n.Down, n.Sick),
	}
	s.maintenance = slices.ContainsFunc(reservations, func(r job.Reservation) bool { return r.Name == n.Reservation && r.Maintenance })
	switch {
	case n.Down != nil:
		s.base = "DOWN"
	case n.UsedCPUs > 0 && n.UsedCPUs >= n.CPUs:
		s.base = "ALLOCATED"
	case n.UsedCPUs > 0:
		s.base = "MIXED"
	}
	return s
}

func (s nodeState) busy() bool { return s.base == "MIXED" || s.base == "ALLOCATED" }

// out reports whether the node takes no new work.
func (s nodeState) out() bool { return s.drain || s.silent || s.base == "DOWN" || s.maintenance }

// words are sinfo's short and long names for the state.
func (s nodeState) words() (short, long string) {
	switch {
	case s.drain && (s.busy() || s.completing):
		short = "drng"
		long = "draining"
	case s.drain:
		short = "drain"
		long = "drained"
	case s.base == "DOWN":
		short = "down"
		long = "down"
	case s.completing:
		short = "comp"
		long = "completing"
	case s.base == "ALLOCATED":
		short = "alloc"
		long = "allocated"
	case s.base == "MIXED":
		short = "mix"
		long = "mixed"
	case s.maintenance:
		short = "maint"
		long = "maint"
	case s.reserved:
		short = "resv"
		long = "reserved"
	default:
		short = "idle"
		long = "idle"
	}
	switch {
	case s.silent:
		return short + "*", long + "*"
	case s.maintenance && short != "maint":
		return short + "$", long + "$"
	}
	return short, long
}

// parts is the state as scontrol has it, in the order of Slurm's numbers for them.
func (s nodeState) parts() (names []string, rank int64) {
	names = []string{s.base}
	rank = int64(slices.Index([]string{"DOWN", "IDLE", "ALLOCATED", "MIXED"}, s.base))
	flags := []string{"RESERVED", "DRAIN", "COMPLETING", "NOT_RESPONDING", "MAINTENANCE"}
	for i, set := range []bool{s.reserved, s.drain, s.completing, s.silent, s.maintenance} {
		if set {
			names = append(names, flags[i])
			rank = rank | 4<<i
		}
	}
	return names, rank
}

func (s nodeState) String() string {
	names, _ := s.parts()
	return strings.Join(names, "+")
}

// is reports whether a word of sinfo --states fits. The word may be cut short.
func (s nodeState) is(word string) (fits, known bool) {
	working := s.busy() || s.completing
	for _, state := range []struct {
		name string
		fits bool
	}{
		{"all", true}, {"allocated", s.busy()}, {"mixed", s.base == "MIXED"}, {"idle", s.base == "IDLE"}, {"down", s.base == "DOWN"},
		{"drain", s.drain}, {"drained", s.drain && !working}, {"draining", s.drain && working}, {"drng", s.drain && working},
		{"completing", s.completing}, {"maintenance", s.maintenance}, {"reserved", s.reserved}, {"resv", s.reserved},
		{"no_respond", s.silent}, {"not_responding", s.silent},
	} {
		if strings.HasPrefix(state.name, word) {
			return state.fits, true
		}
	}
	const neverHere = "cloud fail failing future futr inval npc perfctrs planned plnd power_down powered_down powering_down powering_up power_up reboot reboot_issued reboot_requested unknown unk"
	return false, slices.Contains(strings.Fields(neverHere), word)
}

// gres lists a node's GPUs by model, as "gpu:a100:2". With used, it counts only those, and adds their ids.
func gres(n *api.Node, used bool) string {
	var models, parts []string
	for _, gpu := range n.GPUs {
		models = append(models, gpu.Model)
	}
	for _, model := range distinct(models) {
		var ids []int
		for id := range models {
			if models[id] == model && (used && slices.Contains(n.UsedGPUs, id) || !used && !slices.Contains(n.OffGPUs, id)) {
				ids = append(ids, id)
			}
		}
		switch {
		case used:
			parts = append(parts, fmt.Sprintf("gpu:%s:%d(IDX:%s)", orNull(model), len(ids), cmp.Or(job.Spans(ids), "N/A")))
		case model == "":
			parts = append(parts, "gpu:"+itoa(len(ids)))
		default:
			parts = append(parts, "gpu:"+model+":"+itoa(len(ids)))
		}
	}
	return orNull(strings.Join(parts, ","))
}

func coresPerSocket(n *api.Node) int { return n.Cores / max(1, n.Sockets) }
func threadsPerCore(n *api.Node) int { return max(1, n.CPUs/max(1, n.Cores)) }
func features(n *api.Node) string    { return orNull(strings.Join(n.Features, ",")) }

// capacity lists the nodes that a test picks, and sums what they offer.
func capacity(nodes []api.Node, picks func(*api.Node) bool) (names []string, total job.Amount) {
	for i := range nodes {
		if n := &nodes[i]; picks(n) {
			names = append(names, n.Name)
			total = job.Amount{Nodes: len(names), CPUs: total.CPUs + n.CPUs, GPUs: total.GPUs + len(n.GPUs), Memory: total.Memory + n.Memory}
		}
	}
	return names, total
}

func address(n *api.Node) (host, port string) {
	host, port, err := net.SplitHostPort(n.Address)
	if err != nil {
		return cmp.Or(n.Address, n.Name), itoa(config.DefaultPort)
	}
	return host, port
}

func author(n *api.Notice) string { return cmp.Or(n.By, "skerry") }

// memoryPerCPU is the least that a job which names no memory gets for a CPU in a partition.
func memoryPerCPU(nodes []api.Node, partition string) (least job.Bytes) {
	for i := range nodes {
		if n := &nodes[i]; n.CPUs > 0 && slices.Contains(n.Partitions, partition) {
			share := n.Memory / job.Bytes(n.CPUs) / topology.MiB * topology.MiB
			least = min(cmp.Or(least, share), share)
		}
	}
	return least
}
