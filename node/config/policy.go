package config

// This file reads the tables that make up the scheduler's policy: [scheduling], [partitions] and [steps].

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/sched"
	"skerry/topology"
)

const (
	defaultPreemptGrace = 30 * time.Second
	// defaultPartition names the one partition of a file that declares none.
	defaultPartition = "main"
)

// readPolicy is given the tables [limits] and [steps] because its caller reads keys from them too. A table must be
// opened only once, or each opening would report the keys of the other as unknown.
func readPolicy(top, limits, steps *table) sched.Policy {
	scheduling := top.subtable("scheduling")
	accounts := readAccounts(top.subtable("accounts"))
	return sched.Policy{
		Order:          readChoice(scheduling, "order", sched.FairShort, sched.FairAge, sched.EASY, sched.FCFS),
		CPUsPerGPU:     valueOr(scheduling.count("cpus_per_gpu"), 0),
		CPUsKeptPerGPU: scheduling.count("cpus_kept_per_gpu"),
		PreemptGrace:   valueOr(scheduling.duration("preempt_grace", time.Second), defaultPreemptGrace),
		Partitions:     readPartitions(top.subtable("partitions"), accounts),
		Accounts:       accounts,
		DefaultMemory:  valueOr(readValue(top, "default_memory", parseDefaultMemory), 0),
		Limits:         readLimits(limits),
		GroupLimits:    readLimitsByName(limits.subtable("groups")),
		UserLimits:     readLimitsByName(limits.subtable("users")),
		ExactSteps:     readChoice(steps, "share", "whole", "exact") == "exact",
		OverlapSteps:   valueOr(steps.boolean("overlap"), false),
		Resources:      readLicenses(top.subtable("licenses")),
	}
}

// readPartitions reads the tables within [partitions], in the order of their names. Exactly one must be the default.
func readPartitions(parent *table, accounts []sched.Account) []sched.Partition {
	names := parent.keys()
	if len(names) == 0 {
		return []sched.Partition{{Name: defaultPartition, Default: true}}
	}
	if len(names) > maxPartitions {
		const format = "there are %d partitions, over the limit of %d; merge those that have the same nodes"
		parent.fail("", format, len(names), maxPartitions)
		parent.knownKeys = names
		return nil
	}
	var partitions []sched.Partition
	for _, name := range names {
		t := parent.subtable(name)
		partition := readPartition(t, name, len(names) == 1, accounts)
		if err := CheckName(name); err != nil {
			parent.fail(name, "%v", err)
		} else {
			checkPartition(t, &partition, partitions)
		}
		partitions = append(partitions, partition)
	}
	if !slices.ContainsFunc(partitions, isDefault) {
		const format = "no partition is the default; give one of %s the line default = true"
		parent.fail("", format, strings.Join(names, ", "))
	}
	return partitions
}

func isDefault(partition sched.Partition) bool {
	return partition.Default
}

// readPartition reads one partition. If it is the only one, it is the default without saying so.
func readPartition(t *table, name string, isOnly bool, accounts []sched.Account) sched.Partition {
	limits := t.subtable("limits")
	partition := sched.Partition{
		Name:        name,
		Nodes:       t.words("nodes", parseNodeNames),
		Default:     valueOr(t.boolean("default"), isOnly),
		DefaultTime: t.timeLimit("default_time"),
		MaxTime:     t.timeLimit("max_time"),
		MinNodes:    valueOr(t.count("min_nodes"), 0),
		MaxNodes:    valueOr(t.count("max_nodes"), 0),
		Preemptible: valueOr(t.boolean("preemptible"), false),
		Priority:    valueOr(readValue(t, "priority", parsePriority), 0),
		Closed:      valueOr(t.boolean("closed"), false),

		Users:    t.words("users", splitWords),
		Groups:   t.words("groups", splitWords),
		Accounts: readAccountNames(t, "accounts", accounts),

		Limits:      readLimits(limits),
		GroupLimits: readLimitsByName(limits.subtable("groups")),
		UserLimits:  readLimitsByName(limits.subtable("users")),

		DefaultMemory: valueOr(readValue(t, "default_memory", parseDefaultMemory), 0),
		MaxMemory:     valueOr(readValue(t, "max_memory", parseMaxMemory), 0),
		GPUIdleLimit:  valueOr(t.duration("gpu_idle_limit", time.Second), 0),
	}
	if slices.Contains(partition.Nodes, "ALL") {
		partition.Nodes = nil
	}
	return partition
}

// checkPartition records an error if the keys of a partition contradict each other or an earlier partition.
func checkPartition(t *table, partition *sched.Partition, earlier []sched.Partition) {
	otherDefault := slices.IndexFunc(earlier, isDefault)
	switch {
	case partition.Default && otherDefault >= 0:
		t.fail("default", "%s and %s are both the default; keep one", earlier[otherDefault].Name, partition.Name)
	case partition.MaxTime > 0 && partition.DefaultTime > partition.MaxTime:
		t.fail("default_time", "default_time is over max_time, %s; lower it", job.FormatDuration(partition.MaxTime))
	case partition.MaxNodes > 0 && partition.MinNodes > partition.MaxNodes:
		t.fail("min_nodes", "min_nodes is over max_nodes, %d; lower it", partition.MaxNodes)
	case partition.MaxMemory > 0 && partition.DefaultMemory == sched.NoMemory:
		t.fail("default_memory", `with "none", a job that names no memory would escape max_memory; give a size`)
	case partition.MaxMemory > 0 && partition.DefaultMemory > partition.MaxMemory:
		t.fail("default_memory", "default_memory is over max_memory, %s; lower it", partition.MaxMemory)
	case partition.IsForEveryone() && (partition.Users != nil || partition.Accounts != nil):
		t.fail("", "nobody may use partition %s, since its list is empty; name someone, or leave the list out, "+
			"or write closed = true", partition.Name)
	}
}

// parsePriority takes the range of Slurm's PriorityTier, and as much below zero.
func parsePriority(text string) (int, error) {
	const most = 65533
	return parseIntBetween(text, -most, most)
}

func parseDefaultMemory(text string) (job.Bytes, error) {
	if strings.EqualFold(text, "none") {
		return sched.NoMemory, nil
	}
	size, err := parseMemoryPerCPU(text)
	if err != nil {
		return 0, fmt.Errorf(`%w; or write "none"`, err)
	}
	return size, nil
}

func parseMaxMemory(text string) (job.Bytes, error) {
	if strings.EqualFold(text, "unlimited") {
		return 0, nil
	}
	return parseMemoryPerCPU(text)
}

// parseMemoryPerCPU refuses a size so small that its unit must have been forgotten.
func parseMemoryPerCPU(text string) (job.Bytes, error) {
	const least = 10 * topology.MiB
	size, err := topology.ParseBytes(text)
	if err == nil && size < least {
		return 0, fmt.Errorf(`%s is too little for a CPU; write the size with its unit, such as "4G"`, size)
	}
	return size, err
}
