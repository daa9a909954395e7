package web

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"skerry/node/report"
)

// metricPrefix starts the name of every metric.
const metricPrefix = "skerry_"

// writeMetrics answers with the cluster's status in Prometheus's text format, sorted by the names of the metrics.
func writeMetrics(w http.ResponseWriter, status report.Status) error {
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	metrics := metricsOf(status)
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		if _, err := expfmt.MetricFamilyToText(w, metrics[name]); err != nil {
			return err
		}
	}
	return nil
}

// gauges holds metrics by their full names. All of skerry's metrics are gauges.
type gauges map[string]*dto.MetricFamily

// add adds one series to a metric, and creates the metric if this is its first.
func (g gauges) add(name, help string, value float64, labels ...*dto.LabelPair) {
	name = metricPrefix + name
	if g[name] == nil {
		g[name] = &dto.MetricFamily{Name: &name, Help: &help, Type: dto.MetricType_GAUGE.Enum()}
	}
	series := &dto.Metric{Label: labels, Gauge: &dto.Gauge{Value: &value}}
	g[name].Metric = append(g[name].Metric, series)
}

// label makes a label. Prometheus refuses a whole scrape for one value that is not UTF-8, as a user's name may be.
func label(name, value string) *dto.LabelPair {
	value = strings.ToValidUTF8(value, "?")
	return &dto.LabelPair{Name: &name, Value: &value}
}

// metricsOf computes the metrics that docs/web.md lists.
func metricsOf(status report.Status) gauges {
	g := gauges{}
	g.add("problems", "Things that skerry status says are wrong.", float64(len(status.Problems)))
	g.add("voters", "Nodes that hold a vote.", float64(len(status.Voters)))

	const hasLeaderHelp = "1 if the cluster has a leader. Without one, nodes and jobs are unknown and left out."
	if status.Leader == "" {
		g.add("has_leader", hasLeaderHelp, 0)
		return g
	}
	g.add("has_leader", hasLeaderHelp, 1)
	g.add("failures_tolerated", "Voters that may still fail before the cluster stops taking work.",
		float64(status.CanLose))

	for _, n := range status.Nodes {
		g.addNode(n)
	}
	var running, waiting int
	for _, queue := range status.Queue {
		g.addUser(queue)
		running += queue.Running
		waiting += queue.Waiting
	}
	g.add("running_jobs", "Running jobs. Each element of an array counts.", float64(running))
	g.add("waiting_jobs", "Waiting jobs. Each element of an array counts.", float64(waiting))
	return g
}

func (g gauges) addNode(n report.Node) {
	node := label("node", n.Name)
	g.add("node_info", "Always 1, with the node's state.", 1,
		node, label("island", n.Island), label("state", n.State), label("version", n.Version))

	addResource := func(name string, resource report.Gauge) {
		g.add("node_"+name, "What the node offers.", float64(resource.Total), node)
		g.add("node_booked_"+name, "What jobs hold on the node.", float64(resource.Used), node)
	}
	addResource("cpus", n.CPUs)
	addResource("memory_bytes", n.Memory)
	addResource("gpus", n.GPUs)
	for _, card := range n.Cards {
		g.addCard(card, node, label("gpu", strconv.Itoa(card.Index)), label("model", card.Model))
	}
}

// addCard leaves out what is not known of a card.
func (g gauges) addCard(card report.Card, labels ...*dto.LabelPair) {
	const percent = 100.0
	if card.Memory > 0 {
		g.add("gpu_memory_bytes", "A card's memory.", float64(card.Memory), labels...)
		g.add("gpu_free_memory_bytes", "What a new job could get of it.", float64(card.Free), labels...)
	}
	if card.Used != nil {
		g.add("gpu_used_memory_bytes", "What is in use of it.", float64(*card.Used), labels...)
	}
	if card.Load != nil {
		g.add("gpu_load", "A card's load, from 0 to 1.", float64(*card.Load)/percent, labels...)
	}
	for _, use := range card.Uses {
		// Prometheus keeps the label "job" for itself.
		ofJob := append(slices.Clip(labels), label("job_id", fmt.Sprint(use.Job)))
		g.add("job_gpu_load", "A card's load while the job is on it.", float64(use.Load)/percent, ofJob...)
		g.add("job_gpu_peak_memory_bytes", "The most that a job has had on a card.", float64(use.PeakMemory), ofJob...)
		g.add("job_gpu_idle_seconds", "How long a job has left a card idle.", use.Idle, ofJob...)
	}
}

func (g gauges) addUser(queue report.UserQueue) {
	user := label("user", queue.User)
	g.add("user_running_jobs", "A user's running jobs.", float64(queue.Running), user)
	g.add("user_cpus", "CPUs that a user's jobs hold.", float64(queue.CPUs), user)
	g.add("user_gpus", "GPUs that a user's jobs hold.", float64(queue.GPUs)+queue.GPUShare, user)
	for reason, count := range queue.Reasons {
		g.add("user_waiting_jobs", "A user's waiting jobs, by reason.", float64(count),
			user, label("reason", string(reason)))
	}
}
