package importer

// This file ends the config file with comments that list each setting that was not carried over. Those that would
// make no difference are only named. The others are given in full, with what to do instead where that is known.
//
// The tables here are lists of words in lower case, with white space between them.

import (
	"fmt"
	"slices"
	"strings"
)

// unneededKeysPerLine keeps the comments that name unneeded settings short.
const unneededKeysPerLine = 5

// unneededPrefixes are the starts of the keys that configure the daemons and plugins that skerry does without.
const unneededPrefixes = `
	slurm auth cred crypto statesave accountingstorage jobacctgather jobcomp proctrack taskplugin selecttype
	switchtype mpidefault returntoservice grestypes plugindir messagetimeout tcptimeout treewidth
	communicationparameters fastschedule cachegroups debugflags logtimeformat schedulerport topologyplugin
	topologyparam routeplugin launchtype linkspeed port boards maxjobcount maxarraysize maxstepcount
	accountingstoreflags accountingstorejobcomment batchstarttimeout epilogmsgtime`

// alreadyTrue are whole settings that ask for what skerry does anyway.
const alreadyTrue = `
	oversubscribe=no shared=no hidden=no rootonly=no disablerootjobs=no exclusiveuser=no lln=no reqresv=no
	allowaccounts=all allowqos=all allocnodes=all preemptmode=off preempttype=preempt/none gracetime=0
	inactivelimit=0 waittime=0 overtimelimit=0 jobrequeue=1 tmpdisk=0 weight=1 accountingstorageenforce=0
	accountingstorageenforce=none enforcepartlimits=all enforcepartlimits=any enforcepartlimits=yes`

// adviceTable says what skerry has in place of the keys that start with certain prefixes. The first match counts.
var adviceTable = []struct{ prefixes, advice string }{
	{"defmemper", "a job that names no memory gets its CPUs' share of each node's"},
	{
		"maxmemper maxcpusper qos allowqos denyqos accountingstorageenforce",
		"set limits under [limits], or [partitions.NAME.limits]",
	},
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
	{
		"prologslurmctld epilogslurmctld taskprolog taskepilog srunprolog srunepilog",
		"the only hooks are prolog and epilog under [[nodes]]",
	},
	{"plugstack", "there are no SPANK plugins; the options of Pyxis are built in"},
	{"burstbuffer", "there are no burst buffers"},
	{"federation", "there is no federation"},
	{"scron", "there is no scrontab"},
	{"suspend resume", "nodes are not switched off and on"},
}

// writeUnused lists the settings that were not used, and returns how many of them matter.
func (c *converter) writeUnused() int {
	var lost []*setting
	var unneededKeys []string
	named := map[string]bool{} // Its keys are the unneeded ones, in lower case.
	for _, s := range c.settings {
		key := strings.ToLower(s.key)
		switch {
		case s.used:
			continue
		case !isUnneeded(s):
			lost = append(lost, s)
		case !named[key]:
			named[key] = true
			unneededKeys = append(unneededKeys, s.key)
		}
	}

	if len(lost) > 0 {
		c.out.section("# Not carried over:")
		for _, s := range lost[:min(len(lost), maxListedAsLost)] {
			c.out.comment("  " + describeLost(s))
		}
		if len(lost) > maxListedAsLost {
			c.out.comment(fmt.Sprintf("  and %d more", len(lost)-maxListedAsLost))
		}
	}
	if len(unneededKeys) > 0 {
		c.out.section("# Not carried over, and not needed:")
		for keys := range slices.Chunk(unneededKeys, unneededKeysPerLine) {
			c.out.comment("  " + strings.Join(keys, " "))
		}
	}
	return len(lost)
}

// isUnneeded reports whether leaving a setting out makes no difference to the cluster's users.
func isUnneeded(s *setting) bool {
	if slices.Contains(strings.Fields(alreadyTrue), strings.ToLower(s.key+"="+s.value)) {
		return true
	}
	return explanationOf(s) == "" && keyHasPrefix(s, unneededPrefixes)
}

// describeLost gives a setting with its file and line, and any explanation.
func describeLost(s *setting) string {
	text := fmt.Sprintf("%.200s=%.200s", s.key, s.value)
	if isPassword := strings.HasSuffix(strings.ToLower(s.key), "pass"); isPassword {
		text = s.key + "=..."
	}
	text = strings.TrimSpace(fmt.Sprintf("%.200s %s", s.subject, text))
	if explanation := explanationOf(s); explanation != "" {
		text += " (" + explanation + ")"
	}
	return fmt.Sprintf("%s: %s", s.location, text)
}

// explanationOf says why a setting was not carried over, or what to do instead. It is empty if neither is known.
func explanationOf(s *setting) string {
	if s.whyDropped != "" {
		return s.whyDropped
	}
	for _, row := range adviceTable {
		if keyHasPrefix(s, row.prefixes) {
			return row.advice
		}
	}
	return ""
}

func keyHasPrefix(s *setting, prefixes string) bool {
	key := strings.ToLower(s.key)
	return slices.ContainsFunc(strings.Fields(prefixes), func(prefix string) bool {
		return strings.HasPrefix(key, prefix)
	})
}
