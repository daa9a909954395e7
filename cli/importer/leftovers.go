package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The tables below hold the starts of keys, in lower case.

// needless are for the daemons and plugins that skerry does without.
const needless = `slurm auth cred crypto statesave accountingstorage jobacctgather jobcomp proctrack taskplugin selecttype switchtype mpidefault
	returntoservice grestypes plugindir messagetimeout tcptimeout treewidth communicationparameters fastschedule cachegroups debugflags
	logtimeformat schedulerport topologyplugin topologyparam routeplugin launchtype linkspeed port boards maxjobcount maxarraysize maxstepcount
	accountingstoreflags accountingstorejobcomment batchstarttimeout epilogmsgtime`

// asSkerryDoes are settings that ask for what skerry does anyway.
const asSkerryDoes = `oversubscribe=no shared=no hidden=no rootonly=no disablerootjobs=no exclusiveuser=no lln=no reqresv=no allowaccounts=all
	allowqos=all allocnodes=all preemptmode=off preempttype=preempt/none gracetime=0 inactivelimit=0 waittime=0 overtimelimit=0 jobrequeue=1
	tmpdisk=0 weight=1 accountingstorageenforce=0 accountingstorageenforce=none enforcepartlimits=all enforcepartlimits=any enforcepartlimits=yes`

func advice(key string) string {
	for _, entry := range [][2]string{
		{"defmemper", "a job that names no memory gets its CPUs' share of each node's"},
		{"maxmemper maxcpusper qos allowqos denyqos accountingstorageenforce", "set limits under [limits], or [partitions.NAME.limits]"},
		{"allowaccounts denyaccounts", "accounts are only labels; keep a partition to Unix groups with groups"},
		{"priority fairshare schedulerparameters", "order under [scheduling] picks how jobs are ranked"},
		{"oversubscribe shared", "jobs share nodes and never CPUs; a job takes whole nodes with --exclusive"},
		{"preempt", "mark a partition with preemptible = true"},
		{"gracetime", "set preempt_grace under [scheduling]"},
		{"mail", "set mail_command, which takes a message as `sendmail -t` does"},
		{"overtimelimit", "max_extension under [limits] lets owners add time"},
		{"weight", "a job goes where it fits best"},
		{"cpuspeclist", "keep CPUs for the system by lowering cpus"},
		{"downnodes", "take nodes out with scontrol update State=DRAIN"},
		{"prologslurmctld epilogslurmctld taskprolog taskepilog srunprolog srunepilog", "the only hooks are prolog and epilog under [[nodes]]"},
		{"suspend resume", "nodes are not switched off and on"},
	} {
		if startsWithAny(key, entry[0]) {
			return entry[1]
		}
	}
	return ""
}

func startsWithAny(key, starts string) bool {
	return slices.ContainsFunc(strings.Fields(starts), func(start string) bool { return strings.HasPrefix(key, start) })
}

// writeLeftovers lists the settings that nothing took, and counts those that matter.
func (s *site) writeLeftovers(settings []*setting) int {
	var lost, unneeded []string
	seen := map[string]bool{}
	for _, left := range settings {
		key := strings.ToLower(left.key)
		value := left.value
		if strings.HasSuffix(key, "pass") {
			value = "..."
		}
		remark := cmp.Or(left.remark, advice(key))
		switch {
		case left.taken:
		case slices.Contains(strings.Fields(asSkerryDoes), key+"="+strings.ToLower(value)), remark == "" && startsWithAny(key, needless):
			if !seen[key] {
				seen[key] = true
				unneeded = append(unneeded, left.key)
			}
		default:
			text := fmt.Sprintf("  %s: %s", left.place, strings.TrimSpace(left.owner+" "+left.key+"="+value))
			if remark != "" {
				text += " (" + remark + ")"
			}
			lost = append(lost, text)
		}
	}
	if len(lost) > 0 {
		s.header("# Not carried over:")
		for _, text := range lost {
			s.comment(text)
		}
	}
	if len(unneeded) > 0 {
		s.header("# Not carried over, and not needed:")
		for keys := range slices.Chunk(unneeded, 5) {
			s.comment("  " + strings.Join(keys, " "))
		}
	}
	return len(lost)
}
