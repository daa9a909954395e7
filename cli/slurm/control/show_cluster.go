package control

import (
	"cmp"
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

// This file has "scontrol show" for nodes, partitions and reservations. Programs parse these lines, so each has all of
// Slurm's keys in Slurm's order. A key for something that skerry does not have gets Slurm's default value.

// showNodes shows the nodes of a host list, or all.
func (s *scontrol) showNodes(cluster shownCluster, list string) error {
	names, err := topology.Expand(list)
	if err != nil {
		return err
	}
	nodeByName := map[string]*api.Node{}
	for i := range cluster.Nodes {
		n := &cluster.Nodes[i]
		nodeByName[n.Name] = n
		if list == "" {
			names = append(names, n.Name)
		}
	}
	for _, name := range query.Spelling(cluster.ClusterView).Respell(names) {
		n := nodeByName[name]
		if n == nil {
			return s.notFound("Node", name)
		}
		s.printDescription(describeNode(cluster, n, s.details))
	}
	return nil
}

func describeNode(cluster shownCluster, n *api.Node, details bool) description {
	formatter := cluster.formatter
	state := format.StateOfNode(n, cluster.Reservations)
	host, _ := format.NodeAddress(n)
	allocatedTRES := ""
	if n.UsedCPUs > 0 {
		allocatedTRES = formatter.FormatTRES(format.UsedTRES(n))
	}

	var d description
	d.add("NodeName=%s CoresPerSocket=%d", n.Name, format.CoresPerSocket(n))
	d.add("CPUAlloc=%d CPUEfctv=%d CPUTot=%d CPULoad=%.2f", n.UsedCPUs, n.CPUs, n.CPUs, n.Load)
	d.add("AvailableFeatures=%s", format.Features(n))
	d.add("ActiveFeatures=%s", format.Features(n))
	d.add("Gres=%s", format.Gres(n))
	if len(n.OffGPUs) > 0 {
		d.add("GresDrain=%s", format.GresDrained(n))
	} else if details {
		d.add("GresDrain=N/A")
	}
	if details {
		d.add("GresUsed=%s", format.GresUsed(n))
	}
	d.add("NodeAddr=%s NodeHostName=%s Version=%s", host, n.Name, format.SlurmVersion)
	d.add("OS=Linux")
	d.add("RealMemory=%d AllocMem=%d FreeMem=%d Sockets=%d Boards=1",
		n.Memory.MiB(), n.UsedMemory.MiB(), n.FreeMemory.MiB(), n.Sockets)
	d.add("State=%s ThreadsPerCore=%d TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A", state, format.ThreadsPerCore(n))
	d.addUnlessEmpty("NextState", format.NextState(n))
	d.addUnlessEmpty("Partitions", strings.Join(n.Partitions, ","))
	d.add("BootTime=%s SlurmdStartTime=%s",
		formatter.FormatTime(n.Booted, "None"), formatter.FormatTime(n.Joined, "None"))
	d.add("CfgTRES=%s", formatter.FormatBilledTRES(format.OfferedTRES(n)))
	d.add("AllocTRES=%s", allocatedTRES)
	d.add("CurrentWatts=0 AveWatts=0")
	if notice := state.Notice; notice != nil {
		d.add("Reason=%s [%s@%s]",
			notice.Reason, format.NoticeAuthor(notice), formatter.FormatTime(notice.At, "Unknown"))
	}
	d.addUnlessEmpty("ReservationName", n.Reservation)
	return d
}

// showPartitions shows the named partition, or all.
func (s *scontrol) showPartitions(cluster shownCluster, name string) error {
	partitions := cluster.Settings.Policy.Partitions
	found := false
	for i := range partitions {
		if name == "" || name == partitions[i].Name {
			s.printDescription(describePartition(cluster, &partitions[i]))
			found = true
		}
	}
	if !found {
		return s.notFound("Partition", name)
	}
	return nil
}

func describePartition(cluster shownCluster, p *sched.Partition) description {
	isMember := func(n *api.Node) bool { return slices.Contains(n.Partitions, p.Name) }
	nodes, total := query.Capacity(cluster.Nodes, isMember)
	var grace time.Duration
	if p.Preemptible {
		grace = cluster.Settings.Policy.PreemptGrace
	}

	var d description
	d.add("PartitionName=%s", p.Name)
	d.add("AllowGroups=%s AllowAccounts=%s AllowQos=ALL",
		cmp.Or(strings.Join(p.Groups, ","), "ALL"), cmp.Or(strings.Join(p.Accounts, ","), "ALL"))
	d.addUnlessEmpty("AllowUsers", strings.Join(p.Users, ","))
	d.add("AllocNodes=ALL Default=%s QoS=N/A", format.YesNo(p.Default))
	d.add("DefaultTime=%s DisableRootJobs=NO ExclusiveUser=NO GraceTime=%s Hidden=NO",
		format.ClockOr(p.DefaultTime, "NONE"), format.Seconds(grace))
	d.add("MaxNodes=%s MaxTime=%s MinNodes=%d LLN=NO MaxCPUsPerNode=UNLIMITED",
		format.CountOr(p.MaxNodes, "UNLIMITED"), format.ClockOr(p.MaxTime, "UNLIMITED"), p.MinNodes)
	d.add("Nodes=%s", format.OrNull(topology.Compress(nodes)))
	d.add("PriorityJobFactor=1 PriorityTier=%s RootOnly=NO ReqResv=NO OverSubscribe=NO", format.PriorityTier(p))
	d.add("OverTimeLimit=NONE PreemptMode=%s", format.PreemptMode(p))
	d.add("State=%s TotalCPUs=%d TotalNodes=%d SelectTypeParameters=NONE",
		format.PartitionState(p), total.CPUs, total.Nodes)
	d.add("JobDefaults=(null)")
	d.add("%s %s", memoryTerm("DefMem", format.DefaultMemoryPerCPU(cluster.ClusterView, p.Name)),
		memoryTerm("MaxMem", p.MaxMemory))
	d.add("TRES=%s", cluster.formatter.FormatBilledTRES(format.PartitionTRES(cluster.ClusterView, p.Name)))
	return d
}

// memoryTerm writes a partition's memory for each CPU, in which zero is no bound.
func memoryTerm(key string, perCPU job.Bytes) string {
	if perCPU == 0 {
		return key + "PerNode=UNLIMITED"
	}
	return key + "PerCPU=" + format.Int(perCPU.MiB())
}

// showReservations shows the named reservation, or all.
func (s *scontrol) showReservations(cluster shownCluster, name string) error {
	found := false
	for i := range cluster.Reservations {
		if name == "" || name == cluster.Reservations[i].Name {
			s.printDescription(describeReservation(cluster, &cluster.Reservations[i]))
			found = true
		}
	}
	switch {
	case found:
		return nil
	case name != "":
		return s.notFound("Reservation", name)
	}
	return s.inform(format.NoReservations)
}

func describeReservation(cluster shownCluster, r *job.Reservation) description {
	formatter := cluster.formatter
	_, total := query.Capacity(cluster.Nodes, func(n *api.Node) bool { return slices.Contains(r.Nodes, n.Name) })
	start := formatter.FormatTime(r.Start, "Unknown")
	end := formatter.FormatTime(r.End, "Unknown")
	users := format.OrNull(strings.Join(r.Users, ","))
	groups := format.OrNull(strings.Join(r.Groups, ","))

	var d description
	d.add("ReservationName=%s StartTime=%s EndTime=%s Duration=%s",
		r.Name, start, end, format.Clock(r.End.Sub(r.Start)))
	d.add("Nodes=%s NodeCnt=%d CoreCnt=%d Features=(null) PartitionName=(null) Flags=%s",
		topology.Compress(r.Nodes), len(r.Nodes), total.CPUs, strings.Join(format.ReservationFlags(r), ","))
	d.add("TRES=cpu=%d", total.CPUs)
	d.add("Users=%s Groups=%s Accounts=%s Licenses=(null) State=%s BurstBuffer=(null) Watts=n/a",
		users, groups, format.OrNull(strings.Join(r.Accounts, ",")), format.ReservationState(r, formatter.Now))
	d.add("MaxStartDelay=(null)")
	return d
}

// showLicenses shows the licence of this name, or all.
func (s *scontrol) showLicenses(cluster shownCluster, name string) error {
	offered := cluster.Settings.Policy.Resources
	if len(offered) == 0 {
		return s.inv.Print("No licenses configured in Slurm.\n")
	}
	separator := "\n    "
	if s.oneLiner {
		separator = " "
	}
	for _, q := range offered {
		if name != "" && !strings.EqualFold(name, q.Resource.Name()) {
			continue
		}
		used := cluster.UsedResources.Of(q.Resource)
		fmt.Fprintf(s.inv.Stdout, "LicenseName=%s%sTotal=%d Used=%d Free=%d Reserved=0 Remote=no\n",
			q.Resource.Name(), separator, q.Amount, used, max(0, q.Amount-used))
	}
	return nil
}
