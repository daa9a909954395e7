package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"skerry/job"
)

// To fit one screen, longer lists are folded or cut.
const (
	maxNodeRows     = 16
	maxUserRows     = 6
	maxProblems     = 8
	maxReservations = 4
	barWidth        = 8
)

// Text is the status for a terminal.
func (s Status) Text(p Palette) string {
	var b strings.Builder
	if s.Leader == "" {
		fmt.Fprintf(&b, "Cluster %s: %s. Voters: %s.\n", s.Cluster, p.paint(red, "no leader"), cmp.Or(hosts(s.Voters), "none known yet"))
	} else {
		fmt.Fprintf(&b, "Cluster %s: %s, leader %s. Voters %s: %s.\n\n", s.Cluster, job.Counted(len(s.Nodes), "node"), s.Leader, hosts(s.Voters), s.tolerance(p))
		s.writeNodes(&b, p)
		s.writeQueue(&b)
	}
	s.writeReservations(&b)
	s.writeProblems(&b, p)
	return b.String()
}

func (s Status) writeReservations(b *strings.Builder) {
	soonestFirst := slices.SortedStableFunc(slices.Values(s.Reservations), func(a, b job.Reservation) int { return a.Start.Compare(b.Start) })
	for i, r := range soonestFirst {
		switch i {
		case 0:
			b.WriteString("\n")
		case maxReservations:
			fmt.Fprintf(b, "and %s; `sinfo -T` lists them all\n", job.Counted(len(s.Reservations)-i, "later reservation"))
			return
		}
		who := cmp.Or(strings.Join(slices.Concat(r.Users, r.Groups), ","), "nobody")
		if r.Maintenance {
			who = "maintenance"
		}
		fmt.Fprintln(b, job.Printable(fmt.Sprintf("Reservation %s: %s for %s, %s to %s", r.Name, hosts(r.Nodes), who, minute(r.Start), minute(r.End))))
	}
}

// shortHosts cuts a long list, and says how many nodes it has.
func shortHosts(names []string) string {
	const widest = 28
	text := hosts(names)
	if len(text) > widest {
		return fmt.Sprintf("%s... (%d)", text[:widest-9], len(names))
	}
	return text
}

func (s Status) tolerance(p Palette) string {
	switch {
	case !s.CanCommit:
		return p.paint(red, "it can record nothing")
	case s.CanLose > 0:
		return p.paint(green, "it can take "+job.Counted(s.CanLose, "failure"))
	case len(s.Voters) < 3:
		return "it can take no failure; failover needs 3 nodes"
	}
	return p.paint(yellow, "it can take no more failures")
}

// row is one node, or several of an island.
type row struct {
	island, state      string
	names              []string
	cpus, memory, gpus Gauge
}

// rows folds no more than it must: first the nodes of an island that are in one state, then all of it.
func (s Status) rows() (rows []row) {
	for _, together := range []func(row, Node) bool{
		func(row, Node) bool { return false },
		func(r row, n Node) bool { return r.island == n.Island && r.state == n.State },
		func(r row, n Node) bool { return r.island == n.Island },
	} {
		rows = s.fold(together)
		if len(rows) <= maxNodeRows {
			break
		}
	}
	return rows
}

func (s Status) fold(together func(row, Node) bool) []row {
	var rows []row
	for _, n := range s.Nodes {
		i := slices.IndexFunc(rows, func(r row) bool { return together(r, n) })
		if i < 0 {
			i = len(rows)
			rows = append(rows, row{island: n.Island, state: n.State})
		}
		r := &rows[i]
		if r.state != n.State {
			r.state = "various" // Nodes that are out of service are named among the problems.
		}
		r.names, r.cpus, r.memory, r.gpus = append(r.names, n.Name), r.cpus.Plus(n.CPUs), r.memory.Plus(n.Memory), r.gpus.Plus(n.GPUs)
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.island, b.island) })
	return rows
}

func (s Status) writeNodes(b *strings.Builder, p Palette) {
	islands := slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.Island != "" })
	gpus := slices.ContainsFunc(s.Nodes, func(n Node) bool { return n.GPUs.Total > 0 })
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	line := func(island, nodes, state, cpus, memory, gpu string) {
		cells := []string{nodes, state, cpus, memory}
		if islands {
			cells = slices.Insert(cells, 0, island)
		}
		if gpus {
			cells = append(cells, gpu)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	line("ISLAND", "NODES", p.paint(plain, "STATE"), p.paint(plain, "CPUS"), p.paint(plain, "MEMORY"), "GPUS")
	for _, r := range s.rows() {
		colour := map[string]int{"idle": green, "mixed": plain, "various": plain, "allocated": plain, "reserved": yellow, "drained": yellow}[r.state]
		count := func(n int64) string { return fmt.Sprint(n) }
		size := func(n int64) string { return job.Bytes(n).String() }
		line(cmp.Or(r.island, "-"), shortHosts(r.names), p.paint(cmp.Or(colour, red), r.state), p.bar(r.cpus, count), p.bar(r.memory, size), p.bar(r.gpus, count))
	}
	_ = table.Flush() // A Builder takes everything.
}

func (p Palette) bar(g Gauge, format func(int64) string) string {
	if g.Total == 0 {
		return p.paint(plain, "-")
	}
	// Any use shows, and only a full gauge looks full.
	filled := min(barWidth, int(g.Used*barWidth/g.Total))
	if g.Used > 0 {
		filled = max(filled, 1)
	}
	return fmt.Sprintf("%s%s %s/%s", p.paint(yellow, strings.Repeat("█", filled)), strings.Repeat("░", barWidth-filled), format(g.Used), format(g.Total))
}

func (s Status) writeQueue(b *strings.Builder) {
	if len(s.Queue) == 0 {
		b.WriteString("\nThe queue is empty.\n")
		return
	}
	table := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nUSER\tRUNNING\tCPUS\tGPUS\tWAITING")
	for _, q := range s.Queue[:min(len(s.Queue), maxUserRows)] {
		var reasons []string
		for _, reason := range slices.SortedFunc(maps.Keys(q.Reasons), func(a, b job.Reason) int { return cmp.Or(q.Reasons[b]-q.Reasons[a], cmp.Compare(a, b)) }) {
			reasons = append(reasons, fmt.Sprint(q.Reasons[reason], " ", reason))
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\n", job.Printable(q.User), q.Running, q.CPUs, q.GPUs, cmp.Or(strings.Join(reasons, ", "), "0"))
	}
	_ = table.Flush() // A Builder takes everything.
	if more := len(s.Queue) - maxUserRows; more > 0 {
		fmt.Fprintf(b, "and %s; squeue lists every job\n", job.Counted(more, "more user"))
	}
}

func (s Status) writeProblems(b *strings.Builder, p Palette) {
	for i, problem := range s.Problems {
		switch i {
		case 0:
			b.WriteString("\n")
		case maxProblems:
			fmt.Fprintf(b, "and %d more; `skerry status --json` lists them all\n", len(s.Problems)-i)
			return
		}
		if len(problem.Nodes) > 0 {
			problem.What = shortHosts(problem.Nodes) + ": " + problem.What
		}
		fmt.Fprintln(b, p.paint(yellow, "!"), job.Printable(problem.What))
		if problem.Remedy != "" {
			fmt.Fprintln(b, "   ", job.Printable(problem.Remedy))
		}
	}
}
