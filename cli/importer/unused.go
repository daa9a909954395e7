package importer

// This file knows the settings that are never carried over: which make no difference, and what to do about the others.
//
// The tables here are lists of words in lower case, with white space between them.

import (
	"slices"
	"strings"
)

// unneededKeysPerLine keeps the comments that name unneeded settings short.
const unneededKeysPerLine = 5

// unneededPrefixes are the starts of the keys that configure the daemons and plugins that skerry does without.
const unneededPrefixes = `
	slurm auth cred crypto jobcredential statesave accountingstorage jobacctgather jobcomp taskplugin
	mpidefault grestypes plugindir messagetimeout tcptimeout treewidth maxjobid
	communicationparameters fastschedule cachegroups debugflags logtimeformat schedulerport topologyplugin
	routeplugin launchtype linkspeed port boards srunportrange getenvtimeout jobcheckpoint
	accountingstoreflags accountingstorejobcomment batchstarttimeout epilogmsgtime
	cgroup ignoresystemd systemdtimeout enablecontrollers minramspace`

// alreadyTrue are whole settings that ask for what skerry does anyway.
const alreadyTrue = `
	oversubscribe=no oversubscribe=force:1 shared=no shared=force:1 hidden=no rootonly=no disablerootjobs=no
	exclusiveuser=no lln=no reqresv=no allowaccounts=all allowqos=all allocnodes=all preemptmode=off
	preempttype=preempt/none gracetime=0 inactivelimit=0 waittime=0 overtimelimit=0 tmpdisk=0 weight=1
	enforcepartlimits=all enforcepartlimits=any enforcepartlimits=yes jobcomptype=jobcomp/none switchtype=switch/none
	proctracktype=proctrack/cgroup returntoservice=2 priorityjobfactor=1 prioritydecayhalflife=7-0
	priorityusageresetperiod=none maxcpuspernode=unlimited propagateresourcelimitsexcept=memlock usepam=0
	allowedramspace=100 maxrampercent=100 maxswappercent=100 constrainkmemspace=no taskaffinity=no
	qos=normal defaultqos=normal adminlevel=none propagateresourcelimits=all`

// adviceTable says what skerry has in place of the keys that start with certain prefixes. The first match counts.
var adviceTable = []struct{ prefixes, advice string }{
	{"defmemper maxmemper", "memory is set for each CPU, by default_memory and a partition's max_memory"},
	{"allowqos denyqos", "a QOS keeps nobody out of a partition; give it users, groups or accounts"},
	{"qos defaultqos", "a QOS is a free label; set its limits under [limits], or [partitions.NAME.limits]"},
	{"allocnodes reqresv", "a partition takes jobs from any node, and without a reservation"},
	{"allowaccounts denyaccounts rootonly", "give a partition users, groups or accounts"},
	{"maxwall", "a time limit belongs to a partition; set its max_time"},
	{"maxcpusper maxtres maxjobsaccrue grp", "there is no such limit; docs/configuration.md lists those that exist"},
	{"maxjobcount maxarraysize maxstepcount", "the bounds are fixed; queued_jobs under [limits] bounds a user's queue"},
	{"adminlevel coordinator", "only root and the Unix groups in admins may act on other users' jobs"},
	{"priorityjobfactor", "a partition has no weight; its priority puts all of its jobs first"},
	{"priority fairshare schedulerparameters", "order under [scheduling] picks how jobs are ranked"},
	{"oversubscribe shared", "jobs share nodes and never CPUs; a job takes whole nodes only with --exclusive"},
	{"exclusiveuser", "users share nodes, unless a job says --exclusive=user"},
	{"preempt", "no job is preempted, unless you mark its partition with preemptible = true"},
	{"gracetime", "set preempt_grace under [scheduling]"},
	{"mail", "set mail_command, which takes a message as `sendmail -t` does"},
	{"overtimelimit", "a job ends at its time limit; max_extension under [limits] lets owners add time"},
	{"enforcepartlimits", "a job that is over its partition's limits is refused, and does not wait"},
	{"weight lln", "a job goes to the fullest nodes that it fits, and nodes have no weight"},
	{"cpuspeclist", "keep CPUs for the system by lowering cpus"},
	{"downnodes", "take nodes out with scontrol update State=DRAIN"},
	{"returntoservice", "a node that was down or has rebooted returns to service by itself"},
	{"proctracktype", "the processes that a job leaves behind end with it, also those of nohup and tmux"},
	{"jobcomptype", "nothing is run or written when a job ends; use sacct, or epilog under [[nodes]]"},
	{"jobsubmit clifilter", "no plugin checks or changes the jobs that are submitted"},
	{"privatedata", "every user sees which jobs there are, and their usage"},
	{"authalttypes", "the REST routes are off until listen and sign_in are set under [web]"},
	{"topologyparam", "no job spans islands unless it says --span-islands"},
	{"allowedramspace maxrampercent", "a job is held to exactly the memory that it has booked"},
	{"taskpluginparam", "tasks are bound as srun's --cpu-bind says"},
	{
		"prologslurmctld epilogslurmctld taskprolog taskepilog srunprolog srunepilog slurmctldprimary",
		"the only hooks are prolog and epilog under [[nodes]]",
	},
	{"plugstack", "there are no SPANK plugins; the options of Pyxis are built in"},
	{"burstbuffer", "there are no burst buffers"},
	{"federation", "there is no federation"},
	{"scron", "there is no scrontab"},
	{"suspend resume", "nodes are not switched off and on"},
}

// writeUnneeded names the settings that were not used, and make no difference.
func (c *converter) writeUnneeded() {
	var keys []string
	named := map[string]bool{} // Its keys are in lower case.
	for _, s := range c.settings {
		key := strings.ToLower(s.key)
		if !s.used && !named[key] && len(keys) < maxListedAsLost && isUnneeded(s) {
			named[key] = true
			keys = append(keys, s.key)
		}
	}
	if len(keys) == 0 {
		return
	}
	c.out.section("# Not carried over, and not needed:")
	for row := range slices.Chunk(keys, unneededKeysPerLine) {
		c.out.comment("  " + strings.Join(row, " "))
	}
}

// isUnneeded reports whether leaving a setting out makes no difference to the cluster's users.
func isUnneeded(s *setting) bool {
	if len(s.whyDropped) > 0 {
		return false
	}
	whole := strings.ToLower(s.key + "=" + s.value)
	for word := range strings.FieldsSeq(alreadyTrue) {
		if word == whole {
			return true
		}
	}
	return keyHasPrefix(s, unneededPrefixes) && explanationsOf(s) == nil
}

// explanationsOf says why a setting was not carried over, or what to do instead. It is nil if neither is known.
func explanationsOf(s *setting) []string {
	if len(s.whyDropped) > 0 {
		return s.whyDropped
	}
	for _, row := range adviceTable {
		if keyHasPrefix(s, row.prefixes) {
			return []string{row.advice}
		}
	}
	return nil
}

func keyHasPrefix(s *setting, prefixes string) bool {
	key := strings.ToLower(s.key)
	for prefix := range strings.FieldsSeq(prefixes) {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}
