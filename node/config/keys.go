package config

// This file turns settings back into the keys of the file and their values as text, so that Differences can name
// what changed in the admin's own terms. A test fails for a field of Settings that is missing here.

import (
	"fmt"
	"reflect"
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
	top := keyWriter{values: map[string]string{}}
	top.set("cluster", s.Cluster)
	top.set("pretend_hardware", s.Pretend)
	top.set("admins", s.Admins)
	top.set("kill_wait", s.KillWait)
	top.set("node_timeout", s.NodeTimeout)
	top.set("keep_ended", s.KeepEnded)
	top.set("keep_history", s.KeepHistory)
	top.set("mail_command", s.MailCommand)
	top.set("notify.webhooks", describeWebhooks(s.Webhooks))
	top.set("steps.always_extern", s.AlwaysExtern)
	top.set("limits.max_extension", s.MaxExtension)
	top.setPolicy(&s.Policy)
	for _, island := range s.Islands {
		var switches []string
		for _, nodes := range island.Switches {
			switches = append(switches, topology.Compress(nodes))
		}
		top.set("islands."+island.Name, switches)
	}
	for i := range s.Nodes {
		top.within(fmt.Sprintf("nodes[%d]", i+1)).setNodeTable(&s.Nodes[i])
	}
	return top.values
}

// keyWriter adds the keys of one table to a map that all tables have in common.
type keyWriter struct {
	values map[string]string
	// prefix is the table's path with a final dot, or empty for the top of the file.
	prefix string
}

// within returns the writer for a table inside this one.
func (w keyWriter) within(table string) keyWriter {
	return keyWriter{values: w.values, prefix: w.prefix + table + "."}
}

// set adds a key unless its value is the zero of its type. A pointer to zero was written in the file, so it is added.
func (w keyWriter) set(key string, value any) {
	reflected := reflect.ValueOf(value)
	if reflected.IsZero() {
		return
	}
	w.values[w.prefix+key] = formatValue(reflect.Indirect(reflected).Interface())
}

func formatValue(value any) string {
	switch value := value.(type) {
	case []string:
		return "[" + strings.Join(value, ", ") + "]"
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

// formatHostList writes a list of nodes in which nil stands for every node.
func formatHostList(names []string) string {
	if names == nil {
		return "ALL"
	}
	return topology.Compress(names)
}

func (w keyWriter) setPolicy(policy *sched.Policy) {
	w.set("scheduling.order", string(policy.Order))
	w.set("scheduling.cpus_per_gpu", policy.CPUsPerGPU)
	w.set("scheduling.cpus_kept_per_gpu", policy.CPUsKeptPerGPU)
	w.set("scheduling.preempt_grace", policy.PreemptGrace)
	if policy.ExactSteps {
		w.set("steps.share", "exact")
	}
	w.set("steps.overlap", policy.OverlapSteps)
	w.setDefaultMemory(policy.DefaultMemory)
	w.within("limits").setLimits(policy.Limits)
	w.within("limits").setLimitsByName(policy.UserLimits, policy.GroupLimits)
	for _, license := range policy.Resources {
		w.set("licenses."+license.Resource.Name(), &license.Amount)
	}
	var accounts []string
	for i := range policy.Accounts {
		account := &policy.Accounts[i]
		accounts = append(accounts, account.Name)
		w.within("accounts." + account.Name).setAccount(account)
	}
	w.set("accounts", accounts) // Their order matters too.
	for i := range policy.Partitions {
		partition := &policy.Partitions[i]
		w.within("partitions." + partition.Name).setPartition(partition)
	}
}

func (w keyWriter) setPartition(partition *sched.Partition) {
	w.set("nodes", formatHostList(partition.Nodes))
	w.set("default", partition.Default)
	w.set("default_time", partition.DefaultTime)
	w.set("max_time", partition.MaxTime)
	w.set("min_nodes", partition.MinNodes)
	w.set("max_nodes", partition.MaxNodes)
	w.set("groups", partition.Groups)
	w.set("preemptible", partition.Preemptible)
	w.set("gpu_idle_limit", partition.GPUIdleLimit)
	if partition.Priority != 0 {
		w.set("priority", strconv.Itoa(partition.Priority)) // As a number, -1 would be written as unlimited.
	}
	w.set("closed", partition.Closed)
	w.set("users", partition.Users)
	w.set("accounts", partition.Accounts)
	w.setDefaultMemory(partition.DefaultMemory)
	w.set("max_memory", partition.MaxMemory)
	w.within("limits").setLimits(partition.Limits)
	w.within("limits").setLimitsByName(partition.UserLimits, partition.GroupLimits)
}

func (w keyWriter) setDefaultMemory(memory job.Bytes) {
	if memory == sched.NoMemory {
		w.set("default_memory", "none")
	} else {
		w.set("default_memory", memory)
	}
}

func (w keyWriter) setAccount(account *sched.Account) {
	w.set("users", account.Users)
	w.set("groups", account.Groups)
	w.set("shares", account.Shares)
	w.within("limits").setLimits(account.Limits)
	if budget := account.Budget; budget != nil {
		w.set("budget.cpu_hours", budget.CPUHours)
		w.set("budget.gpu_hours", budget.GPUHours)
		w.set("budget.per", string(budget.Per))
	}
}

func (w keyWriter) setLimitsByName(users, groups map[string]sched.Limits) {
	for user, limits := range users {
		w.within("users." + user).setLimits(limits)
	}
	for group, limits := range groups {
		w.within("groups." + group).setLimits(limits)
	}
}

func (w keyWriter) setLimits(limits sched.Limits) {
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

func (w keyWriter) setNodeTable(t *NodeTable) {
	w.set("names", formatHostList(t.Names))
	w.set("cpus", t.CPUs)
	w.set("memory", t.Memory)
	w.set("gpus", t.GPUs)
	for _, size := range t.GPUMemory {
		w.set("gpu_memory."+size.Type, &size.Memory)
	}
	w.set("gpu_sharing", t.GPUSharing)
	for _, device := range t.Counted {
		w.set("resources."+device.Name, &device.Count)
	}
	w.set("smt", string(t.SMT))
	w.set("voter", t.Voter)
	w.set("exclusive_limits", t.ExclusiveLimits)
	w.set("swap", t.SwapPercent)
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
