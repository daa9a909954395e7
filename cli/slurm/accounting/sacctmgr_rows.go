package accounting

import (
	"cmp"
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
	names   []string // The user asked for the entities with these names. If there are none, all are meant.
}

// users lists the users who are named, or else those with recent usage. Every name is a user, since none is registered.
func (l entityLister) users() ([]entityRow, error) {
	names := l.names
	if len(names) == 0 {
		standings, err := query.Standings(l.inv)
		if err != nil {
			return nil, err
		}
		for _, standing := range standings {
			names = append(names, standing.User)
		}
	}
	policy := &l.cluster.Settings.Policy
	var rows []entityRow
	for _, name := range names {
		row := limitsRow(policy.UserLimits[name], policy.Limits)
		row["User"] = name
		row["Name"] = name
		row["Cluster"] = l.cluster.Settings.Cluster
		row["Share"] = "1"
		row["GrpTRES"] = row["MaxTRESPU"] // An association's limit on all of its jobs is called GrpTRES.
		row["Admin"] = "None"
		if name == "root" {
			row["Admin"] = "Administrator"
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// accounts lists none, since an account is only a label.
func (entityLister) accounts() ([]entityRow, error) { return nil, nil }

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
	const firstOtherID = 1001
	for i, resource := range format.OtherTRES(l.cluster) {
		resourceType, name, _ := strings.Cut(resource, "/")
		rows = append(rows, entityRow{"Type": resourceType, "Name": name, "ID": format.Int(firstOtherID + i)})
	}
	return rows, nil
}

// limitsRow shows each of a user's own limits or, where they have none, the general one. Most limits have two columns:
// one for an association, and one "per user" for a QOS.
func limitsRow(own, general sched.Limits) entityRow {
	runningJobs := limitText("", cmp.Or(own.RunningJobs, general.RunningJobs))
	queuedJobs := limitText("", cmp.Or(own.QueuedJobs, general.QueuedJobs))
	nodesPerJob := cmp.Or(own.NodesPerJob, general.NodesPerJob)
	cpus := cmp.Or(own.CPUs, general.CPUs)
	gpus := cmp.Or(own.GPUs, general.GPUs)
	memory := cmp.Or(own.Memory, general.Memory)

	var tresPerUser []string
	for _, limit := range []string{limitText("cpu=", cpus), limitText("gres/gpu=", gpus), memoryLimitText(memory)} {
		if limit != "" {
			tresPerUser = append(tresPerUser, limit)
		}
	}
	return entityRow{
		"MaxJobs":     runningJobs,
		"MaxJobsPU":   runningJobs,
		"MaxSubmit":   queuedJobs,
		"MaxSubmitPU": queuedJobs,
		"MaxNodes":    limitText("", nodesPerJob),
		"MaxTRES":     limitText("node=", nodesPerJob),
		"MaxCPUsPU":   limitText("", cpus),
		"MaxTRESPU":   strings.Join(tresPerUser, ","),
	}
}

// limitText writes a limit after a prefix, or "" if there is no limit.
func limitText(prefix string, limit *int) string {
	if limit == nil || *limit == sched.NoLimit {
		return ""
	}
	return prefix + format.Int(*limit)
}

func memoryLimitText(limit *job.Bytes) string {
	if limit == nil || *limit == job.Bytes(sched.NoLimit) {
		return ""
	}
	var formatter format.Formatter // sacctmgr has no option that changes how sizes are written.
	return "mem=" + formatter.FormatMemory(*limit)
}
