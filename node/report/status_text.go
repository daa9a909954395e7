package report

// This file writes the text of `skerry status`: a headline, the table of nodes (status_nodes_text.go), the queue, the
// reservations and the problems. It is meant to fit one screen, so long lists are cut. The JSON has them whole.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"skerry/job"
)

// Each list is cut after so many items.
const (
	maxUsersShown        = 6
	maxReservationsShown = 4
	maxProblemsShown     = 8
)

// Text returns the status for a terminal.
func (s Status) Text(p Palette) string {
	var b strings.Builder
	if s.Leader == "" {
		voters := cmp.Or(hostList(s.Voters), "none known yet")
		fmt.Fprintf(&b, "Cluster %s: %s. Voters: %s.\n", s.Cluster, p.paint(red, "no leader"), voters)
	} else {
		fmt.Fprintf(&b, "Cluster %s: %s, leader %s. Voters %s: %s.\n\n",
			s.Cluster, job.Counted(len(s.Nodes), "node"), s.Leader, hostList(s.Voters), s.faultTolerance(p))
		writeNodeTable(&b, s.Nodes, p)
		writeCards(&b, s.Nodes)
		writeQueue(&b, s.Queue)
	}
	writeReservations(&b, s.Reservations)
	writeProblems(&b, s.Problems, p)
	return b.String()
}

// faultTolerance says how many more voters may fail.
func (s Status) faultTolerance(p Palette) string {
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

func writeQueue(b *strings.Builder, queues []UserQueue) {
	if len(queues) == 0 {
		b.WriteString("\nThe queue is empty.\n")
		return
	}
	shown, omitted := firstItems(queues, maxUsersShown)
	lines := [][]string{{"USER", "RUNNING", "CPUS", "GPUS", "WAITING"}}
	for _, queue := range shown {
		lines = append(lines, []string{
			job.Printable(queue.User),
			fmt.Sprint(queue.Running),
			fmt.Sprint(queue.CPUs),
			formatGPUCount(queue.GPUs, queue.GPUShare),
			formatReasons(queue.Reasons),
		})
	}
	b.WriteString("\n")
	writeTable(b, lines)
	if omitted > 0 {
		fmt.Fprintf(b, "and %s; squeue lists every job\n", job.Counted(omitted, "more user"))
	}
}

// formatReasons gives the counts of waiting jobs with the commonest reason first, as in "12 Priority, 1 Resources".
func formatReasons(counts map[job.Reason]int) string {
	if len(counts) == 0 {
		return "0"
	}
	commonestFirst := func(a, b job.Reason) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	}
	var parts []string
	for _, reason := range slices.SortedFunc(maps.Keys(counts), commonestFirst) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[reason], reason))
	}
	return strings.Join(parts, ", ")
}

func writeReservations(b *strings.Builder, reservations []job.Reservation) {
	if len(reservations) == 0 {
		return
	}
	soonestFirst := slices.Clone(reservations)
	slices.SortStableFunc(soonestFirst, func(a, b job.Reservation) int { return a.Start.Compare(b.Start) })
	shown, omitted := firstItems(soonestFirst, maxReservationsShown)
	b.WriteString("\n")
	for _, r := range shown {
		line := fmt.Sprintf("Reservation %s: %s for %s, %s to %s",
			r.Name, hostList(r.Nodes), reservedFor(r), formatToMinute(r.Start), formatToMinute(r.End))
		if r.Repeat != nil {
			line += ", and then " + r.Repeat.Every.Text()
		}
		fmt.Fprintln(b, job.Printable(line))
	}
	if omitted > 0 {
		fmt.Fprintf(b, "and %s; `sinfo -T` lists them all\n", job.Counted(omitted, "later reservation"))
	}
}

func reservedFor(r job.Reservation) string {
	if r.Maintenance {
		return "maintenance"
	}
	return cmp.Or(strings.Join(slices.Concat(r.Users, r.Groups, r.Accounts), ","), "nobody")
}

func writeProblems(b *strings.Builder, problems []Problem, p Palette) {
	if len(problems) == 0 {
		return
	}
	shown, omitted := firstItems(problems, maxProblemsShown)
	b.WriteString("\n")
	for _, problem := range shown {
		what := problem.What
		if len(problem.Nodes) > 0 {
			what = shortHostList(problem.Nodes) + ": " + what
		}
		fmt.Fprintf(b, "%s %s\n", p.paint(yellow, "!"), job.Printable(what))
		if problem.Remedy != "" {
			fmt.Fprintf(b, "    %s\n", job.Printable(problem.Remedy))
		}
	}
	if omitted > 0 {
		fmt.Fprintf(b, "and %d more; `skerry status --json` lists them all\n", omitted)
	}
}
