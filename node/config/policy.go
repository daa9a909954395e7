package config

import (
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/sched"
	"skerry/topology"
)

func readPolicy(top, limits, steps *table) sched.Policy {
	scheduling := top.sub("scheduling")
	return sched.Policy{
		Order:          choice(scheduling, "order", sched.FairShort, sched.FairAge, sched.EASY, sched.FCFS),
		CPUsPerGPU:     or(scheduling.count("cpus_per_gpu"), 0),
		CPUsKeptPerGPU: scheduling.count("cpus_kept_per_gpu"),
		PreemptGrace:   scheduling.period("preempt_grace", time.Second, 30*time.Second),
		Partitions:     readPartitions(top.sub("partitions")),
		Limits:         readLimits(limits),
		GroupLimits:    readNamedLimits(limits.sub("groups")),
		UserLimits:     readNamedLimits(limits.sub("users")),
		ExactSteps:     choice(steps, "share", "whole", "exact") == "exact",
		OverlapSteps:   or(steps.flag("overlap"), false),
	}
}

func readPartitions(all *table) []sched.Partition {
	var partitions []sched.Partition
	isDefault := func(p sched.Partition) bool { return p.Default }
	for _, name := range all.keys() {
		t := all.sub(name)
		p := sched.Partition{
			Name: name, Nodes: t.words("nodes", nodeNames), Default: or(t.flag("default"), len(all.values) == 1),
			DefaultTime: t.span("default_time"), MaxTime: t.span("max_time"),
			MinNodes: or(t.count("min_nodes"), 0), MaxNodes: or(t.count("max_nodes"), 0),
			Groups: t.words("groups", splitWords), Preemptible: or(t.flag("preemptible"), false), Limits: readLimits(t.sub("limits")),
		}
		if slices.Contains(p.Nodes, "ALL") {
			p.Nodes = nil
		}
		switch err := CheckName(name); {
		case err != nil:
			all.fail(name, "%v", err)
		case p.Default && slices.ContainsFunc(partitions, isDefault):
			t.fail("default", "%s and %s are both the default; keep one", partitions[slices.IndexFunc(partitions, isDefault)].Name, name)
		case p.MaxTime > 0 && p.DefaultTime > p.MaxTime:
			t.fail("default_time", "default_time is over max_time, %s; lower it", job.FormatDuration(p.MaxTime))
		case p.MaxNodes > 0 && p.MinNodes > p.MaxNodes:
			t.fail("min_nodes", "min_nodes is over max_nodes, %d; lower it", p.MaxNodes)
		}
		partitions = append(partitions, p)
	}
	if len(partitions) == 0 {
		return []sched.Partition{{Name: "main", Default: true}}
	}
	if !slices.ContainsFunc(partitions, isDefault) {
		all.fail("", "no partition is the default; give one of %s the line default = true", strings.Join(all.keys(), ", "))
	}
	return partitions
}

func readLimits(t *table) sched.Limits {
	count := func(key string) *int { return parsed(t, key, orUnlimited(between(0, maxCount))) }
	return sched.Limits{
		NodesPerJob: count("nodes_per_job"), RunningJobs: count("running_jobs"), QueuedJobs: count("queued_jobs"),
		CPUs: count("cpus"), GPUs: count("gpus"), Memory: parsed(t, "memory", orUnlimited(topology.ParseBytes)),
	}
}

func orUnlimited[T ~int | ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(s string) (T, error) {
		if strings.EqualFold(s, "unlimited") {
			return sched.NoLimit, nil
		}
		return parse(s)
	}
}

func readNamedLimits(all *table) map[string]sched.Limits {
	if len(all.values) == 0 {
		return nil
	}
	limits := map[string]sched.Limits{}
	for _, name := range all.keys() {
		limits[name] = readLimits(all.sub(name))
	}
	return limits
}
