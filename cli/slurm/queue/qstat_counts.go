package queue

// This file has qstat's counts of jobs, for each partition and for the whole cluster.

import (
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

// queueColumn is a column of qstat -Q. In qstat -B, a partition with no name stands for the cluster.
type queueColumn = pbsColumn[sched.Partition]

// printPBSQueues is qstat -Q, for the named partitions or for all.
func printPBSQueues(inv *command.Invocation, names []string) error {
	partitions, err := findPBSQueues(inv, names)
	if err != nil {
		return err
	}
	list, err := unfinishedJobs(inv)
	if err != nil {
		return err
	}
	columns := []queueColumn{
		{"Queue", -16, func(p sched.Partition) string { return p.Name }},
		{"Walltime", -9, func(p sched.Partition) string { return pbsLimit(p.MaxTime) }},
		{"Ena", 3, func(p sched.Partition) string { return strings.ToLower(format.YesNo(!p.Closed)) }},
	}
	printPBSTable(inv.Stdout, append(columns, countColumns(list.Jobs)...), slices.Values(partitions))
	return nil
}

// printPBSServer is qstat -B. Nextflow takes the server's name from it, and skips the line that starts with "Server".
func printPBSServer(inv *command.Invocation) error {
	list, err := unfinishedJobs(inv)
	if err != nil {
		return err
	}
	columns := []queueColumn{{"Server", -16, func(sched.Partition) string { return list.Cluster }}}
	printPBSTable(inv.Stdout, append(columns, countColumns(list.Jobs)...), slices.Values([]sched.Partition{{}}))
	return nil
}

// findPBSQueues returns the named partitions, or all.
func findPBSQueues(inv *command.Invocation, names []string) ([]sched.Partition, error) {
	cluster, err := query.Cluster(inv)
	if err != nil {
		return nil, err
	}
	partitions := cluster.Settings.Policy.Partitions
	for _, name := range names {
		if !slices.ContainsFunc(partitions, func(p sched.Partition) bool { return p.Name == name }) {
			return nil, fmt.Errorf("Unknown queue %.40q; qstat -Q lists them", name)
		}
	}
	return slices.DeleteFunc(partitions, func(p sched.Partition) bool { return !query.Allows(names, p.Name) }), nil
}

func unfinishedJobs(inv *command.Invocation) (api.JobList, error) {
	states := []job.State{job.Pending, job.Running, job.Suspended, job.Completing}
	return query.Jobs(inv, api.JobFilter{States: states, Brief: true})
}

func countColumns(jobs []*job.Job) []queueColumn {
	type key struct{ partition, state string } // An empty field stands for all.
	counts := map[key]int{}
	for _, j := range jobs {
		for _, state := range []string{pbsState(j), ""} {
			counts[key{"", state}] += j.Elements()
			if j.Partition != "" {
				counts[key{j.Partition, state}] += j.Elements()
			}
		}
	}
	count := func(header, state string) queueColumn {
		return queueColumn{header, -5, func(p sched.Partition) string { return format.Int(counts[key{p.Name, state}]) }}
	}
	return []queueColumn{
		count("Tot", ""), count("Que", "Q"), count("Run", "R"), count("Hld", "H"), count("Wat", "W"), count("Ext", "E"),
	}
}
