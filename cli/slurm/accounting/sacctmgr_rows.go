package accounting

import (
	"cmp"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

// entityRow is a line of sacctmgr: its values, by the headers of their columns. Any other column is blank.
type entityRow map[string]string

// entityLister makes sacctmgr's rows from the cluster's settings.
type entityLister struct {
	inv     *command.Invocation
	cluster *api.ClusterView
	*sacctmgrOptions
}

func (l entityLister) clusters() ([]entityRow, error) {
	name := l.cluster.Settings.Cluster
	if !query.Allows(l.names, name) {
		return nil, nil
	}
	row := entityRow{"Cluster": name, "Name": name, "Share": "1", "QOS": job.DefaultQOS}
	for i := range l.cluster.Nodes {
		if n := &l.cluster.Nodes[i]; n.Name == l.cluster.Leader {
			row["ControlHost"], row["ControlPort"] = format.NodeAddress(n)
		}
	}
	return []entityRow{row}, nil
}

// qos lists the one QOS, which has the limits that hold for everyone.
func (l entityLister) qos() ([]entityRow, error) {
	if !query.Allows(l.names, job.DefaultQOS) {
		return nil, nil
	}
	row := limitsRow(sched.Limits{}, l.cluster.Settings.Policy.Limits)
	row["Name"] = job.DefaultQOS
	row["ID"] = "1"
	row["Priority"] = "0"
	row["GraceTime"] = "00:00:00"
	row["PreemptMode"] = "cluster"
	row["UsageFactor"] = "1.000000"
	return []entityRow{row}, nil
}

// tres lists the trackable resources, with the ids that they have in Slurm.
func (l entityLister) tres() ([]entityRow, error) {
	rows := []entityRow{
		{"Type": "cpu", "ID": "1"},
		{"Type": "mem", "ID": "2"},
		{"Type": "node", "ID": "4"},
		{"Type": "billing", "ID": "5"},
	}
	for i, resource := range format.OtherTRES(l.cluster) {
		resourceType, name, _ := strings.Cut(resource, "/")
		rows = append(rows, entityRow{"Type": resourceType, "Name": name, "ID": format.Int(firstOtherTRESID + i)})
	}
	return rows, nil
}

// limitsRow shows each of a user's own limits or, where they have none, the general one. Most limits have two columns:
// one for an association, and one "per user" for a QOS.
func limitsRow(own, general sched.Limits) entityRow {
	runningJobs := limitText("", cmp.Or(own.RunningJobs, general.RunningJobs))
	queuedJobs := limitText("", cmp.Or(own.QueuedJobs, general.QueuedJobs))
	nodesPerJob := cmp.Or(own.NodesPerJob, general.NodesPerJob)
	held := sched.Limits{
		CPUs:       cmp.Or(own.CPUs, general.CPUs),
		GPUs:       cmp.Or(own.GPUs, general.GPUs),
		Memory:     cmp.Or(own.Memory, general.Memory),
		GPUsOfType: slices.Concat(own.GPUsOfType, general.GPUsOfType),
	}
	return entityRow{
		"MaxJobs":     runningJobs,
		"MaxJobsPU":   runningJobs,
		"MaxSubmit":   queuedJobs,
		"MaxSubmitPU": queuedJobs,
		"MaxNodes":    limitText("", nodesPerJob),
		"MaxTRES":     limitText("node=", nodesPerJob),
		"MaxCPUsPU":   limitText("", held.CPUs),
		"MaxTRESPU":   heldLimitsText(held),
	}
}

// heldLimitsText lists the limits on what running jobs hold. Of several on one type of GPU, the first counts.
func heldLimitsText(limits sched.Limits) string {
	parts := []string{limitText("cpu=", limits.CPUs), limitText("gres/gpu=", limits.GPUs)}
	isListed := map[string]bool{}
	for _, typed := range limits.GPUsOfType {
		if !isListed[typed.Name] {
			parts = append(parts, limitText("gres/gpu:"+typed.Name+"=", new(int(typed.Count))))
		}
		isListed[typed.Name] = true
	}
	parts = append(parts, memoryLimitText("mem=", limits.Memory))
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ",")
}

// limitText writes a limit after a prefix, or "" if there is no limit.
func limitText(prefix string, limit *int) string {
	if limit == nil || *limit == sched.NoLimit {
		return ""
	}
	return prefix + format.Int(*limit)
}

func memoryLimitText(prefix string, limit *job.Bytes) string {
	if limit == nil || *limit == job.Bytes(sched.NoLimit) {
		return ""
	}
	return prefix + new(format.Formatter).FormatMemory(*limit)
}
