package web

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"skerry/job"
	"skerry/node/api"
	"skerry/node/report"
)

func TestPrometheusReadsTheMetricsWhateverTheNames(t *testing.T) {
	const name = "a\"b\\c\nd\té"
	status := report.Status{Leader: "n1", Queue: make([]report.UserQueue, 2)}
	status.Queue[0].User = name
	status.Queue[0].CPUs = 1 << 40
	status.Queue[1].User = "\xff"
	var text bytes.Buffer
	if err := metricsOf(status).write(&text); err != nil {
		t.Fatal(err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(&text)
	if err != nil {
		t.Fatal(err)
	}
	cpus := families["skerry_user_cpus"].GetMetric()
	if len(cpus) != 2 || cpus[0].Label[0].GetValue() != name || cpus[0].Gauge.GetValue() != 1<<40 {
		t.Errorf("it read %v", cpus)
	}
}

func everyMetric() metrics {
	card := report.Card{Memory: 1, Used: new(int64(1)), Load: new(1), Uses: make([]report.CardUse, 1)}
	queue := report.UserQueue{Reasons: map[job.Reason]int{"Priority": 1}}
	m := metricsOf(report.Status{
		Leader: "n1",
		Nodes:  []report.Node{{Cards: []report.Card{card}}},
		Queue:  []report.UserQueue{queue},
	})
	m.addProcess()
	counters := api.PartitionTotals{WaitMillis: 1500}
	counters.Waits[0] = 1
	counters.Waits[2] = 2
	counters.Waits[len(counters.Waits)-1] = 4
	m.addCounts(api.Counts{Totals: api.Totals{Partitions: map[string]api.PartitionTotals{"main": counters}}})
	return m
}

func TestTheBucketsOfWaitsAddUp(t *testing.T) {
	var text strings.Builder
	if err := everyMetric().write(&text); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`le="10"} 1`, `le="60"} 3`, `le="604800"} 3`, `le="+Inf"} 7`, `"main"} 1.5`} {
		if !strings.Contains(text.String(), want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestTheManualAndTheAlertsAgreeWithTheMetrics(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	m := everyMetric()
	manual := read("../../docs/monitoring.md")
	for name := range m {
		if !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
	for _, kind := range report.ProblemKinds() {
		if !strings.Contains(manual, "`"+string(kind)+"`") {
			t.Errorf("the manual lacks the kind %s", kind)
		}
	}
	alerts := read("../../packaging/alerts.yml")
	for _, name := range regexp.MustCompile(`(skerry|process)_\w+`).FindAllString(alerts, -1) {
		if m[strings.TrimSuffix(name, "_bucket")] == nil {
			t.Errorf("an alert needs %s, which is no metric", name)
		}
	}
}
