package web

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"skerry/node/api"
	"skerry/node/report"
)

// metricPrefix starts the name of every metric of the cluster.
const metricPrefix = "skerry_"

// countsTimeout keeps a scrape within Prometheus's usual limit, if the leader has died since the status was read.
const countsTimeout = 3 * time.Second

// writeMetrics answers in Prometheus's text format. It leaves out what it cannot find out, and never gives a zero for
// that, which would look like a counter's reset.
func writeMetrics(ctx context.Context, w http.ResponseWriter, client api.Client, status report.Status) error {
	m := metricsOf(status)
	m.addProcess()
	if status.Leader != "" {
		ctx, cancel := context.WithTimeout(ctx, countsTimeout)
		defer cancel()
		if counts, err := api.Count.Do(ctx, client, api.None{}); err == nil {
			m.addCounts(counts)
		}
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	return m.write(w)
}

// metrics holds them by their full names.
type metrics map[string]*dto.MetricFamily

// write sorts the metrics by their names.
func (m metrics) write(w io.Writer) error {
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if _, err := expfmt.MetricFamilyToText(w, m[name]); err != nil {
			return err
		}
	}
	return nil
}

// addSeries creates the metric if this is its first series.
func (m metrics) addSeries(fullName, help string, kind dto.MetricType, series *dto.Metric) {
	if m[fullName] == nil {
		m[fullName] = &dto.MetricFamily{Name: &fullName, Help: &help, Type: &kind}
	}
	m[fullName].Metric = append(m[fullName].Metric, series)
}

func (m metrics) addGauge(fullName, help string, value float64, labels ...*dto.LabelPair) {
	m.addSeries(fullName, help, dto.MetricType_GAUGE, &dto.Metric{Label: labels, Gauge: &dto.Gauge{Value: &value}})
}

func (m metrics) addCounter(fullName, help string, value float64, labels ...*dto.LabelPair) {
	series := &dto.Metric{Label: labels, Counter: &dto.Counter{Value: &value}}
	m.addSeries(fullName, help, dto.MetricType_COUNTER, series)
}

// add adds a gauge of the cluster.
func (m metrics) add(name, help string, value float64, labels ...*dto.LabelPair) {
	m.addGauge(metricPrefix+name, help, value, labels...)
}

// label makes a label. Prometheus refuses a whole scrape for one value that is not UTF-8, as a user's name may be.
func label(name, value string) *dto.LabelPair {
	value = strings.ToValidUTF8(value, "?")
	return &dto.LabelPair{Name: &name, Value: &value}
}

// metricsOf computes the gauges of the cluster. docs/monitoring.md lists all metrics.
func metricsOf(status report.Status) metrics {
	m := metrics{}
	m.add("problems", "Things that skerry status says are wrong.", float64(len(status.Problems)))
	m.addProblems(status.Problems)
	m.add("voters", "Nodes that hold a vote.", float64(len(status.Voters)))

	const hasLeaderHelp = "1 if the cluster has a leader. Without one, nodes and jobs are unknown and left out."
	if status.Leader == "" {
		m.add("has_leader", hasLeaderHelp, 0)
		return m
	}
	m.add("has_leader", hasLeaderHelp, 1)
	m.add("leader_info", "Always 1, with the node that leads.", 1, label("node", status.Leader))
	m.add("failures_tolerated", "Voters that may still fail before the cluster stops taking work.",
		float64(status.CanLose))

	for _, n := range status.Nodes {
		m.addNode(n)
	}
	var running, waiting int
	for _, queue := range status.Queue {
		m.addUser(queue)
		running += queue.Running
		waiting += queue.Waiting
	}
	m.add("running_jobs", "Running jobs. Each element of an array counts.", float64(running))
	m.add("waiting_jobs", "Waiting jobs. Each element of an array counts.", float64(waiting))
	return m
}

func (m metrics) addProblems(problems []report.Problem) {
	counts := map[report.ProblemKind]int{}
	for _, problem := range problems {
		counts[problem.Kind]++
	}
	for _, kind := range report.ProblemKinds() {
		m.add("problems_by_kind", "Things that skerry status says are wrong, by kind.", float64(counts[kind]),
			label("kind", string(kind)))
	}
}

func (m metrics) addNode(n report.Node) {
	node := label("node", n.Name)
	m.add("node_info", "Always 1, with the node's state.", 1,
		node, label("island", n.Island), label("state", n.State), label("version", n.Version))

	addResource := func(name string, resource report.Gauge) {
		m.add("node_"+name, "What the node offers.", float64(resource.Total), node)
		m.add("node_booked_"+name, "What jobs hold on the node.", float64(resource.Used), node)
	}
	addResource("cpus", n.CPUs)
	addResource("memory_bytes", n.Memory)
	addResource("gpus", n.GPUs)
	for _, card := range n.Cards {
		m.addCard(card, node, label("gpu", strconv.Itoa(card.Index)), label("model", card.Model))
	}
}

// addCard leaves out what is not known of a card.
func (m metrics) addCard(card report.Card, labels ...*dto.LabelPair) {
	const percent = 100.0
	if card.Memory > 0 {
		m.add("gpu_memory_bytes", "A card's memory.", float64(card.Memory), labels...)
		m.add("gpu_free_memory_bytes", "What a new job could get of it.", float64(card.Free), labels...)
	}
	if card.Used != nil {
		m.add("gpu_used_memory_bytes", "What is in use of it.", float64(*card.Used), labels...)
	}
	if card.Load != nil {
		m.add("gpu_load", "A card's load, from 0 to 1.", float64(*card.Load)/percent, labels...)
	}
	for _, use := range card.Uses {
		// Prometheus keeps the label "job" for itself.
		ofJob := append(slices.Clip(labels), label("job_id", fmt.Sprint(use.Job)))
		m.add("job_gpu_load", "A card's load while the job is on it.", float64(use.Load)/percent, ofJob...)
		m.add("job_gpu_peak_memory_bytes", "The most that a job has had on a card.", float64(use.PeakMemory), ofJob...)
		m.add("job_gpu_idle_seconds", "How long a job has left a card idle.", use.Idle, ofJob...)
	}
}

func (m metrics) addUser(queue report.UserQueue) {
	user := label("user", queue.User)
	m.add("user_running_jobs", "A user's running jobs.", float64(queue.Running), user)
	m.add("user_cpus", "CPUs that a user's jobs hold.", float64(queue.CPUs), user)
	m.add("user_gpus", "GPUs that a user's jobs hold.", float64(queue.GPUs)+queue.GPUShare, user)
	for reason, count := range queue.Reasons {
		m.add("user_waiting_jobs", "A user's waiting jobs, by reason.", float64(count),
			user, label("reason", string(reason)))
	}
}
