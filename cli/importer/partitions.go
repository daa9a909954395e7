package importer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

func (s *site) writePartitions() {
	var lines []line
	var members [][]string
	chosen := -1
	topTier := 0
	for _, l := range withDefaults(s.partitions) {
		names, all := s.partitionNodes(l)
		switch {
		case len(names) == 0 && !all:
			l[0].drop("it has no nodes")
			continue
		case slices.ContainsFunc(lines, func(other line) bool { return other[0].value == l[0].value }):
			s.fail(l[0].fault("%.40q is defined twice; keep one line for it", l[0].value))
		case slices.Contains([]string{"YES", "TRUE", "1"}, strings.ToUpper(l.text("Default"))):
			chosen = len(lines)
		}
		lines, members, topTier = append(lines, l), append(members, names), max(topTier, s.tier(l))
	}
	for i, l := range lines {
		s.out.WriteString("\n")
		s.out.WriteString("[partitions." + s.name(l[0].value) + "]\n")
		if !s.alone {
			s.write("nodes", topology.Compress(members[i]))
		}
		if chosen < 0 && i == 0 {
			s.comment("Slurm had no default partition, and skerry needs one.")
		}
		s.write("default", i == max(0, chosen))
		s.writeBounds(l)
		s.write("preemptible", s.preemptible(l, topTier))
		if state := l.take("State"); state != nil && !strings.EqualFold(state.value, "UP") {
			state.drop("a partition is always up; remove its table, or drain its nodes")
		}
	}
}

// partitionNodes resolves ALL and the names of node sets.
func (s *site) partitionNodes(l line) (names []string, all bool) {
	from := l.take("Nodes")
	if from == nil {
		return nil, false
	}
	for _, name := range s.hosts(from, from.value) {
		at := slices.IndexFunc(s.sets, func(set line) bool { return set[0].value == name })
		switch {
		case strings.EqualFold(name, "ALL"):
			return nil, true
		case at < 0:
			names = append(names, name)
			continue
		}
		set := s.sets[at]
		names = append(names, s.hosts(set.take("NodeSet"), set.text("Nodes"))...)
		feature := set.text("Feature")
		for _, n := range s.nodes {
			if slices.Contains(n.features, feature) {
				names = append(names, n.name)
			}
		}
	}
	slices.SortFunc(names, topology.CompareNames)
	return slices.Compact(names), false
}

func (s *site) writeBounds(l line) {
	limit := func(key string) time.Duration {
		from := l.take(key)
		if from == nil || strings.EqualFold(from.value, "NONE") {
			return 0
		}
		d, err := job.ParseDuration(from.value)
		if err != nil {
			s.fail(from.fault("%w", err))
		}
		return (max(0, d) + time.Minute - 1).Truncate(time.Minute)
	}
	usual := limit("DefaultTime")
	most := limit("MaxTime")
	if usual > 0 && (most == 0 || usual < most) { // Otherwise it is the maximum.
		s.write("default_time", clock(usual))
	}
	if most > 0 {
		s.write("max_time", clock(most))
	}
	if least := s.number(l.take("MinNodes")); least > 1 {
		s.write("min_nodes", least)
	}
	s.write("max_nodes", s.number(l.take("MaxNodes")))
	if groups := l.text("AllowGroups"); groups != "" && !strings.EqualFold(groups, "ALL") {
		s.write("groups", strings.Split(groups, ","))
	}
}

// clock always has the hours, since "10:00" is easily misread.
func clock(d time.Duration) string {
	if d < time.Hour {
		return "0:" + time.Time{}.Add(d).Format("04:05")
	}
	return job.FormatDuration(d)
}

// tier takes the settings only if preemption gives them a meaning here.
func (s *site) tier(l line) int {
	if !slices.ContainsFunc(s.global, func(g *setting) bool { return g.is("PreemptType") && strings.HasSuffix(g.value, "partition_prio") }) {
		return 0
	}
	s.global.take("PreemptType")
	if tier := l.take("PriorityTier", "Priority"); tier != nil {
		return s.number(tier) + 1
	}
	return 2 // Slurm's default tier is 1.
}

func (s *site) preemptible(l line, topTier int) bool {
	if topTier == 0 {
		return false
	}
	general := s.global.take("PreemptMode")
	from := cmp.Or(l.take("PreemptMode"), general)
	if from == nil || strings.EqualFold(from.value, "OFF") || s.tier(l) == topTier {
		return false
	}
	if !strings.EqualFold(from.value, "REQUEUE") {
		from.drop("a preempted job is requeued, unless it says --no-requeue")
	}
	return true
}
