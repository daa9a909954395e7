package slurm

import (
	"cmp"
	"fmt"
	"os/user"
	"slices"
	"strings"

	"skerry/cli/slurm/column"
	"skerry/job"
	"skerry/node/api"
	"skerry/sched"
	"skerry/topology"
)

type groupField = column.Field[*nodeGroup]

// summedFields add up over a line's nodes.
func summedFields() []string { return []string{"NodeList", "Nodes", "NodeAI", "NodeAIOT", "CPUsState"} }

// rangedFields may differ among a line's nodes, unless --exact is given.
func rangedFields() []string {
	return []string{"CPUs", "Memory", "Sockets", "Cores", "Threads", "SocketCoreThread", "FreeMem", "CPUsLoad"}
}

func nodeFields() column.Fields[*nodeGroup] {
	fixed := fixedField[*nodeGroup]
	return slices.Concat(partitionFields(), memberFields(), countFields(), column.Fields[*nodeGroup]{
		fixed('a', "Available", "AVAIL", "up"), fixed('d', "Disk", "TMP_DISK", "0"), fixed('h', "OverSubscribe", "OVERSUBSCRIBE", "NO"),
		fixed('r', "Root", "ROOT", "no"), fixed('w', "Weight", "WEIGHT", "1"), fixed('B', "MaxCPUsPerNode", "MAX_CPUS_PER_NODE", "UNLIMITED"),
		fixed('I', "PriorityJobFactor", "PRIO_JOB_FACTOR", "1"), fixed('S', "AllocNodes", "ALLOCNODES", "all"),
		fixed('V', "Cluster", "CLUSTER", "N/A"), fixed('v', "Version", "VERSION", slurmVersion),
		fixed(0, "Comment", "COMMENT", "(null)"), fixed(0, "Extra", "EXTRA", "(null)"),
	})
}

func partitionFields() column.Fields[*nodeGroup] {
	field := func(letter byte, name, header string, text func(*sched.Partition) string) groupField {
		return groupField{Letter: letter, Name: name, Header: header, Text: func(g *nodeGroup) string { return text(g.partition) }}
	}
	starred := field('P', "Partition", "PARTITION", func(p *sched.Partition) string {
		if p.Default {
			return p.Name + "*"
		}
		return p.Name
	})
	starred.Shorten = func(text string, size int, _ bool) string {
		if strings.HasSuffix(text, "*") {
			return column.FirstRunes(text, size-1) + "*"
		}
		return column.FirstRunes(text, size)
	}
	starred.Rank = func(g *nodeGroup) int64 { return int64(g.position) }
	return column.Fields[*nodeGroup]{
		starred,
		field('R', "PartitionName", "PARTITION", func(p *sched.Partition) string { return p.Name }),
		field('l', "Time", "TIMELIMIT", func(p *sched.Partition) string { return limitOr(p.MaxTime, job.FormatDuration, "infinite") }),
		field('L', "DefaultTime", "DEFAULTTIME", func(p *sched.Partition) string { return limitOr(p.DefaultTime, job.FormatDuration, "n/a") }),
		field('g', "Groups", "GROUPS", func(p *sched.Partition) string { return cmp.Or(strings.Join(p.Groups, ","), "all") }),
		field('M', "PreemptMode", "PREEMPT_MODE", preemptMode),
		field('p', "PriorityTier", "PRIO_TIER", priorityTier),
		field('s', "Size", "JOB_SIZE", func(p *sched.Partition) string {
			if least := max(1, p.MinNodes); least != p.MaxNodes {
				return itoa(least) + "-" + countOr(p.MaxNodes, "infinite")
			}
			return itoa(p.MaxNodes)
		}),
	}
}

func preemptMode(p *sched.Partition) string {
	if p.Preemptible {
		return "REQUEUE"
	}
	return "OFF"
}

func priorityTier(p *sched.Partition) string { return bit(!p.Preemptible) }

// memberFields are the same for all of a line's nodes.
func memberFields() column.Fields[*nodeGroup] {
	field := func(letter byte, name, header string, text func(member, *view) string) groupField {
		return groupField{Letter: letter, Name: name, Header: header, Text: func(g *nodeGroup) string {
			if len(g.members) == 0 {
				return "n/a"
			}
			return text(g.members[0], g.view)
		}}
	}
	state := func(letter byte, name, header string, text func(nodeState) string) groupField {
		f := field(letter, name, header, func(m member, _ *view) string { return text(m.state) })
		f.Rank = func(g *nodeGroup) (rank int64) {
			if len(g.members) > 0 {
				_, rank = g.members[0].state.parts()
			}
			return rank
		}
		return f
	}
	notice := func(letter byte, name, header, none string, text func(*api.Notice, *view) string) groupField {
		return field(letter, name, header, func(m member, v *view) string {
			if m.state.notice == nil {
				return none
			}
			return text(m.state.notice, v)
		})
	}
	return column.Fields[*nodeGroup]{
		state('t', "StateCompact", "STATE", func(s nodeState) string { short, _ := s.words(); return short }),
		state('T', "StateLong", "STATE", func(s nodeState) string { _, long := s.words(); return long }),
		state(0, "StateComplete", "STATECOMPLETE", func(s nodeState) string { return strings.ToLower(s.String()) }),
		notice('E', "Reason", "REASON", "none", func(n *api.Notice, _ *view) string { return n.Reason }),
		notice('H', "TimeStamp", "TIMESTAMP", "Unknown", func(n *api.Notice, v *view) string { return v.moment(n.At, "Unknown") }),
		notice('u', "User", "USER", "Unknown", func(n *api.Notice, _ *view) string { return author(n) }),
		notice('U', "UserLong", "USER", "Unknown", func(n *api.Notice, _ *view) string { return withUID(author(n)) }),
		field('n', "NodeHost", "HOSTNAMES", func(m member, _ *view) string { return m.Name }),
		field('o', "NodeAddr", "NODE_ADDR", func(m member, _ *view) string { host, _ := address(m.Node); return host }),
		field(0, "Port", "PORT", func(m member, _ *view) string { _, port := address(m.Node); return port }),
		field('f', "Features", "AVAIL_FEATURES", func(m member, _ *view) string { return features(m.Node) }),
		field('b', "features_act", "ACTIVE_FEATURES", func(m member, _ *view) string { return features(m.Node) }),
		field('G', "Gres", "GRES", func(m member, _ *view) string { return gres(m.Node, false) }),
		field(0, "GresUsed", "GRES_USED", func(m member, _ *view) string { return gres(m.Node, true) }),
		field('i', "Reservation", "RESERVATION", func(m member, _ *view) string { return m.Reservation }),
		field(0, "AllocMem", "ALLOCMEM", func(m member, _ *view) string { return itoa(m.UsedMemory.MiB()) }),
	}
}

func withUID(name string) string {
	if u, err := user.Lookup(name); err == nil {
		return name + "(" + u.Uid + ")"
	}
	return name
}

// span is the least and the most of something among a line's nodes.
func (g *nodeGroup) span(number func(*api.Node) int) (least, most int) {
	for i, m := range g.members {
		if n := number(m.Node); i == 0 {
			least = n
			most = n
		} else {
			least = min(least, n)
			most = max(most, n)
		}
	}
	return least, most
}

// atLeast writes "8", or "8+" if some of the line's nodes have more.
func (g *nodeGroup) atLeast(number func(*api.Node) int) string {
	least, most := g.span(number)
	if least != most {
		return itoa(least) + "+"
	}
	return itoa(least)
}

// tally counts nodes or CPUs as allocated, idle, other and total.
func (g *nodeGroup) tally(cpus bool) []any {
	var allocated, idle, total int
	for _, m := range g.members {
		all := m.CPUs
		used := m.UsedCPUs
		if !cpus {
			all = 1
			used = min(1, used)
		}
		allocated = allocated + used
		total = total + all
		if !m.state.out() {
			idle += all - used
		}
	}
	return []any{allocated, idle, total - allocated - idle, total}
}

func countFields() column.Fields[*nodeGroup] {
	sized := func(letter byte, name, header string, number func(*api.Node) int) groupField {
		return groupField{
			Letter: letter, Name: name, Header: header,
			Text: func(g *nodeGroup) string { return g.atLeast(number) },
			Rank: func(g *nodeGroup) int64 { least, _ := g.span(number); return int64(least) },
		}
	}
	measured := func(letter byte, name, header string, number func(*api.Node) int, text func(int) string) groupField {
		f := sized(letter, name, header, number)
		f.Text = func(g *nodeGroup) string {
			least, most := g.span(number)
			return strings.Join(slices.Compact([]string{text(least), text(most)}), "-")
		}
		return f
	}
	sockets := func(n *api.Node) int { return n.Sockets }
	return column.Fields[*nodeGroup]{
		{Letter: 'N', Name: "NodeList", Header: "NODELIST", Shorten: overflowIf(func(text string) bool { return text == "NODELIST" }), Text: func(g *nodeGroup) string {
			names := make([]string, len(g.members))
			for i, m := range g.members {
				names[i] = m.Name
			}
			slices.SortFunc(names, topology.CompareNames)
			return topology.Compress(names)
		}},
		numberField('D', "Nodes", "NODES", func(g *nodeGroup) int { return len(g.members) }),
		{Letter: 'A', Name: "NodeAI", Header: "NODES(A/I)", Text: func(g *nodeGroup) string { return fmt.Sprintf("%d/%d", g.tally(false)[:2]...) }},
		{Letter: 'F', Name: "NodeAIOT", Header: "NODES(A/I/O/T)", Text: func(g *nodeGroup) string { return fmt.Sprintf("%d/%d/%d/%d", g.tally(false)...) }},
		{Letter: 'C', Name: "CPUsState", Header: "CPUS(A/I/O/T)", Text: func(g *nodeGroup) string { return fmt.Sprintf("%d/%d/%d/%d", g.tally(true)...) }},
		sized('c', "CPUs", "CPUS", func(n *api.Node) int { return n.CPUs }),
		sized('m', "Memory", "MEMORY", func(n *api.Node) int { return int(n.Memory.MiB()) }),
		sized('X', "Sockets", "SOCKETS", sockets),
		sized('Y', "Cores", "CORES", coresPerSocket),
		sized('Z', "Threads", "THREADS", threadsPerCore),
		{Letter: 'z', Name: "SocketCoreThread", Header: "S:C:T", Text: func(g *nodeGroup) string {
			return g.atLeast(sockets) + ":" + g.atLeast(coresPerSocket) + ":" + g.atLeast(threadsPerCore)
		}},
		measured('e', "FreeMem", "FREE_MEM", func(n *api.Node) int { return int(n.FreeMemory.MiB()) }, itoa[int]),
		measured('O', "CPUsLoad", "CPU_LOAD", func(n *api.Node) int { return int(n.Load*100 + 0.5) }, func(n int) string { return fraction(float64(n)/100, 2) }),
	}
}
