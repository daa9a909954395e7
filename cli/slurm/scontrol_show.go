package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

func (s *control) show(args []string) error {
	if len(args) == 0 {
		return errors.New("say what to show: job, step, node, partition, reservation, config, topology, hostnames or hostlist")
	}
	entity, name, keyed := strings.Cut(args[0], "=")
	if !keyed {
		name = strings.Join(args[1:], ",")
	}
	ofCluster := func(show func(*api.ClusterView, *view, string) error) func(string) error {
		return func(name string) error {
			cluster, err := s.loadCluster()
			if err != nil {
				return err
			}
			return show(&cluster, s.newView(cluster.Now), name)
		}
	}
	show, found := findKeyword(entity, []keyword[func(string) error]{
		{"jobs", 1, s.showJobs}, {"jobid", 4, s.showJobs}, {"steps", 1, s.showSteps}, {"stepid", 5, s.showSteps},
		{"nodes", 1, ofCluster(s.showNodes)}, {"nodename", 5, ofCluster(s.showNodes)},
		{"partitions", 1, ofCluster(s.showPartitions)}, {"partitionname", 10, ofCluster(s.showPartitions)},
		{"reservations", 1, ofCluster(s.showReservations)}, {"reservationname", 12, ofCluster(s.showReservations)},
		{"config", 1, ofCluster(s.showConfig)}, {"topology", 1, ofCluster(s.showTopology)},
		{"hostnames", 5, s.showHostNames},
		{"hostlist", 5, func(list string) error { return s.showHostList(list, false) }},
		{"hostlistsorted", 9, func(list string) error { return s.showHostList(list, true) }},
		{"licenses", 1, func(string) error { return s.print("No licenses configured in Slurm.\n") }},
	})
	if !found {
		return fmt.Errorf("showing %.40q is not supported; --help lists what can be shown", entity)
	}
	return show(name)
}

// record is the lines of KEY=VALUE words that describe one thing.
type record []string

func (r *record) add(format string, args ...any) {
	*r = append(*r, job.Printable(fmt.Sprintf(format, args...)))
}

// addIf adds KEY=VALUE unless the value is empty.
func (r *record) addIf(key, value string) {
	if value != "" {
		r.add("%s=%s", key, value)
	}
}

func (s *control) printRecord(r record) {
	if s.oneLine {
		fmt.Fprintln(s.out, strings.Join(r, " "))
	} else {
		fmt.Fprintf(s.out, "%s\n\n", strings.Join(r, "\n   "))
	}
}

// notFound goes to standard output, as in Slurm.
func (s *control) notFound(kind, name string) error {
	fmt.Fprintf(s.out, "%s %s not found\n", kind, job.Printable(name))
	return exitStatus(1)
}

func (s *control) showHostNames(list string) error {
	hosts, err := topology.Expand(cmp.Or(list, s.getenv("SLURM_JOB_NODELIST"), s.getenv("SLURM_NODELIST")))
	if err == nil && len(hosts) == 0 {
		err = errors.New("host list is empty; give one, or run this inside a job")
	}
	for _, host := range hosts {
		fmt.Fprintln(s.out, host)
	}
	return err
}

func (s *control) showHostList(list string, sorted bool) error {
	hosts, err := parseHosts(list)
	if err != nil || len(hosts) == 0 {
		return cmp.Or(err, errors.New("host list is empty; give names, or the path of a file of them"))
	}
	if sorted {
		slices.SortFunc(hosts, topology.CompareNames)
	}
	return s.print(topology.Compress(hosts) + "\n")
}

func (s *control) showNodes(cluster *api.ClusterView, v *view, list string) error {
	names, err := topology.Expand(list)
	if err != nil {
		return err
	}
	at := map[string]*api.Node{}
	for i := range cluster.Nodes {
		at[cluster.Nodes[i].Name] = &cluster.Nodes[i]
		if list == "" {
			names = append(names, cluster.Nodes[i].Name)
		}
	}
	for _, name := range spellingOf(cluster).Respell(names) {
		n := at[name]
		if n == nil {
			return s.notFound("Node", name)
		}
		s.printRecord(nodeRecord(n, stateOf(n, cluster.Reservations), v, s.details))
	}
	return nil
}

func nodeRecord(n *api.Node, state nodeState, v *view, details bool) (r record) {
	host, _ := address(n)
	r.add("NodeName=%s CoresPerSocket=%d", n.Name, coresPerSocket(n))
	r.add("CPUAlloc=%d CPUEfctv=%d CPUTot=%d CPULoad=%.2f", n.UsedCPUs, n.CPUs, n.CPUs, n.Load)
	r.add("AvailableFeatures=%s", features(n))
	r.add("ActiveFeatures=%s", features(n))
	r.add("Gres=%s", gres(n, false))
	if len(n.OffGPUs) > 0 {
		r.add("GresDrain=gpu:%d(IDX:%s)", len(n.OffGPUs), job.Spans(n.OffGPUs))
	}
	if details {
		r.add("GresUsed=%s", gres(n, true))
	}
	r.add("NodeAddr=%s NodeHostName=%s Version=%s", host, n.Name, slurmVersion)
	r.add("OS=Linux")
	r.add("RealMemory=%d AllocMem=%d FreeMem=%d Sockets=%d Boards=1", n.Memory.MiB(), n.UsedMemory.MiB(), n.FreeMemory.MiB(), n.Sockets)
	r.add("State=%s ThreadsPerCore=%d TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A", state, threadsPerCore(n))
	r.addIf("Partitions", strings.Join(n.Partitions, ","))
	r.add("BootTime=%s SlurmdStartTime=%s", v.moment(n.Booted, "None"), v.moment(n.Joined, "None"))
	r.add("CfgTRES=%s", v.resources(job.Amount{CPUs: n.CPUs, Memory: n.Memory, GPUs: len(n.GPUs) - len(n.OffGPUs)}, true))
	if n.UsedCPUs > 0 {
		r.add("AllocTRES=%s", v.resources(job.Amount{CPUs: n.UsedCPUs, Memory: n.UsedMemory, GPUs: len(n.UsedGPUs)}, false))
	} else {
		r.add("AllocTRES=")
	}
	r.add("CurrentWatts=0 AveWatts=0")
	if notice := state.notice; notice != nil {
		r.add("Reason=%s [%s@%s]", notice.Reason, author(notice), v.moment(notice.At, "Unknown"))
	}
	r.addIf("ReservationName", n.Reservation)
	return r
}

func (s *control) showPartitions(cluster *api.ClusterView, v *view, name string) error {
	policy := &cluster.Settings.Policy
	found := false
	for i := range policy.Partitions {
		if p := &policy.Partitions[i]; name == "" || name == p.Name {
			s.printRecord(partitionRecord(p, cluster, v))
			found = true
		}
	}
	if !found {
		return s.notFound("Partition", name)
	}
	return nil
}

func partitionRecord(p *sched.Partition, cluster *api.ClusterView, v *view) (r record) {
	names, total := capacity(cluster.Nodes, func(n *api.Node) bool { return slices.Contains(n.Partitions, p.Name) })
	var grace time.Duration
	if p.Preemptible {
		grace = cluster.Settings.Policy.PreemptGrace
	}
	r.add("PartitionName=%s", p.Name)
	r.add("AllowGroups=%s AllowAccounts=ALL AllowQos=ALL", cmp.Or(strings.Join(p.Groups, ","), "ALL"))
	r.add("AllocNodes=ALL Default=%s QoS=N/A", yesNo(p.Default))
	r.add("DefaultTime=%s DisableRootJobs=NO ExclusiveUser=NO GraceTime=%s Hidden=NO", limitOr(p.DefaultTime, clock, "NONE"), seconds(grace))
	r.add("MaxNodes=%s MaxTime=%s MinNodes=%d LLN=NO MaxCPUsPerNode=UNLIMITED", countOr(p.MaxNodes, "UNLIMITED"), limitOr(p.MaxTime, clock, "UNLIMITED"), p.MinNodes)
	r.add("Nodes=%s", orNull(topology.Compress(names)))
	r.add("PriorityJobFactor=1 PriorityTier=%s RootOnly=NO ReqResv=NO OverSubscribe=NO", priorityTier(p))
	r.add("OverTimeLimit=NONE PreemptMode=%s", preemptMode(p))
	r.add("State=UP TotalCPUs=%d TotalNodes=%d SelectTypeParameters=NONE", total.CPUs, total.Nodes)
	r.add("JobDefaults=(null)")
	r.add("DefMemPerCPU=%d MaxMemPerNode=UNLIMITED", memoryPerCPU(cluster.Nodes, p.Name).MiB())
	r.add("TRES=%s", v.resources(total, true))
	return r
}

func (s *control) showReservations(cluster *api.ClusterView, v *view, name string) error {
	picked := slices.DeleteFunc(cluster.Reservations, func(r job.Reservation) bool { return name != "" && r.Name != name })
	switch {
	case len(picked) == 0 && name != "":
		return s.notFound("Reservation", name)
	case len(picked) == 0:
		return s.announce(noReservations)
	}
	for _, booked := range picked {
		_, total := capacity(cluster.Nodes, func(n *api.Node) bool { return slices.Contains(booked.Nodes, n.Name) })
		flags := "SPEC_NODES"
		if booked.Maintenance {
			flags = "MAINT," + flags
		}
		var r record
		r.add("ReservationName=%s StartTime=%s EndTime=%s Duration=%s", booked.Name, v.moment(booked.Start, "Unknown"), v.moment(booked.End, "Unknown"), clock(booked.End.Sub(booked.Start)))
		r.add("Nodes=%s NodeCnt=%d CoreCnt=%d Features=(null) PartitionName=(null) Flags=%s", topology.Compress(booked.Nodes), len(booked.Nodes), total.CPUs, flags)
		r.add("TRES=cpu=%d", total.CPUs)
		r.add("Users=%s Groups=%s Accounts=(null) Licenses=(null) State=%s BurstBuffer=(null) Watts=n/a",
			orNull(strings.Join(booked.Users, ",")), orNull(strings.Join(booked.Groups, ",")), reservationState(&booked, v))
		r.add("MaxStartDelay=(null)")
		s.printRecord(r)
	}
	return nil
}

// showConfig gives the keys that clients look for, with the values that come closest to how skerry behaves.
func (s *control) showConfig(cluster *api.ClusterView, v *view, only string) error {
	settings := &cluster.Settings
	inSeconds := func(d time.Duration) string { return seconds(d) + " sec" }
	var defaultMemory job.Bytes
	if at := slices.IndexFunc(settings.Policy.Partitions, func(p sched.Partition) bool { return p.Default }); at >= 0 {
		defaultMemory = memoryPerCPU(cluster.Nodes, settings.Policy.Partitions[at].Name)
	}
	preemption := [2]string{"OFF", "preempt/none"}
	if slices.ContainsFunc(settings.Policy.Partitions, func(p sched.Partition) bool { return p.Preemptible }) {
		preemption = [2]string{"REQUEUE", "preempt/partition_prio"}
	}
	if only == "" {
		fmt.Fprintf(s.out, "Configuration data as of %s\n", v.moment(v.now, ""))
	}
	for _, pair := range [][2]string{
		{"AccountingStorageEnforce", "none"}, {"AccountingStorageTRES", "cpu,mem,node,billing,gres/gpu"},
		{"AccountingStorageType", "accounting_storage/slurmdbd"}, {"AccountingStoreFlags", "job_comment"},
		{"ClusterName", settings.Cluster}, {"DefMemPerCPU", itoa(defaultMemory.MiB())}, {"EnforcePartLimits", "ANY"}, {"GresTypes", "gpu"},
		{"JobAcctGatherType", "jobacct_gather/cgroup"}, {"JobRequeue", "1"}, {"KillWait", inSeconds(settings.KillWait)},
		{"MaxArraySize", itoa(job.MaxArraySize + 1)}, {"MaxMemPerNode", "UNLIMITED"}, {"MaxStepCount", itoa(job.MaxSteps)},
		{"MinJobAge", inSeconds(settings.KeepEnded)}, {"MpiDefault", "pmix"}, {"OverTimeLimit", "0 min"},
		{"PreemptMode", preemption[0]}, {"PreemptType", preemption[1]}, {"PriorityType", "priority/multifactor"}, {"PrivateData", "none"},
		{"ProctrackType", "proctrack/cgroup"}, {"SchedulerType", "sched/backfill"}, {"SelectType", "select/cons_tres"},
		{"SelectTypeParameters", "CR_CPU_MEMORY"}, {"SlurmctldHost[0]", cluster.Leader}, {"SlurmdTimeout", inSeconds(settings.NodeTimeout)},
		{"SLURM_VERSION", slurmVersion}, {"TaskPlugin", "task/cgroup,task/affinity"}, {"TopologyPlugin", "topology/tree"},
	} {
		if only == "" || strings.EqualFold(only, pair[0]) {
			fmt.Fprintf(s.out, "%-23s = %s\n", pair[0], pair[1])
		}
	}
	if only != "" {
		return nil
	}
	return s.print("\nSlurmctld(primary) at " + cluster.Leader + " is UP\n")
}

// showTopology gives each island as a switch above its leaf switches.
func (s *control) showTopology(cluster *api.ClusterView, _ *view, name string) error {
	found := false
	line := func(switchName string, level int, nodes []string, below string) {
		if name == "" || name == switchName || slices.Contains(nodes, name) {
			found = true
			fmt.Fprintf(s.out, "SwitchName=%s Level=%d LinkSpeed=1 Nodes=%s%s\n", switchName, level, topology.Compress(nodes), below)
		}
	}
	for _, island := range cluster.Settings.Islands {
		if len(island.Switches) == 1 {
			line(island.Name, 0, island.Switches[0], "")
			continue
		}
		var leaves []string
		for i, nodes := range island.Switches {
			leaves = append(leaves, island.Name+"-"+itoa(i))
			line(leaves[i], 0, nodes, "")
		}
		line(island.Name, 1, slices.Concat(island.Switches...), " Switches="+topology.Compress(leaves))
	}
	if unlisted, _ := capacity(cluster.Nodes, func(n *api.Node) bool { return n.Island == "" }); len(unlisted) > 0 {
		line("unlisted", 0, unlisted, "")
	}
	if !found {
		return s.notFound("Switch or node", name)
	}
	return nil
}
