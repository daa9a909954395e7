package shape

// This file decides which keys of a cluster's file reach its sandbox. Both lists are in the form of config.Keys, and
// a test fails for a key that is in neither. Until it is added to one, such a key is left out.

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// carriedKeys say what the cluster looks like to a job's owner. Each stands for all that is beneath it too.
var carriedKeys = strings.Fields(`
	kill_wait node_timeout keep_ended default_memory
	islands licenses
	nodes.*.names nodes.*.cpus nodes.*.memory nodes.*.features nodes.*.smt
	nodes.*.gpus nodes.*.gpu_memory nodes.*.gpu_sharing nodes.*.resources
	nodes.*.exclusive_limits nodes.*.swap nodes.*.max_processes
	partitions.*.nodes partitions.*.default partitions.*.default_time partitions.*.max_time
	partitions.*.min_nodes partitions.*.max_nodes partitions.*.preemptible partitions.*.gpu_idle_limit
	partitions.*.priority partitions.*.closed partitions.*.default_memory partitions.*.max_memory
	partitions.*.limits.nodes_per_job partitions.*.limits.running_jobs partitions.*.limits.queued_jobs
	partitions.*.limits.cpus partitions.*.limits.gpus partitions.*.limits.memory
	limits.nodes_per_job limits.running_jobs limits.queued_jobs limits.cpus limits.gpus limits.memory
	limits.max_extension
	scheduling.order scheduling.cpus_per_gpu scheduling.cpus_kept_per_gpu scheduling.preempt_grace
	steps.share steps.overlap steps.always_extern`)

// omission is some keys that are left out for one reason. Each stands for all that is beneath it too.
type omission struct {
	keys   string
	reason string
}

var omissions = []omission{
	{
		"cluster secret secret_file peers port network web pretend_hardware keep_history first_job_id " +
			"nodes.*.scratch nodes.*.voter",
		"the sandbox has its own",
	},
	{
		"mail_command nodes.*.prolog nodes.*.epilog nodes.*.mounts nodes.*.health_command nodes.*.health_interval",
		"they belong to the cluster's own machines",
	},
	{"nodes.*.workstation nodes.*.reboot_command", "a sandbox's nodes are not machines"},
	{"notify", "tests must not post to the cluster's channels"},
	{
		"admins accounts partitions.*.users partitions.*.groups partitions.*.accounts limits.users limits.groups " +
			"partitions.*.limits.users partitions.*.limits.groups",
		"whoever runs the tests may use every partition and account, under the general limits",
	},
}

// table is a TOML table as the library decodes it.
type table = map[string]any

// keyFilter copies what may be carried over, and remembers the rest.
type keyFilter struct {
	// leftOut has the keys that were not copied, in the form of the lists.
	leftOut map[string]bool
}

// carryOver returns a copy of a checked file with only the carried keys, and a note for each reason to leave some out.
// The [[nodes]] tables of the copy are a []table.
func carryOver(file table) (carried table, notes []string) {
	filter := keyFilter{leftOut: map[string]bool{}}
	carried = filter.copyTable(file, "")
	for _, group := range omissions {
		notes = append(notes, filter.takeNote(strings.Fields(group.keys), group.reason)...)
	}
	undecided := slices.Sorted(maps.Keys(filter.leftOut))
	return carried, append(notes, filter.takeNote(undecided, "a sandbox cannot use them")...)
}

// copyTable copies the table whose keys start with a prefix.
func (f keyFilter) copyTable(values table, prefix string) table {
	copied := table{}
	for name, value := range values {
		key := prefix + name
		if prefix == "partitions." {
			key = prefix + "*"
		}
		inner, isTable := value.(table)
		switch {
		case slices.Contains(carriedKeys, key):
			copied[name] = value
		case key == "nodes":
			copied[name] = f.copyNodeTables(value)
		case isTable && hasCarriedKeys(key):
			copied[name] = f.copyTable(inner, key+".")
		default:
			f.leftOut[key] = true
		}
	}
	return copied
}

// copyNodeTables takes a lone [nodes] table for a list of one, as package config does.
func (f keyFilter) copyNodeTables(value any) []table {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	var tables []table
	for _, item := range list {
		tables = append(tables, f.copyTable(item.(table), "nodes.*."))
	}
	return tables
}

func hasCarriedKeys(tableKey string) bool {
	return slices.ContainsFunc(carriedKeys, func(key string) bool { return strings.HasPrefix(key, tableKey+".") })
}

// takeNote names those of the keys that were left out, and forgets them. It returns no note if there are none.
func (f keyFilter) takeNote(keys []string, reason string) []string {
	var names []string
	for _, key := range keys {
		if f.leftOut[key] {
			delete(f.leftOut, key)
			names = append(names, strings.TrimPrefix(strings.TrimPrefix(key, "nodes.*."), "partitions.*."))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"left out " + listOf(names) + ": " + reason}
}

// listOf joins words for a note, and only counts those past the first few.
func listOf(words []string) string {
	const maxListed = 30
	if len(words) > maxListed {
		return strings.Join(words[:maxListed], ", ") + " and " + strconv.Itoa(len(words)-maxListed) + " more"
	}
	return strings.Join(words, ", ")
}
