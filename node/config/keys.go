package config

// This file turns settings back into the keys of the file and their values, so that Differences can name what changed
// in the admin's own terms, and Text can write a file. A test fails for a field of Settings that is missing here.

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/job"
	"skerry/sched"
	"skerry/topology"
)

// valuesByKey returns the text of each setting under its full key, such as "partitions.debug.max_time".
// Settings that have their zero value are left out.
func (s *Settings) valuesByKey() map[string]string {
	values := map[string]string{}
	for _, t := range s.tables() {
		for _, entry := range t.entries {
			values[t.fullKey(entry.key)] = formatValue(entry.value)
		}
	}
	var accounts []string
	for _, account := range s.Policy.Accounts {
		accounts = append(accounts, account.Name)
	}
	if accounts != nil {
		values["accounts"] = formatValue(accounts) // Their order matters too.
	}
	return values
}

// tables returns the tables of a file that has these settings. Each comes after the one that it is in.
func (s *Settings) tables() []*keyWriter {
	top := &keyWriter{tables: new([]*keyWriter)}
	*top.tables = append(*top.tables, top)
	top.set("cluster", s.Cluster)
	top.set("pretend_hardware", s.Pretend)
	top.set("admins", s.Admins)
	top.set("kill_wait", s.KillWait)
	top.set("node_timeout", s.NodeTimeout)
	top.set("keep_ended", s.KeepEnded)
	top.set("keep_history", s.KeepHistory)
	top.set("first_job_id", s.FirstJobID)
	top.set("mail_command", commandWords(s.MailCommand))
	notify := top.within("notify")
	notify.set("webhooks", describeWebhooks(s.Webhooks))
	if s.AdminWebhook != "" {
		notify.set("admin_webhook", describeWebhooks([]string{s.AdminWebhook})[0])
	}
	steps := top.within("steps")
	steps.set("always_extern", s.AlwaysExtern)
	limits := top.within("limits")
	limits.set("max_extension", s.MaxExtension)
	islands := top.within("islands")
	for _, island := range s.Islands {
		switches := []string{}
		for _, nodes := range island.Switches {
			switches = append(switches, topology.Compress(nodes))
		}
		islands.set(island.Name, switches)
	}
	for i := range s.Nodes {
		table := top.withinNamed("nodes")
		table.label = fmt.Sprintf("nodes[%d].", i+1)
		table.isItem = true
		table.setNodeTable(&s.Nodes[i])
	}
	top.setPolicy(&s.Policy, limits, steps)
	return *top.tables
}

// keyWriter collects the keys of one table.
type keyWriter struct {
	// tables is common to all the tables of a file.
	tables *[]*keyWriter
	// path is that of the table's header. label is what a list of differences puts before its keys.
	path  []string
	label string
	// isItem marks one of an array of tables, and mattersEmpty one that says something even without keys.
	isItem       bool
	mattersEmpty bool
	entries      []keyValue
}

type keyValue struct {
	key   string
	value any
}

// These types mark the values that a file spells in another way than a list of differences does.
type (
	commandWords []string
	percent      int
)

func (w *keyWriter) fullKey(key string) string { return w.label + key }

// within adds a table inside this one. It must be called only once for each.
func (w *keyWriter) within(path ...string) *keyWriter {
	label := w.fullKey(strings.Join(path, ".")) + "."
	inner := &keyWriter{tables: w.tables, path: slices.Concat(w.path, path), label: label}
	*w.tables = append(*w.tables, inner)
	return inner
}

// withinNamed is within for a table that the admin has declared, such as a partition.
func (w *keyWriter) withinNamed(path ...string) *keyWriter {
	inner := w.within(path...)
	inner.mattersEmpty = true
	return inner
}

// set adds a key unless its value is the zero of its type. A pointer to zero was written in the file, so it is added.
func (w *keyWriter) set(key string, value any) {
	reflected := reflect.ValueOf(value)
	if !reflected.IsZero() {
		w.entries = append(w.entries, keyValue{key, reflect.Indirect(reflected).Interface()})
	}
}

func formatValue(value any) string {
	switch value := value.(type) {
	case []string:
		return "[" + strings.Join(value, ", ") + "]"
	case commandWords:
		return formatValue([]string(value))
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case time.Duration:
		return job.FormatDuration(value)
	case int:
		if value == sched.NoLimit {
			return "unlimited"
		}
	case job.Bytes:
		if value == sched.NoLimit {
			return "unlimited"
		}
	}
	return fmt.Sprint(value)
}

const allNodes = "ALL"

// formatHostList writes a list of nodes in which nil stands for every node.
func formatHostList(names []string) string {
	if names == nil {
		return allNodes
	}
	return topology.Compress(names)
}

func (w *keyWriter) setPolicy(policy *sched.Policy, limits, steps *keyWriter) {
	scheduling := w.within("scheduling")
	scheduling.set("order", string(policy.Order))
	scheduling.set("cpus_per_gpu", policy.CPUsPerGPU)
	scheduling.set("cpus_kept_per_gpu", policy.CPUsKeptPerGPU)
	scheduling.set("preempt_grace", policy.PreemptGrace)
	if policy.ExactSteps {
		steps.set("share", "exact")
	}
	steps.set("overlap", policy.OverlapSteps)
	w.setDefaultMemory(policy.DefaultMemory)
	limits.setLimits(policy.Limits)
	limits.setLimitsByName(policy.UserLimits, policy.GroupLimits)
	licenses := w.within("licenses")
	for _, license := range policy.Resources {
		licenses.set(license.Resource.Name(), &license.Amount)
	}
	for i := range policy.Accounts {
		account := &policy.Accounts[i]
		w.withinNamed("accounts", account.Name).setAccount(account)
	}
	for i := range policy.Partitions {
		partition := &policy.Partitions[i]
		w.withinNamed("partitions", partition.Name).setPartition(partition)
	}
}

func (w *keyWriter) setPartition(partition *sched.Partition) {
	w.set("nodes", formatHostList(partition.Nodes))
	w.set("default", partition.Default)
	w.set("default_time", partition.DefaultTime)
	w.set("max_time", partition.MaxTime)
	w.set("min_nodes", partition.MinNodes)
	w.set("max_nodes", partition.MaxNodes)
	w.set("groups", partition.Groups)
	w.set("preemptible", partition.Preemptible)
	w.set("gpu_idle_limit", partition.GPUIdleLimit)
	w.set("priority", int64(partition.Priority)) // As an int, -1 would be written as unlimited.
	w.set("closed", partition.Closed)
	w.set("users", partition.Users)
	w.set("accounts", partition.Accounts)
	w.setDefaultMemory(partition.DefaultMemory)
	w.set("max_memory", partition.MaxMemory)
	limits := w.within("limits")
	limits.setLimits(partition.Limits)
	limits.setLimitsByName(partition.UserLimits, partition.GroupLimits)
}

func (w *keyWriter) setDefaultMemory(memory job.Bytes) {
	if memory == sched.NoMemory {
		w.set("default_memory", "none")
	} else {
		w.set("default_memory", memory)
	}
}

func (w *keyWriter) setAccount(account *sched.Account) {
	w.set("users", account.Users)
	w.set("groups", account.Groups)
	w.set("shares", account.Shares)
	w.within("limits").setLimits(account.Limits)
	if budget := account.Budget; budget != nil {
		table := w.within("budget")
		table.set("cpu_hours", budget.CPUHours)
		table.set("gpu_hours", budget.GPUHours)
		table.set("per", string(budget.Per))
	}
}

func (w *keyWriter) setLimitsByName(users, groups map[string]sched.Limits) {
	for _, user := range slices.Sorted(maps.Keys(users)) {
		w.withinNamed("users", user).setLimits(users[user])
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		w.withinNamed("groups", group).setLimits(groups[group])
	}
}

func (w *keyWriter) setLimits(limits sched.Limits) {
	w.set("nodes_per_job", limits.NodesPerJob)
	w.set("running_jobs", limits.RunningJobs)
	w.set("queued_jobs", limits.QueuedJobs)
	w.set("cpus", limits.CPUs)
	w.set("memory", limits.Memory)
	var gpus []string
	if limits.GPUs != nil {
		gpus = append(gpus, formatValue(*limits.GPUs))
	}
	for _, typed := range limits.GPUsOfType {
		gpus = append(gpus, typed.Name+":"+formatValue(int(typed.Count)))
	}
	w.set("gpus", strings.Join(gpus, ","))
}

func (w *keyWriter) setNodeTable(t *NodeTable) {
	w.set("names", formatHostList(t.Names))
	w.set("cpus", t.CPUs)
	w.set("memory", t.Memory)
	w.set("gpus", t.GPUs)
	gpuMemory := w.within("gpu_memory")
	for _, size := range t.GPUMemory {
		gpuMemory.set(size.Type, &size.Memory)
	}
	w.set("gpu_sharing", t.GPUSharing)
	resources := w.within("resources")
	for _, device := range t.Counted {
		resources.set(device.Name, &device.Count)
	}
	w.set("smt", string(t.SMT))
	w.set("voter", t.Voter)
	w.set("exclusive_limits", t.ExclusiveLimits)
	if t.SwapPercent != nil {
		w.set("swap", new(percent(*t.SwapPercent)))
	}
	w.set("max_processes", t.MaxProcesses)
	w.set("features", t.Features)
	w.set("scratch", t.Scratch)
	w.set("prolog", t.Prolog)
	w.set("epilog", t.Epilog)
	w.set("mounts", t.Mounts)
	w.set("health_command", t.HealthCommand)
	w.set("health_interval", t.HealthInterval)
	w.set("workstation", t.Workstation)
	w.set("reboot_command", t.RebootCommand)
}
