package control

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

// This file has "scontrol show config" and "scontrol show topology", which present skerry's settings as Slurm's.

// showConfig prints every parameter, or only the named one.
func (s *scontrol) showConfig(cluster shownCluster, name string) error {
	showsAll := name == ""
	if showsAll {
		fmt.Fprintf(s.inv.Stdout, "Configuration data as of %s\n", cluster.formatter.FormatTime(cluster.Now, ""))
	}
	for _, p := range configParameters(cluster.ClusterView) {
		if showsAll || strings.EqualFold(name, p.name) {
			fmt.Fprintf(s.inv.Stdout, "%-23s = %s\n", p.name, p.value)
		}
	}
	if showsAll {
		fmt.Fprintf(s.inv.Stdout, "\nSlurmctld(primary) at %s is UP\n", cluster.Leader)
	}
	return nil
}

// configParameter is one line of slurm.conf.
type configParameter struct {
	name  string
	value string
}

// configParameters are those that clients look for, with the values that come closest to how skerry behaves.
func configParameters(cluster *api.ClusterView) []configParameter {
	settings := &cluster.Settings
	inSeconds := func(d time.Duration) string { return format.Seconds(d) + " sec" }
	preemptMode := "OFF"
	preemptType := "preempt/none"
	if slices.ContainsFunc(settings.Policy.Partitions, func(p sched.Partition) bool { return p.Preemptible }) {
		preemptMode = "REQUEUE"
		preemptType = "preempt/partition_prio"
	}
	tres := format.OtherTRES(cluster)
	return []configParameter{
		{"AccountingStorageEnforce", "none"},
		{"AccountingStorageTRES", strings.Join(append([]string{"cpu,mem,node,billing"}, tres...), ",")},
		{"AccountingStorageType", "accounting_storage/slurmdbd"},
		{"AccountingStoreFlags", "job_comment"},
		{"ClusterName", settings.Cluster},
		{"DefMemPerCPU", format.Int(defaultPartitionMemoryPerCPU(cluster).MiB())},
		{"EnforcePartLimits", "ANY"},
		{"FirstJobId", format.Int(max(1, settings.FirstJobID))},
		{"GresTypes", strings.Join(format.GresTypes(cluster), ",")},
		{"JobAcctGatherFrequency", "0"}, // Peaks and totals come from the kernel, and not from samples.
		{"JobAcctGatherType", "jobacct_gather/cgroup"},
		{"JobRequeue", "1"},
		{"KillWait", inSeconds(settings.KillWait)},
		{"LaunchType", "launch/slurm"},
		{"Licenses", format.OrNull(settings.Policy.Resources.Licenses())},
		{"MaxArraySize", format.Int(job.MaxArraySize + 1)}, // Slurm's figure is one above the highest index.
		{"MaxMemPerNode", "UNLIMITED"},
		{"MaxStepCount", format.Int(job.MaxSteps)},
		{"MaxTasksPerNode", format.Int(job.MaxTasks)},
		{"MinJobAge", inSeconds(settings.KeepEnded)},
		{"MpiDefault", "pmix"},
		{"OverTimeLimit", "0 min"},
		{"PreemptMode", preemptMode},
		{"PreemptType", preemptType},
		{"PriorityType", "priority/multifactor"},
		{"PrivateData", "none"},
		{"ProctrackType", "proctrack/cgroup"},
		{"PropagateResourceLimits", "ALL"},
		{"PropagateResourceLimitsExcept", "(null)"},
		{"SchedulerType", "sched/backfill"},
		{"SelectType", "select/cons_tres"},
		{"SelectTypeParameters", "CR_CPU_MEMORY"},
		{"SlurmUser", "root(0)"},
		{"SlurmctldHost[0]", cluster.Leader},
		{"SlurmdTimeout", inSeconds(settings.NodeTimeout)},
		{"SlurmdUser", "root(0)"},
		{"SLURM_VERSION", format.SlurmVersion},
		{"TaskPlugin", "task/cgroup,task/affinity"},
		{"TopologyPlugin", "topology/tree"},
	}
}

func defaultPartitionMemoryPerCPU(cluster *api.ClusterView) job.Bytes {
	for _, partition := range cluster.Settings.Policy.Partitions {
		if partition.Default {
			return format.DefaultMemoryPerCPU(cluster, partition.Name)
		}
	}
	return 0
}

// showTopology prints every switch, or only those that have the given name or a node of that name.
func (s *scontrol) showTopology(cluster shownCluster, name string) error {
	found := false
	for _, sw := range switchesOf(cluster.ClusterView) {
		if name == "" || name == sw.name || slices.Contains(sw.nodes, name) {
			fmt.Fprintln(s.inv.Stdout, sw)
			found = true
		}
	}
	if !found {
		return s.notFound("Switch or node", name)
	}
	return nil
}

// networkSwitch is a switch of Slurm's tree topology.
type networkSwitch struct {
	name   string
	level  int // It is 0 for a leaf switch, and 1 for a switch above those.
	nodes  []string
	leaves []string // These are the names of the switches below it.
}

func (sw networkSwitch) String() string {
	line := fmt.Sprintf("SwitchName=%s Level=%d LinkSpeed=1 Nodes=%s", sw.name, sw.level, topology.Compress(sw.nodes))
	if sw.level > 0 {
		line += " Switches=" + topology.Compress(sw.leaves)
	}
	return line
}

// switchesOf presents each island as a switch above its leaf switches, or as the leaf switch if it has just one.
// The nodes that are in no island are under a switch called "unlisted".
func switchesOf(cluster *api.ClusterView) []networkSwitch {
	var switches []networkSwitch
	for _, island := range cluster.Settings.Islands {
		if len(island.Switches) == 1 {
			switches = append(switches, networkSwitch{name: island.Name, nodes: island.Switches[0]})
			continue
		}
		top := networkSwitch{name: island.Name, level: 1}
		for i, nodes := range island.Switches {
			leaf := networkSwitch{name: island.Name + "-" + format.Int(i), nodes: nodes}
			switches = append(switches, leaf)
			top.leaves = append(top.leaves, leaf.name)
			top.nodes = append(top.nodes, nodes...)
		}
		switches = append(switches, top)
	}
	unlisted, _ := query.Capacity(cluster.Nodes, func(n *api.Node) bool { return n.Island == "" })
	if len(unlisted) > 0 {
		switches = append(switches, networkSwitch{name: "unlisted", nodes: unlisted})
	}
	return switches
}
