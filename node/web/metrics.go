package web

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"skerry/node/report"
)

// gauges is the lines of each metric in Prometheus's text format. Every sbatch would pay for the start-up of its libraries.
type gauges map[string][]string

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// set takes labels as names and values in turn.
func (g gauges) set(name, help string, value float64, labels ...string) {
	name = "skerry_" + name
	if g[name] == nil {
		g[name] = []string{"# HELP " + name + " " + help, "# TYPE " + name + " gauge"}
	}
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+escape.Replace(strings.ToValidUTF8(pair[1], "?"))+`"`)
	}
	series := name
	if len(pairs) > 0 {
		series += "{" + strings.Join(pairs, ",") + "}"
	}
	g[name] = append(g[name], fmt.Sprintf("%s %g", series, value))
}

func metricsOf(s report.Status) gauges {
	g := gauges{}
	g.set("problems", "Things that skerry status says are wrong.", float64(len(s.Problems)))
	g.set("voters", "Nodes that hold a vote.", float64(len(s.Voters)))
	const hasLeader = "1 if the cluster has a leader. Without one, nodes and jobs are unknown and left out."
	if s.Leader == "" {
		g.set("has_leader", hasLeader, 0)
		return g
	}
	g.set("has_leader", hasLeader, 1)
	g.set("failures_tolerated", "Voters that may still fail before the cluster stops taking work.", float64(s.CanLose))
	for _, n := range s.Nodes {
		g.set("node_info", "Always 1, with the node's state.", 1, "node", n.Name, "island", n.Island, "state", n.State, "version", n.Version)
		for name, gauge := range map[string]report.Gauge{"cpus": n.CPUs, "memory_bytes": n.Memory, "gpus": n.GPUs} {
			g.set("node_"+name, "What the node offers.", float64(gauge.Total), "node", n.Name)
			g.set("node_booked_"+name, "What jobs hold on the node.", float64(gauge.Used), "node", n.Name)
		}
	}
	var running, waiting int
	for _, q := range s.Queue {
		running = running + q.Running
		waiting = waiting + q.Waiting
		g.set("user_running_jobs", "A user's running jobs.", float64(q.Running), "user", q.User)
		g.set("user_cpus", "CPUs that a user's jobs hold.", float64(q.CPUs), "user", q.User)
		g.set("user_gpus", "GPUs that a user's jobs hold.", float64(q.GPUs), "user", q.User)
		for reason, count := range q.Reasons {
			g.set("user_waiting_jobs", "A user's waiting jobs, by reason.", float64(count), "user", q.User, "reason", string(reason))
		}
	}
	g.set("running_jobs", "Running jobs. Each element of an array counts.", float64(running))
	g.set("waiting_jobs", "Waiting jobs. Each element of an array counts.", float64(waiting))
	return g
}

func writeMetrics(w http.ResponseWriter, s report.Status) error {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	g := metricsOf(s)
	for _, name := range slices.Sorted(maps.Keys(g)) {
		if _, err := fmt.Fprintln(w, strings.Join(g[name], "\n")); err != nil {
			return err
		}
	}
	return nil
}
