package queue

import (
	"cmp"
	"os/user"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
)

// Each line of these tables gives a field's letter for --format, or 0, then its name for --Format, its header, and its
// value. The order of the lines is that of --help.

// groupField is a field of one of sinfo's lines.
type groupField = column.Field[*nodeGroup]

// sinfoFields is all that sinfo can print.
func sinfoFields() column.Fields[*nodeGroup] {
	return slices.Concat(partitionFields(), nodeStateFields(), nodeFields(), countFields(), fixedNodeFields())
}

func partitionFields() column.Fields[*nodeGroup] {
	field := func(letter byte, name, header string, text func(*sched.Partition) string) groupField {
		return column.Text(letter, name, header, func(g *nodeGroup) string { return text(g.partition) })
	}
	starred := field('P', "Partition", "PARTITION", starredName)
	starred.Shorten = shortenKeepingStar
	starred.SortKey = func(g *nodeGroup) int64 { return int64(g.partitionIndex) }
	return column.Fields[*nodeGroup]{
		starred,
		field('R', "PartitionName", "PARTITION", func(p *sched.Partition) string { return p.Name }),
		field('l', "Time", "TIMELIMIT", func(p *sched.Partition) string { return limitOr(p.MaxTime, "infinite") }),
		field('L', "DefaultTime", "DEFAULTTIME",
			func(p *sched.Partition) string { return limitOr(p.DefaultTime, "n/a") }),
		field('g', "Groups", "GROUPS",
			func(p *sched.Partition) string { return cmp.Or(strings.Join(p.Groups, ","), "all") }),
		field('a', "Available", "AVAIL",
			func(p *sched.Partition) string { return strings.ToLower(format.PartitionState(p)) }),
		field('M', "PreemptMode", "PREEMPT_MODE", format.PreemptMode),
		field('p', "PriorityTier", "PRIO_TIER", format.PriorityTier),
		field('s', "Size", "JOB_SIZE", jobSizes),
	}
}

// starredName puts a star after the name of the default partition.
func starredName(p *sched.Partition) string {
	if p.Default {
		return p.Name + "*"
	}
	return p.Name
}

func shortenKeepingStar(text string, width int, _ bool) string {
	if strings.HasSuffix(text, "*") {
		return column.FirstRunes(text, width-1) + "*"
	}
	return column.FirstRunes(text, width)
}

// limitOr writes a time limit or, if there is none, the given word.
func limitOr(limit time.Duration, none string) string {
	if limit <= 0 {
		return none
	}
	return job.FormatDuration(limit)
}

// jobSizes is how many nodes a job may have in a partition: "1-infinite", or "4".
func jobSizes(p *sched.Partition) string {
	least := max(1, p.MinNodes)
	if least == p.MaxNodes {
		return format.Int(least)
	}
	return format.Int(least) + "-" + format.CountOr(p.MaxNodes, "infinite")
}

// firstNodeField makes a field in which all of a line's nodes agree, so that the first can speak for them.
func firstNodeField(letter byte, name, header string, text func(listedNode, *format.Formatter) string) groupField {
	return column.Text(letter, name, header, func(g *nodeGroup) string {
		if len(g.nodes) == 0 {
			return "n/a"
		}
		return text(g.nodes[0], g.formatter)
	})
}

// nodeStateFields give a node's state, and who took it out of service and why.
func nodeStateFields() column.Fields[*nodeGroup] {
	stateSortKey := func(g *nodeGroup) int64 {
		if len(g.nodes) == 0 {
			return 0
		}
		return g.nodes[0].state.SortKey()
	}
	state := func(letter byte, name, header string, text func(format.NodeState) string) groupField {
		ofNode := func(n listedNode, _ *format.Formatter) string { return text(n.state) }
		return firstNodeField(letter, name, header, ofNode).SortedBy(stateSortKey)
	}
	return column.Fields[*nodeGroup]{
		state('t', "StateCompact", "STATE", format.NodeState.ShortName),
		state('T', "StateLong", "STATE", format.NodeState.LongName),
		state(0, "StateComplete", "STATECOMPLETE",
			func(s format.NodeState) string { return strings.ToLower(s.String()) }),
		noticeField('E', "Reason", "REASON", "none",
			func(n *api.Notice, _ *format.Formatter) string { return n.Reason }),
		noticeField('H', "TimeStamp", "TIMESTAMP", "Unknown",
			func(n *api.Notice, f *format.Formatter) string { return f.FormatTime(n.At, "Unknown") }),
		noticeField('u', "User", "USER", "Unknown",
			func(n *api.Notice, _ *format.Formatter) string { return format.NoticeAuthor(n) }),
		noticeField('U', "UserLong", "USER", "Unknown",
			func(n *api.Notice, _ *format.Formatter) string { return withUID(format.NoticeAuthor(n)) }),
	}
}

// noticeField makes a field about why a node is out of service. For a node that is in service, it prints ifNone.
func noticeField(
	letter byte, name, header, ifNone string, text func(*api.Notice, *format.Formatter) string,
) groupField {
	return firstNodeField(letter, name, header, func(n listedNode, formatter *format.Formatter) string {
		if n.state.Notice == nil {
			return ifNone
		}
		return text(n.state.Notice, formatter)
	})
}

// withUID writes "root(0)", or only the name if this machine does not know it.
func withUID(name string) string {
	if known, err := user.Lookup(name); err == nil {
		return name + "(" + known.Uid + ")"
	}
	return name
}

// nodeFields describe one node. Nodes that differ in them are on different lines.
func nodeFields() column.Fields[*nodeGroup] {
	field := func(letter byte, name, header string, text func(*api.Node) string) groupField {
		ofNode := func(n listedNode, _ *format.Formatter) string { return text(n.Node) }
		return firstNodeField(letter, name, header, ofNode)
	}
	host := func(n *api.Node) string {
		host, _ := format.NodeAddress(n)
		return host
	}
	port := func(n *api.Node) string {
		_, port := format.NodeAddress(n)
		return port
	}
	return column.Fields[*nodeGroup]{
		field('n', "NodeHost", "HOSTNAMES", func(n *api.Node) string { return n.Name }),
		field('o', "NodeAddr", "NODE_ADDR", host),
		field(0, "Port", "PORT", port),
		field('f', "Features", "AVAIL_FEATURES", format.Features),
		field('b', "features_act", "ACTIVE_FEATURES", format.Features),
		field('G', "Gres", "GRES", format.Gres),
		field(0, "GresUsed", "GRES_USED", format.GresUsed),
		field('i', "Reservation", "RESERVATION", func(n *api.Node) string { return n.Reservation }),
		field(0, "AllocMem", "ALLOCMEM", func(n *api.Node) string { return format.Int(n.UsedMemory.MiB()) }),
	}
}

// fixedNodeFields are for things that skerry does not have. They print what Slurm does by default.
func fixedNodeFields() column.Fields[*nodeGroup] {
	fixed := column.Fixed[*nodeGroup]
	return column.Fields[*nodeGroup]{
		fixed('d', "Disk", "TMP_DISK", "0"),
		fixed('h', "OverSubscribe", "OVERSUBSCRIBE", "NO"),
		fixed('r', "Root", "ROOT", "no"),
		fixed('w', "Weight", "WEIGHT", "1"),
		fixed('B', "MaxCPUsPerNode", "MAX_CPUS_PER_NODE", "UNLIMITED"),
		fixed('I', "PriorityJobFactor", "PRIO_JOB_FACTOR", "1"),
		fixed('S', "AllocNodes", "ALLOCNODES", "all"),
		fixed('V', "Cluster", "CLUSTER", "N/A"),
		fixed('v', "Version", "VERSION", format.SlurmVersion),
		fixed(0, "Comment", "COMMENT", "(null)"),
		fixed(0, "Extra", "EXTRA", "(null)"),
	}
}
