package config

// This file reads the tables that make up the scheduler's policy: [scheduling], [partitions], [limits] and [steps].

import (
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
	return sched.Policy{
		Order:          readChoice(scheduling, "order", sched.FairShort, sched.FairAge, sched.EASY, sched.FCFS),
		CPUsPerGPU:     valueOr(scheduling.count("cpus_per_gpu"), 0),
		CPUsKeptPerGPU: scheduling.count("cpus_kept_per_gpu"),
		PreemptGrace:   valueOr(scheduling.duration("preempt_grace", time.Second), defaultPreemptGrace),
		Partitions:     readPartitions(top.subtable("partitions")),
		Limits:         readLimits(limits),
		GroupLimits:    readLimitsByName(limits.subtable("groups")),
		UserLimits:     readLimitsByName(limits.subtable("users")),
		ExactSteps:     readChoice(steps, "share", "whole", "exact") == "exact",
		OverlapSteps:   valueOr(steps.boolean("overlap"), false),
		Resources:      readLicenses(top.subtable("licenses")),
	}
}

// readPartitions reads the tables within [partitions], in the order of their names. Exactly one must be the default.
func readPartitions(parent *table) []sched.Partition {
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
		partition := readPartition(t, name, len(names) == 1)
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
func readPartition(t *table, name string, isOnly bool) sched.Partition {
	partition := sched.Partition{
		Name:        name,
		Nodes:       t.words("nodes", parseNodeNames),
		Default:     valueOr(t.boolean("default"), isOnly),
		DefaultTime: t.timeLimit("default_time"),
		MaxTime:     t.timeLimit("max_time"),
		MinNodes:    valueOr(t.count("min_nodes"), 0),
		MaxNodes:    valueOr(t.count("max_nodes"), 0),
		Groups:      t.words("groups", splitWords),
		Preemptible: valueOr(t.boolean("preemptible"), false),
		Limits:      readLimits(t.subtable("limits")),

		GPUIdleLimit: valueOr(t.duration("gpu_idle_limit", time.Second), 0),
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
	}
}

func readLimits(t *table) sched.Limits {
	return sched.Limits{
		NodesPerJob: readLimit(t, "nodes_per_job", parseCount),
		RunningJobs: readLimit(t, "running_jobs", parseCount),
		QueuedJobs:  readLimit(t, "queued_jobs", parseCount),
		CPUs:        readLimit(t, "cpus", parseCount),
		GPUs:        readLimit(t, "gpus", parseCount),
		Memory:      readLimit(t, "memory", topology.ParseBytes),
	}
}

// readLimit also takes the word "unlimited", which lifts the limit that a more general table has set.
func readLimit[T ~int | ~int64](t *table, key string, parse func(string) (T, error)) *T {
	return readValue(t, key, func(text string) (T, error) {
		if strings.EqualFold(text, "unlimited") {
			return sched.NoLimit, nil
		}
		return parse(text)
	})
}

// readLimitsByName reads the tables within [limits.users] or [limits.groups]. It returns nil if there are none.
func readLimitsByName(parent *table) map[string]sched.Limits {
	names := parent.keys()
	if len(names) == 0 {
		return nil
	}
	limits := map[string]sched.Limits{}
	for _, name := range names {
		limits[name] = readLimits(parent.subtable(name))
	}
	return limits
}
