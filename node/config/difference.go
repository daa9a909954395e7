package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/sched"
	"skerry/topology"
)

// Differences says what a reload changes, a line for each key. It is empty only for equal settings.
func Differences(old, updated *Settings) []string {
	before := old.Keys()
	after := updated.Keys()
	all := maps.Clone(before)
	maps.Copy(all, after)
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		was, had := before[key]
		switch now, has := after[key]; {
		case !had:
			lines = append(lines, fmt.Sprintf("+ %s = %s", key, now))
		case !has:
			lines = append(lines, fmt.Sprintf("- %s = %s", key, was))
		case was != now:
			lines = append(lines, fmt.Sprintf("~ %s = %s (was %s)", key, now, was))
		}
	}
	if len(lines) == 0 && old.Digest() != updated.Digest() {
		lines = []string{"~ settings that differ only in their finer digits"}
	}
	return lines
}

// Unapplied names the keys that differ and that no reload changes. It gives no values, since one is the secret.
func Unapplied(started, updated *Local) (keys []string) {
	for key, same := range map[string]bool{
		"secret": slices.Equal(started.Secret, updated.Secret), "peers": slices.Equal(started.Peers, updated.Peers),
		"port": started.Port == updated.Port, "network": started.Network == updated.Network, "web.listen": started.WebListen == updated.WebListen,
		"web.hosts": slices.Equal(started.WebHosts, updated.WebHosts),
	} {
		if !same {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Keys gives the settings that are in force by the keys of the file, such as "partitions.debug.max_time".
func (s *Settings) Keys() map[string]string {
	k := keyTexts{}
	p := &s.Policy
	k.add("", "cluster", s.Cluster, "pretend_hardware", s.Pretend, "admins", s.Admins, "kill_wait", s.KillWait, "node_timeout", s.NodeTimeout,
		"keep_ended", s.KeepEnded, "keep_history", s.KeepHistory, "mail_command", s.MailCommand)
	k.add("scheduling.", "order", string(p.Order), "cpus_per_gpu", p.CPUsPerGPU, "cpus_kept_per_gpu", p.CPUsKeptPerGPU, "preempt_grace", p.PreemptGrace)
	if p.ExactSteps {
		k.add("steps.", "share", "exact")
	}
	k.add("steps.", "overlap", p.OverlapSteps, "always_extern", s.AlwaysExtern)
	k.add("limits.", "max_extension", s.MaxExtension)
	k.addLimits("limits.", p.Limits)
	for name, limits := range p.GroupLimits {
		k.addLimits("limits.groups."+name+".", limits)
	}
	for name, limits := range p.UserLimits {
		k.addLimits("limits.users."+name+".", limits)
	}
	for _, island := range s.Islands {
		var switches []string
		for _, nodes := range island.Switches {
			switches = append(switches, topology.Compress(nodes))
		}
		k.add("islands.", island.Name, switches)
	}
	for _, p := range p.Partitions {
		k.add("partitions."+p.Name+".", "nodes", hostList(p.Nodes), "default", p.Default, "default_time", p.DefaultTime, "max_time", p.MaxTime,
			"min_nodes", p.MinNodes, "max_nodes", p.MaxNodes, "groups", p.Groups, "preemptible", p.Preemptible)
		k.addLimits("partitions."+p.Name+".limits.", p.Limits)
	}
	for i, t := range s.Nodes {
		k.add(fmt.Sprintf("nodes[%d].", i+1), "names", hostList(t.Names), "cpus", t.CPUs, "memory", t.Memory, "gpus", t.GPUs, "smt", string(t.SMT),
			"voter", t.Voter, "exclusive_limits", t.ExclusiveLimits, "swap", t.SwapPercent, "max_processes", t.MaxProcesses, "features", t.Features,
			"scratch", t.Scratch, "prolog", t.Prolog, "epilog", t.Epilog, "mounts", t.Mounts, "health_command", t.HealthCommand, "health_interval", t.HealthInterval)
	}
	return k
}

func hostList(names []string) string {
	if names == nil {
		return "ALL"
	}
	return topology.Compress(names)
}

type keyTexts map[string]string

func (k keyTexts) addLimits(prefix string, l sched.Limits) {
	k.add(prefix, "nodes_per_job", l.NodesPerJob, "running_jobs", l.RunningJobs, "queued_jobs", l.QueuedJobs, "cpus", l.CPUs, "gpus", l.GPUs, "memory", l.Memory)
}

// add takes keys and values in turn, and leaves out those that are not set.
func (k keyTexts) add(prefix string, pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		key := prefix + fmt.Sprint(pair[0])
		value := reflect.ValueOf(pair[1])
		if value.IsZero() {
			continue
		}
		switch v := reflect.Indirect(value).Interface(); {
		case v == any(sched.NoLimit) || v == any(job.Bytes(sched.NoLimit)):
			k[key] = "unlimited"
		case value.Kind() == reflect.Slice:
			k[key] = "[" + strings.Join(pair[1].([]string), ", ") + "]"
		case value.Type() == reflect.TypeFor[time.Duration]():
			k[key] = job.FormatDuration(time.Duration(value.Int()))
		default:
			k[key] = fmt.Sprint(v)
		}
	}
}
