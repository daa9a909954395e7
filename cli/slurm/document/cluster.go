package document

// This file writes the documents about nodes, partitions, reservations and licences.

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

// Cluster writes documents about a cluster as it was loaded. Each method takes the names to list, or none for all.
type Cluster struct {
	*api.ClusterView
	Formatter *format.Formatter
}

// LoadCluster asks for the nodes, the reservations and the settings.
func LoadCluster(inv *command.Invocation) (Cluster, error) {
	view, err := api.Cluster.Do(inv.Ctx, inv.Client, api.None{})
	return Cluster{&view, query.NewFormatter(inv, view.Now)}, err
}

// writeList writes the items for which describe does not return nil.
func writeList[T any](c Cluster, w *Writer, name string, items []T, describe func(*T) Object) error {
	w.Meta.Cluster = c.Settings.Cluster
	list := w.List(name)
	for i := range items {
		if described := describe(&items[i]); described != nil {
			if err := list.Add(described); err != nil {
				return err
			}
		}
	}
	if !list.hasItems {
		w.Warnings = append(w.Warnings, Warning{Description: "No " + name + " to dump"})
	}
	return list.End(Object{"last_update": Time(c.Now)})
}

// WriteNodes writes the document of `scontrol show node`.
func (c Cluster) WriteNodes(w *Writer, names []string) error {
	names = slices.Sorted(slices.Values(query.Spelling(c.ClusterView).Respell(names)))
	return writeList(c, w, "nodes", c.Nodes, func(n *api.Node) Object {
		if _, isNamed := slices.BinarySearch(names, n.Name); len(names) > 0 && !isNamed {
			return nil
		}
		return c.describeNode(n)
	})
}

// Load is a node's load in hundredths.
func Load(n *api.Node) int { return int(math.Round(100 * n.Load)) }

// NodeState lists a node's base state, and then its flags.
func NodeState(state format.NodeState) []string { return strings.Split(state.String(), "+") }

// Port is the port of a node's daemon.
func Port(n *api.Node) int {
	_, digits := format.NodeAddress(n)
	port, _ := strconv.Atoi(digits) // An address that was stored has a number there.
	return port
}

// Notice says why a node is out of service, who said so and when. All is empty for one that is in service.
func Notice(state format.NodeState) (reason, author string, at time.Time) {
	if state.Notice == nil {
		return "", "", time.Time{}
	}
	return state.Notice.Reason, format.NoticeAuthor(state.Notice), state.Notice.At
}

func (c Cluster) describeNode(n *api.Node) Object {
	state := format.StateOfNode(n, c.Reservations)
	reason, author, since := Notice(state)
	address, _ := format.NodeAddress(n)
	usedTRES := ""
	if n.UsedCPUs > 0 {
		usedTRES = c.Formatter.FormatTRES(format.UsedTRES(n))
	}
	drainedGres := "N/A"
	if len(n.OffGPUs) > 0 {
		drainedGres = format.GresDrained(n)
	}
	described := Object{
		"name":               n.Name,
		"hostname":           n.Name,
		"address":            address,
		"port":               Port(n),
		"version":            format.SlurmVersion,
		"operating_system":   "Linux",
		"partitions":         List(n.Partitions...),
		"features":           List(n.Features...),
		"active_features":    List(n.Features...),
		"state":              NodeState(state),
		"reason":             reason,
		"reason_set_by_user": author,
		"reason_changed_at":  Time(since),
		"reservation":        n.Reservation,
		"boot_time":          Time(n.Booted),
		"slurmd_start_time":  Time(n.Joined),
		"boards":             1,
		"sockets":            n.Sockets,
		"cores":              format.CoresPerSocket(n),
		"threads":            format.ThreadsPerCore(n),
		"cpus":               n.CPUs,
		"effective_cpus":     n.CPUs,
		"alloc_cpus":         n.UsedCPUs,
		"alloc_idle_cpus":    max(0, n.CPUs-n.UsedCPUs),
		"cpu_load":           Load(n),
		"real_memory":        n.Memory.MiB(),
		"alloc_memory":       n.UsedMemory.MiB(),
		"free_mem":           SetOr(n.FreeMemory.MiB(), Unset),
		"gres":               WithoutNull(format.Gres(n)),
		"gres_used":          WithoutNull(format.GresUsed(n)),
		"gres_drained":       drainedGres,
		"tres":               c.Formatter.FormatBilledTRES(format.OfferedTRES(n)),
		"tres_used":          usedTRES,
		"tres_weighted":      n.UsedCPUs,
		"weight":             1,
	}
	described["next_state_after_reboot"] = List(cmp.Or(format.NextState(n), "INVALID"))
	maps.Copy(described, absentFromNodes())
	return described
}

// absentFromNodes has the fields for what skerry does not have.
func absentFromNodes() Object {
	return Object{
		"architecture":                "",
		"burstbuffer_network_address": "",
		"cluster_name":                "",
		"comment":                     "",
		"cpu_binding":                 0,
		"external_sensors":            Object{},
		"extra":                       "",
		"gpu_spec":                    "",
		"instance_id":                 "",
		"instance_type":               "",
		"last_busy":                   Set(0),
		"mcs_label":                   "",
		"owner":                       "",
		"power":                       Object{},
		"res_cores_per_gpu":           0,
		"resume_after":                Set(0),
		"specialized_cores":           0,
		"specialized_cpus":            "",
		"specialized_memory":          0,
		"temporary_disk":              0,
		"energy": Object{
			"average_watts":            0,
			"base_consumed_energy":     0,
			"consumed_energy":          0,
			"current_watts":            Set(0),
			"last_collected":           0,
			"previous_consumed_energy": 0,
		},
	}
}

// WritePartitions writes the document of `scontrol show partition`.
func (c Cluster) WritePartitions(w *Writer, names []string) error {
	return writeList(c, w, "partitions", c.Settings.Policy.Partitions, func(p *sched.Partition) Object {
		if !query.Allows(names, p.Name) {
			return nil
		}
		return c.DescribePartition(p)
	})
}

// DescribePartition describes a partition, for sinfo too.
func (c Cluster) DescribePartition(p *sched.Partition) Object {
	nodes, total := query.Capacity(c.Nodes, func(n *api.Node) bool { return slices.Contains(n.Partitions, p.Name) })
	var grace time.Duration
	if p.Preemptible {
		grace = c.Settings.Policy.PreemptGrace
	}
	tier, _ := strconv.Atoi(format.PriorityTier(p)) // It is always a number.
	tres := c.Formatter.FormatBilledTRES(format.PartitionTRES(c.ClusterView, p.Name))
	defaults := partitionMemory(format.DefaultMemoryPerCPU(c.ClusterView, p.Name))
	maps.Copy(defaults, Object{"time": SetOr(Minutes(p.DefaultTime), Unset), "job": ""})
	maximums := partitionMemory(p.MaxMemory)
	maps.Copy(maximums, Object{
		"nodes":           SetOr(p.MaxNodes, Infinite),
		"time":            SetOr(Minutes(p.MaxTime), Infinite),
		"cpus_per_node":   Infinite,
		"cpus_per_socket": Infinite,
		"shares":          1,
		"oversubscribe":   Object{"jobs": 1, "flags": NoFlags()},
		"over_time_limit": Unset,
	})
	return Object{
		"name":       p.Name,
		"partition":  Object{"state": List(format.PartitionState(p))},
		"nodes":      Object{"configured": topology.Compress(nodes), "total": total.Nodes, "allowed_allocation": ""},
		"cpus":       Object{"total": total.CPUs, "task_binding": 0},
		"tres":       Object{"configured": tres, "billing_weights": ""},
		"accounts":   Object{"allowed": strings.Join(p.Accounts, ","), "deny": ""},
		"groups":     Object{"allowed": strings.Join(p.Groups, ",")},
		"defaults":   defaults,
		"maximums":   maximums,
		"minimums":   Object{"nodes": p.MinNodes},
		"priority":   Object{"job_factor": 1, "tier": tier},
		"grace_time": Seconds(grace),

		"alternate":    "",
		"cluster":      "",
		"node_sets":    "",
		"qos":          Object{"allowed": "", "deny": "", "assigned": ""},
		"select_type":  NoFlags(),
		"suspend_time": Unset,
		"timeouts":     Object{"resume": Unset, "suspend": Unset},
	}
}

// partitionMemory has the fields for a partition's memory for each CPU, in which zero is no bound.
func partitionMemory(perCPU job.Bytes) Object {
	if perCPU == 0 {
		return Object{"memory_per_cpu": 0, "partition_memory_per_cpu": Unset, "partition_memory_per_node": Set(0)}
	}
	// In the oldest of the fields, Slurm sets the top bit to tell memory for each CPU from that for each node.
	marked := math.MinInt64 + perCPU.MiB()
	return Object{
		"memory_per_cpu":            marked,
		"partition_memory_per_cpu":  Set(perCPU.MiB()),
		"partition_memory_per_node": Unset,
	}
}

// WriteReservations writes the document of `scontrol show reservation`.
func (c Cluster) WriteReservations(w *Writer, names []string) error {
	return writeList(c, w, "reservations", c.Reservations, func(r *job.Reservation) Object {
		if !query.Allows(names, r.Name) {
			return nil
		}
		return c.describeReservation(r)
	})
}

func (c Cluster) describeReservation(r *job.Reservation) Object {
	_, total := query.Capacity(c.Nodes, func(n *api.Node) bool { return slices.Contains(r.Nodes, n.Name) })
	return Object{
		"name":       r.Name,
		"start_time": Time(r.Start),
		"end_time":   Time(r.End),
		"node_list":  topology.Compress(r.Nodes),
		"node_count": len(r.Nodes),
		"core_count": total.CPUs,
		"tres":       "cpu=" + format.Int(total.CPUs),
		"flags":      format.ReservationFlags(r),
		"users":      strings.Join(r.Users, ","),
		"groups":     strings.Join(r.Groups, ","),
		"accounts":   strings.Join(r.Accounts, ","),

		"burst_buffer":         "",
		"core_specializations": NoFlags(),
		"features":             "",
		"licenses":             "",
		"max_start_delay":      0,
		"partition":            "",
		"purge_completed":      Object{"time": Unset},
		"watts":                Object{},
	}
}

// WriteLicenses writes the document of `scontrol show licenses`.
func (c Cluster) WriteLicenses(w *Writer, names []string) error {
	return writeList(c, w, "licenses", c.Settings.Policy.Resources, func(q *job.Quantity) Object {
		isThis := func(name string) bool { return strings.EqualFold(name, q.Resource.Name()) }
		if len(names) > 0 && !slices.ContainsFunc(names, isThis) {
			return nil
		}
		used := c.UsedResources.Of(q.Resource)
		return Object{
			"LicenseName":  q.Resource.Name(),
			"Total":        q.Amount,
			"Used":         used,
			"Free":         max(0, q.Amount-used),
			"Remote":       false,
			"Reserved":     0,
			"LastConsumed": 0,
			"LastDeficit":  0,
			"LastUpdate":   0,
		}
	})
}
