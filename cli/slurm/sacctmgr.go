package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

type ledgerQuery struct {
	style        reportStyle
	associations bool
}

func sacctmgrOptions() option.Table[ledgerQuery] {
	type q = ledgerQuery
	return slices.Concat(standardOptions[q]("-h --help"), styleOptions(func(q *q) *reportStyle { return &q.style }), option.Table[q]{
		option.Flag("-s --associations", "Add the limits to a list of users, as the word withassoc does.", func(q *q) *bool { return &q.associations }),
		option.Ignore[q]("-i --immediate", "Nothing can be changed."),
		option.Ignore[q]("-r --readonly", "Nothing can be changed."),
		option.Ignore[q]("-Q --quiet", "There is nothing less to print."),
		option.Ignore[q]("-v --verbose", "There is nothing more to print."),
		option.Refuse[q]("--json[=PARSER]", "use --parsable2"),
		option.Refuse[q]("--yaml[=PARSER]", "use --parsable2"),
	})
}

func sacctmgrDetails() string {
	return `The entities are user, association, qos, cluster, account and tres. Nothing can be changed: users need no
registering, any account or QOS is accepted as a label, and limits are set in the config file.
So the list of accounts is empty, and the one QOS, normal, shows the general limits.
`
}

// ledgerRow is the cells of one line, by the names of their fields.
type ledgerRow map[string]string

func ledgerFields() column.Fields[ledgerRow] {
	fields := blankFields[ledgerRow](`Account:10 Admin:9 AdminLevel:9 Cluster:10 ControlHost:15 ControlPort:12 Coordinators:20
		DefaultAccount:10 DefaultQOS:9 DefaultWCKey:10 Descr:20 Description:20 Fairshare:9 Flags:20 GraceTime:10 GrpCPUMins:11 GrpCPUs:8 GrpJobs:7
		GrpMem:7 GrpNodes:8 GrpSubmit:9 GrpSubmitJobs:9 GrpTRES:13 GrpTRESMins:13 GrpTRESRunMins:13 GrpWall:11 ID:6 MaxCPUMins:11 MaxCPUs:8 MaxCPUsPU:9
		MaxJobs:7 MaxJobsPA:9 MaxJobsPU:9 MaxJobsPerUser:9 MaxNodes:8 MaxSubmit:9 MaxSubmitJobs:9 MaxSubmitJobsPerUser:11 MaxSubmitPA:11 MaxSubmitPU:11
		MaxTRES:13 MaxTRESMins:13 MaxTRESPA:13 MaxTRESPU:13 MaxTRESPerJob:13 MaxTRESPerNode:14 MaxTRESPerUser:13 MaxWall:11 MaxWallDurationPerJob:11
		MinTRES:13 Name:10 Org:20 Organization:20 ParentName:10 Partition:10 Preempt:10 PreemptExemptTime:19 PreemptMode:11 Priority:10 QOS:20 QOSLevel:20
		RPC:5 Share:9 Type:8 UsageFactor:11 UsageThres:10 User:10`)
	// Many fields have a second, longer name.
	short := map[string]string{
		"AdminLevel": "Admin", "Description": "Descr", "Fairshare": "Share", "GrpSubmitJobs": "GrpSubmit", "MaxJobsPerUser": "MaxJobsPU",
		"MaxSubmitJobs": "MaxSubmit", "MaxSubmitJobsPerUser": "MaxSubmitPU", "MaxTRESPerJob": "MaxTRES", "MaxTRESPerUser": "MaxTRESPU",
		"MaxWallDurationPerJob": "MaxWall", "Organization": "Org", "QOSLevel": "QOS", "DefaultAccount": "Def Acct", "DefaultQOS": "Def QOS",
	}
	for i := range fields {
		name := cmp.Or(short[fields[i].Name], fields[i].Name)
		fields[i].Header, fields[i].Text = name, func(r ledgerRow) string { return r[name] }
	}
	return fields
}

// ledgerWords are the words after an entity.
type ledgerWords struct {
	format       string
	names        []string
	associations bool
}

func readLedgerWords(words []string) (w ledgerWords) {
	for _, word := range words {
		name, value, keyed := strings.Cut(word, "=")
		name = strings.ToLower(name)
		switch {
		case keyed && name != "" && strings.HasPrefix("format", name):
			w.format += value + ","
		case keyed && slices.Contains([]string{"user", "users", "name", "names"}, name):
			w.names = append(w.names, splitList(value)...)
		case keyed: // Every user belongs to this cluster, and may name any account.
		case strings.HasPrefix(name, "withassoc"):
			w.associations = true
		case !slices.Contains([]string{"where", "tree", "withcoord", "withdeleted", "wopl", "woplimits"}, name):
			w.names = append(w.names, splitList(word)...)
		}
	}
	return w
}

func sacctmgr(c *call) error {
	var q ledgerQuery
	words, err := readOptions(c, sacctmgrOptions(), &q)
	if err != nil {
		return err
	}
	if _, reads := findKeyword(append(words, "")[0], []keyword[bool]{{"show", 2, true}, {"list", 1, true}}); !reads || len(words) < 2 {
		return errors.New("only show and list are supported, as in: sacctmgr show qos. Users and accounts need no registering, and limits are set in the config file")
	}
	const limits = "MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,DefaultQOS"
	type entity struct {
		format string
		rows   func(*call, *api.ClusterView, ledgerWords) ([]ledgerRow, error)
	}
	w := readLedgerWords(words[2:])
	user := entity{"User,DefaultAccount,Admin", userRows}
	w.associations = w.associations || q.associations
	if w.associations {
		user.format += ",Cluster,Account,Partition,Share,Priority,MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS"
	}
	e, found := findKeyword(words[1], []keyword[entity]{
		{"users", 1, user},
		{"associations", 2, entity{"Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,QOS,DefaultQOS,GrpTRESRunMins", userRows}},
		{"accounts", 2, entity{"Account,Descr,Org", func(*call, *api.ClusterView, ledgerWords) ([]ledgerRow, error) { return nil, nil }}},
		{"clusters", 2, entity{"Cluster,ControlHost,ControlPort,RPC,Share,GrpJobs,GrpTRES,GrpSubmit," + limits, clusterRows}},
		{"qos", 1, entity{"Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags%40,UsageThres,UsageFactor,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall," +
			"MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,MaxJobsPU,MaxSubmitPU,MaxTRESPA,MaxJobsPA,MaxSubmitPA,MinTRES", qosRows}},
		{"tres", 2, entity{"Type,Name%15,ID", resourceRows}},
	})
	if !found {
		return fmt.Errorf("listing %.40q is not supported; there are user, association, qos, cluster, account and tres", words[1])
	}
	cluster, err := c.loadCluster()
	if err != nil {
		return err
	}
	rows, err := e.rows(c, &cluster, w)
	if err != nil {
		return err
	}
	return printFilled(c, ledgerFields(), cmp.Or(w.format, e.format), q.style, rows)
}

// limitCells shows the first bound of each kind that the tables set.
func limitCells(v *view, tables ...sched.Limits) ledgerRow {
	var l sched.Limits
	for _, t := range tables {
		l = sched.Limits{
			NodesPerJob: cmp.Or(l.NodesPerJob, t.NodesPerJob), RunningJobs: cmp.Or(l.RunningJobs, t.RunningJobs), QueuedJobs: cmp.Or(l.QueuedJobs, t.QueuedJobs),
			CPUs: cmp.Or(l.CPUs, t.CPUs), GPUs: cmp.Or(l.GPUs, t.GPUs), Memory: cmp.Or(l.Memory, t.Memory),
		}
	}
	bound := func(prefix string, n *int) string {
		if n == nil || *n == sched.NoLimit {
			return ""
		}
		return prefix + itoa(*n)
	}
	perUser := []string{bound("cpu=", l.CPUs), bound("gres/gpu=", l.GPUs)}
	if l.Memory != nil && *l.Memory != job.Bytes(sched.NoLimit) {
		perUser = append(perUser, "mem="+v.memory(*l.Memory))
	}
	return ledgerRow{
		"MaxJobs": bound("", l.RunningJobs), "MaxJobsPU": bound("", l.RunningJobs), "MaxSubmit": bound("", l.QueuedJobs), "MaxSubmitPU": bound("", l.QueuedJobs),
		"MaxNodes": bound("", l.NodesPerJob), "MaxTRES": bound("node=", l.NodesPerJob), "MaxCPUsPU": bound("", l.CPUs),
		"MaxTRESPU": strings.Join(slices.DeleteFunc(perUser, func(s string) bool { return s == "" }), ","),
	}
}

func userRows(c *call, cluster *api.ClusterView, w ledgerWords) ([]ledgerRow, error) {
	names := w.names
	if len(names) == 0 {
		standings, err := c.standings()
		if err != nil {
			return nil, err
		}
		for _, s := range standings {
			names = append(names, s.User)
		}
	}
	var rows []ledgerRow
	for _, name := range names {
		row := limitCells(c.newView(cluster.Now), cluster.Settings.Policy.UserLimits[name], cluster.Settings.Policy.Limits)
		row["User"], row["Name"], row["Cluster"], row["Share"], row["GrpTRES"], row["Admin"] = name, name, cluster.Settings.Cluster, "1", row["MaxTRESPU"], "None"
		if name == "root" {
			row["Admin"] = "Administrator"
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func clusterRows(_ *call, cluster *api.ClusterView, w ledgerWords) ([]ledgerRow, error) {
	if !allows(w.names, cluster.Settings.Cluster) {
		return nil, nil
	}
	row := ledgerRow{"Cluster": cluster.Settings.Cluster, "Name": cluster.Settings.Cluster, "Share": "1", "QOS": job.DefaultQOS}
	if at := slices.IndexFunc(cluster.Nodes, func(n api.Node) bool { return n.Name == cluster.Leader }); at >= 0 {
		row["ControlHost"], row["ControlPort"] = address(&cluster.Nodes[at])
	}
	return []ledgerRow{row}, nil
}

func qosRows(c *call, cluster *api.ClusterView, w ledgerWords) ([]ledgerRow, error) {
	if !allows(w.names, job.DefaultQOS) {
		return nil, nil
	}
	row := limitCells(c.newView(cluster.Now), cluster.Settings.Policy.Limits)
	row["Name"], row["ID"], row["Priority"], row["GraceTime"], row["PreemptMode"], row["UsageFactor"] = job.DefaultQOS, "1", "0", "00:00:00", "cluster", "1.000000"
	return []ledgerRow{row}, nil
}

func resourceRows(*call, *api.ClusterView, ledgerWords) ([]ledgerRow, error) {
	return []ledgerRow{
		{"Type": "cpu", "ID": "1"}, {"Type": "mem", "ID": "2"}, {"Type": "node", "ID": "4"}, {"Type": "billing", "ID": "5"}, {"Type": "gres", "Name": "gpu", "ID": "1001"},
	}, nil
}
